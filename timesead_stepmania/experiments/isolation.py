"""Carry out one run in a process of its own, so that a crash, a limit or a kill ends that run alone."""

import json
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil
import torch
from tqdm import tqdm

from ..errors import StepManiaError
from ..processes import end_with, tune_own_process
from ..provenance import Reads
from ..storage import cache_folder, write_text
from .memory import own_bytes
from .run import experiment, plan_of
from .store.address import MongoAddress
from .store.stored import StoredRun, new_run_id

_GRACE_SECONDS = 5
_STARTING = threading.Lock()


@dataclass(frozen=True)
class Job:
    """Everything a worker on another machine needs."""

    title: str
    pickled: bytes  # the spec and its code, opened in the run's own process: they may hold a user's classes
    meta: dict[str, Any]
    runs_folder: Path
    mongo: MongoAddress | None
    device: str
    time_limit_seconds: float | None
    memory_limit_gb: float | None
    helps_in: str | None = None  # the folder of a run's shared songs, for a job that only helps to score those
    cache_folder: Path = field(default_factory=cache_folder)
    working_folder: str = field(default_factory=os.getcwd)  # where a user's files may lie
    import_paths: list[str] = field(default_factory=lambda: [*map(os.path.abspath, sys.path)])


@dataclass(frozen=True)
class Outcome:
    folder: Path
    error: str | None = None


def start_server() -> None:
    """Runs are forked from a server that has done the slow imports once. Start it early: it loads meanwhile."""
    if _can_fork():
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload([f"{__package__}.preloading"])
        forkserver.ensure_running()


def _can_fork() -> bool:
    return "forkserver" in multiprocessing.get_all_start_methods()


def run_isolated(job: Job, is_stopped: Callable[[], bool], card: int | None = None) -> Outcome:
    forks = _can_fork() and job.device == "cpu"  # a GPU's driver does not survive a fork
    if forks:
        start_server()
    # Dask's workers are daemons, which may not have children lest those be orphaned. Ours watch their parent.
    multiprocessing.current_process().daemon = False
    context: Any = multiprocessing.get_context("forkserver" if forks else "spawn")
    folder = job.runs_folder / new_run_id()
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(job, card, folder, os.getpid(), sender))
    with _without_main_module():
        process.start()
    sender.close()

    started, cause = time.monotonic(), None
    with receiver:
        while not (cause or receiver.poll(0.1)):
            cause = "interrupted" if is_stopped() else _past_limit(job, process.pid, started)
        if cause:
            process.terminate() if cause == "interrupted" else process.kill()
        else:
            with suppress(EOFError):
                error = receiver.recv()
                process.join()
                return Outcome(folder, error)
    process.join(_GRACE_SECONDS)
    process.kill()
    process.join()
    cause = cause or f"killed (exit code {process.exitcode}), perhaps for lack of memory"
    with suppress(StepManiaError):  # it may have ended before it wrote anything
        StoredRun.read(folder).mark_ended("INTERRUPTED" if cause == "interrupted" else "FAILED", cause)
    return Outcome(folder, cause)


@contextmanager
def _without_main_module() -> Iterator[None]:
    """multiprocessing would run a user's script again in the child. What a job needs of it travels in the job."""
    with _STARTING:
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = main


def _past_limit(job: Job, pid: int, started: float) -> str | None:
    if job.time_limit_seconds and time.monotonic() - started > job.time_limit_seconds:
        return f"stopped at the time limit of {job.time_limit_seconds:g} s"
    with suppress(psutil.Error):
        if job.memory_limit_gb and own_bytes(pid) > job.memory_limit_gb * 1e9:
            return f"stopped at the memory limit of {job.memory_limit_gb:g} GB"
    return None


def _child(job: Job, card: int | None, folder: Path, watched_pid: int, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C too, and passes it on
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    end_with(watched_pid, _interrupt)
    tune_own_process()
    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed run would leak with a warning
    for stream in (sys.__stdout__, sys.__stderr__):
        assert stream is not None
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    with suppress(OSError):  # a worker needs that folder only if the user's files lie there
        os.chdir(job.working_folder)
    sys.path += [path for path in job.import_paths if path not in sys.path]
    os.environ["STEPMANIA_CACHE"] = str(job.cache_folder)
    try:
        if card is not None:
            torch.cuda.set_device(card)
        _carry_out(job, folder)
    except KeyboardInterrupt:
        sender.send("interrupted")
    except Exception as error:  # whatever a method raises is that run's result, not the search's
        sender.send(str(error) if isinstance(error, StepManiaError) else f"{type(error).__name__}: {error}")
    else:
        sender.send(None)


def _carry_out(job: Job, folder: Path) -> None:
    spec, code = pickle.loads(job.pickled)
    if job.helps_in:
        from .execution import help_to_score

        help_to_score(spec, code, Path(job.helps_in), job.meta["inputs"])
        return
    reads = (
        Reads(spec.code_names(), [job.cache_folder, job.runs_folder, *spec.data.songs])
        if spec.runs_users_code(code)
        else None
    )
    try:
        options = {"--id": folder.name, "--file_storage": job.runs_folder}
        experiment.carry_out(plan_of(spec, code), "main", job.mongo, job.meta, options)
    finally:
        if folder.is_dir():
            write_text(folder / "reads.json", json.dumps({"files": reads.checksums() if reads else {}}))


def _interrupt() -> None:
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)

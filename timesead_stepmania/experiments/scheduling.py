"""Start the runs of a benchmark or a search, on local cores or on a Dask cluster."""

import logging
import shutil
import sys
import time
from collections.abc import Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from ..errors import StepManiaError, require_positive, require_unused
from .isolation import Job, Outcome, start_server
from .layers import Layer, as_names, stacked
from .progress import WORK_FOLDER
from .spec import SHARED_DEFAULTS, RunSpec
from .store.files import LiveRun
from .store.mongo import sync
from .store.stored import NETWORK_FILE, StoredRun, select_runs
from .watching import Watch
from .workers import workers

if TYPE_CHECKING:
    from .resuming import Work

SCHEDULING_DEFAULTS = dict.fromkeys(("workers", "scheduler", "time_limit_seconds", "memory_limit_gb"))

logger = logging.getLogger(__name__)


def warm_up(layers: list[Layer]) -> None:
    settings = stacked({}, layers)
    if not (settings.get("scheduler") or settings.get("dry_run")):
        start_server()


def parent_config(settings: Mapping[str, Any], specs: Collection[RunSpec]) -> dict[str, Any]:
    """The record of a benchmark or a search: its settings as stated, but as resolved where all its runs agree."""
    require_positive(settings, "workers")
    require_positive(settings, "time_limit_seconds", "memory_limit_gb", kind=int | float)
    if settings["scheduler"]:
        require_unused(settings, SCHEDULING_DEFAULTS, ["workers"], "a cluster has its own")
        if settings["device"] == "auto":
            raise StepManiaError("device=auto would look at this machine, not the cluster's. Give cuda or cpu.")
    first, *others = (spec.config() for spec in specs)
    agreed = (name for name in SHARED_DEFAULTS if all(other.get(name) == first.get(name) for other in others))
    return {**settings, **{name: first[name] for name in agreed if name in first}, "tags": as_names(settings["tags"])}


def run_jobs(parent: LiveRun, work: "Work", *, alike: bool) -> dict[str, Outcome]:
    """All outcomes by title. `alike` says whether one run's time tells anything about another's."""
    if parent.unobserved and parent.config["scheduler"]:
        raise StepManiaError("--unobserved does not go with scheduler=: workers pass their scores on in stored runs.")
    if work.done:
        print(f"Resuming: {len(work.done)} {'points' if alike else 'runs'} are done already.")
    outcomes: dict[str, Outcome] = {}
    total, started = sum(map(len, work.families)), time.monotonic()
    (parent.folder / WORK_FOLDER).mkdir(parents=True)
    try:
        with workers(parent.config) as pool:
            submit, watch = pool.submit, Watch(parent.folder, pool)
            print(f"Starting {total} runs.", file=sys.stderr)
            running = {submit(family[0]): family for family in work.families}
            while running:
                watch.look([job for job, *_ in running.values()])
                for future in wait(running, 1, FIRST_COMPLETED).done:
                    job, *rest = running.pop(future)
                    outcome = outcomes[job.title] = _outcome(future, job)
                    progress = _progress(len(outcomes), total, time.monotonic() - started, alike=alike)
                    verdict = f"failed: {outcome.error}" if outcome.error else "done"
                    print(f"[{progress}] {job.title}: {verdict}{_remarks(outcome)}", file=sys.stderr)
                    # The first of a family trains the network, and the rest load it.
                    if (outcome.folder / NETWORK_FILE).exists():
                        trained = {"network_from": outcome.folder.name}
                        running |= {submit(replace(other, meta=other.meta | trained)): [other] for other in rest}
                    elif rest:
                        running[submit(rest[0])] = rest
    finally:
        shutil.rmtree(parent.folder / WORK_FOLDER, ignore_errors=True)
        _mirror_children(parent)
    return work.done | outcomes


def _remarks(outcome: Outcome) -> str:
    try:
        info = StoredRun.read(outcome.folder).json("info")
    except StepManiaError:  # it ended before it wrote anything
        return ""
    lines = [
        *info.get("output", "").splitlines(),
        *(f"Not stored: {': '.join(one)}" for one in info.get("not_stored", [])),
    ]
    return "".join(f"\n    {line}" for line in lines)


def _progress(done: int, total: int, seconds: float, *, alike: bool) -> str:
    left = f", about {tqdm.format_interval(seconds * (total / done - 1))} left" if alike else ""
    return f"{done}/{total} after {tqdm.format_interval(seconds)}{left}"


def _outcome(future: Future[Outcome], job: Job) -> Outcome:
    error = future.exception()
    return Outcome(job.runs_folder, f"its worker failed: {error!r}") if error else future.result()


def _mirror_children(parent: LiveRun) -> None:
    """Children that were killed, or that ended during an outage, could not do this themselves."""
    if parent.mongo:
        try:
            sync(select_runs([parent.folder]), parent.mongo)
        except StepManiaError as error:
            logger.warning("%s", error)

"""Where jobs are carried out: on this machine's cores and cards, or on a Dask cluster."""

import functools
import logging
import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import torch
from joblib import cpu_count

from ..errors import StepManiaError
from .isolation import Job, Outcome, run_isolated


class Workers(NamedTuple):
    submit: Callable[[Job], Future[Outcome]]
    places: Callable[[], int]  # how many jobs go on at once; a cluster's can change


logger = logging.getLogger(__name__)


def workers(config: Mapping[str, Any]) -> AbstractContextManager[Workers]:
    """Leaving it stops the runs that are still going."""
    if config["scheduler"]:
        return _cluster(config["scheduler"])
    return _local(config["workers"] or max(cpu_count() // config["threads"], 1))


@contextmanager
def _local(count: int) -> Iterator[Workers]:
    stop = threading.Event()
    free_places: queue.PriorityQueue[int] = queue.PriorityQueue()
    for place in range(count):
        free_places.put(place)

    def carry_out(job: Job) -> Outcome:
        if job.device != "cuda":
            return run_isolated(job, stop.is_set)
        place = free_places.get()
        try:
            return run_isolated(job, stop.is_set, card=place % torch.cuda.device_count())
        finally:
            free_places.put(place)

    pool = ThreadPoolExecutor(count)
    try:
        yield Workers(lambda job: pool.submit(carry_out, job), lambda: count)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise StepManiaError('scheduler= needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=5, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StepManiaError(f"Cannot reach the Dask scheduler {address}: {error}.") from None
    with client:
        if not client.nthreads():
            logger.info("Waiting for workers to join %s", address)
        submit = functools.partial(client.get_executor(pure=False).submit, _run_as_task)
        yield Workers(submit, lambda: sum(client.nthreads().values()))


def _run_as_task(job: Job) -> Outcome:
    """Dask cancels a task whose client has gone, but leaves it to the task to stop."""
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return run_isolated(job, lambda: task.state == "cancelled")

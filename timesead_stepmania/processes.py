"""Our own processes: quick, and ending with the command that started them, even after `kill -9`."""

import atexit
import ctypes
import gc
import os
import platform
import threading
import time
from collections.abc import Callable
from typing import Any

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def tune_own_process() -> None:
    """For our commands and workers. A user's own Python is left as it is."""
    # torch and TimeSeAD import a million objects, which the collector would walk again and again, and once at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        # By default, each large tensor is given back to the system, and paged in again for the next batch.
        for parameter, size in ((_M_MMAP_THRESHOLD, 2**28), (_M_TRIM_THRESHOLD, 2**30)):
            ctypes.CDLL(None).mallopt(parameter, size)


def is_alive(pid: int) -> bool:
    import psutil  # every command imports this module, and few need that

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def end_with(pid: int, prepare: Callable[[], object] = lambda: None) -> None:
    """End this process once that one is gone."""

    def watch() -> None:
        while is_alive(pid):
            time.sleep(0.2)
        prepare()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def parallel(workers: int, **options: Any) -> Any:
    """joblib's pool, whose workers would otherwise wait five minutes for a parent that was killed."""
    from joblib import Parallel

    return Parallel(workers, initializer=end_with, initargs=(os.getpid(),), **options)

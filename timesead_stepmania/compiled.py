"""numba compilation that keeps its files in our cache instead of site-packages."""

import atexit
import functools
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from .storage import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])
_FIRST_CALL = threading.Lock()


def redirect_numba_cache() -> None:
    """Call before importing a library that caches numba code beside its source."""
    if not os.environ.get("NUMBA_CACHE_DIR"):
        folder = cache_folder() / "numba"
        # numba reads only from a folder that it can write to, and a shared cache may be read-only.
        if not os.access(next(path for path in (folder, *folder.parents) if os.path.exists(path)), os.W_OK):
            folder = Path(tempfile.mkdtemp())
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
        os.environ["NUMBA_CACHE_DIR"] = str(folder)
    if "numba" in sys.modules:
        sys.modules["numba"].config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"]


@functools.cache
def import_numba() -> Any:
    """With one process compiling at a time. Call before importing a library that caches numba code, as librosa does.

    numba caches a ufunc's kernel and wrapper apart. If two processes each write one, every later call segfaults.
    """
    redirect_numba_cache()
    import numba
    from filelock import FileLock
    from numba.core import event

    path = Path(os.environ["NUMBA_CACHE_DIR"], "compiling.lock")
    lock_of = functools.cache(lambda _process: FileLock(path))  # a forked child may not use its parent's

    class TakeTurns(event.Listener):
        def on_start(self, _: event.Event) -> None:
            lock_of(os.getpid()).acquire(poll_interval=0.005)

        def on_end(self, _: event.Event) -> None:
            lock_of(os.getpid()).release()

    event.register("numba:compiler_lock", TakeTurns())
    return numba


def compiled(function: Function) -> Function:
    """`numba.njit`, put off until the first call: declaring a cached function already creates folders."""

    ready: list[Callable[..., Any]] = []

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        if not ready:
            # numba sets itself up under a lock of its own. With ours, two threads could each wait for the other.
            with _FIRST_CALL:
                if not ready:
                    machine_code = import_numba().njit(function, cache=True, nogil=True)
                    result = machine_code(*args)
                    ready.append(machine_code)
                    return result
        return ready[0](*args)

    return cast(Function, call)

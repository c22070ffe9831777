"""numba compilation that keeps its files in our cache instead of site-packages."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .storage import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


def redirect_numba_cache() -> None:
    """Call before importing a library that caches numba code beside its source, as librosa does."""
    folder = os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder() / "numba"))
    if "numba" in sys.modules:
        sys.modules["numba"].config.CACHE_DIR = folder


def compiled(function: Function) -> Function:
    """`numba.njit`, put off until the first call: declaring a cached function already creates folders."""

    @functools.cache
    def machine_code() -> Callable[..., Any]:
        redirect_numba_cache()
        import numba

        return numba.njit(function, cache=True, nogil=True)

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return machine_code()(*args)

    return cast(Function, call)

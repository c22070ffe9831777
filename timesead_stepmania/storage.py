"""Where the package keeps things, how it reads text, and how it writes without leaving half a file."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import webencodings
from platformdirs import user_cache_path

from .errors import StepManiaError

PARTIAL_SUFFIX = ".partial"


def cache_folder() -> Path:
    return Path(os.environ.get("STEPMANIA_CACHE") or user_cache_path("timesead-stepmania")).expanduser().absolute()


def runs_folder(songs: Iterable[str | Path] = ()) -> Path:
    if chosen := os.environ.get("STEPMANIA_RUNS"):
        return Path(chosen).expanduser().absolute()
    folder = Path("runs").absolute()
    if any(folder.is_relative_to(os.path.realpath(path)) for path in songs):
        raise StepManiaError(f"{folder} would lie among the songs. Work in another folder, or set STEPMANIA_RUNS.")
    return folder


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path` and rename, so that readers see the old file or the whole new one."""
    partial = path.with_name(f"{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise StepManiaError(f"Cannot write {path}: {error.strerror or error}.") from error


def read_text(path: Path) -> str:
    try:
        return decode(path.expanduser().read_bytes())
    except OSError as error:
        raise StepManiaError(f"Cannot read {path}: {error.strerror}.") from None


def decode(data: bytes) -> str:
    """UTF-8, or what a byte order mark says. It never fails, and leaves ASCII as it is."""
    return str(webencodings.decode(data, "utf-8", errors="replace")[0])


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))

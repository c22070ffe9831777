"""Folders on disk and in zip files, behind one small interface. A zip is read in place, never unpacked."""

import functools
import os
import time
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from ..errors import SongError

MAX_ZIP_ENTRIES = 200_000
MAX_ZIP_EXPANSION = 20
ZIP_EXPANSION_ALWAYS_ALLOWED_BYTES = 2**30

_READ_ERRORS = (OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error)


class Listing(NamedTuple):
    """Names sorted as the game sorts them, without the `._` files that macOS adds."""

    folders: list[str]
    files: list[str]


@dataclass(frozen=True)
class Store:
    """The disk, or one zip file. Paths inside a zip continue the zip's own: `pack.zip/Song/song.sm`."""

    archive: Path | None = None

    def list(self, folder: Path) -> Listing:
        with _reading(folder):
            if self.archive:
                folders, files = _open_archive(self.archive).listings[folder]
            else:
                entries = list(os.scandir(folder))
                folders = [entry.name for entry in entries if _is(entry, folder=True)]
                files = [entry.name for entry in entries if _is(entry, folder=False)]
        return Listing(_tidy(folders), _tidy(files))

    @contextmanager
    def open(self, path: Path) -> Iterator[IO[bytes]]:
        with _reading(path), _open_archive(self.archive).open(path) if self.archive else path.open("rb") as file:
            yield file

    def stamp(self, path: Path) -> str | None:
        """Changes whenever the file does; None if it is so new that a further change might not show."""
        with _reading(path):
            status = os.stat(self.archive or path)
        if abs(time.time() - status.st_ctime) < 2:
            return None
        return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _is(entry: os.DirEntry[str], *, folder: bool) -> bool:
    try:
        return entry.is_dir() if folder else entry.is_file()
    except OSError:  # a link that points at itself
        return False


def _tidy(names: list[str]) -> list[str]:
    kept = {name for name in names if not name.startswith("._") and name != "__MACOSX"}
    return sorted(kept, key=lambda name: (name.lower(), name))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        raise SongError(f"cannot read {path.name}: {getattr(error, 'strerror', None) or error}") from error


class _Archive:
    def __init__(self, path: Path) -> None:
        self._zip = zipfile.ZipFile(path)
        entries = self._zip.infolist()
        if len(entries) > MAX_ZIP_ENTRIES:
            raise SongError(f"more than the limit of {MAX_ZIP_ENTRIES:,} files in a zip")
        expanded = sum(entry.file_size for entry in entries)
        if expanded > max(ZIP_EXPANSION_ALWAYS_ALLOWED_BYTES, MAX_ZIP_EXPANSION * path.stat().st_size):
            raise SongError(
                f"expands to {expanded / 2**30:.1f} GiB, past the limit of 1 GiB or {MAX_ZIP_EXPANSION} times its size"
            )
        self._members: dict[Path, zipfile.ZipInfo] = {}
        self.listings: dict[Path, Listing] = defaultdict(lambda: Listing([], []))
        for entry in entries:
            parts = [part for part in entry.filename.replace("\\", "/").split("/") if part not in ("", ".", "..")]
            if not parts or entry.filename.endswith(("/", "\\")):
                continue
            member = path.joinpath(*parts)
            self._members[member] = entry
            self.listings[member.parent].files.append(member.name)
            for folder in member.parents[: len(parts) - 1]:
                self.listings[folder.parent].folders.append(folder.name)

    def open(self, path: Path) -> IO[bytes]:
        if path not in self._members:
            raise FileNotFoundError("it is no longer in the zip")
        if self._members[path].flag_bits & 1:
            raise SongError(f"{path.name} is protected by a password")
        return self._zip.open(self._members[path])


def _open_archive(path: Path) -> _Archive:
    status = path.stat()
    return _cached_archive(path, status.st_size, status.st_ctime_ns, os.getpid())


@functools.lru_cache(maxsize=4)
def _cached_archive(path: Path, *_identity: int) -> _Archive:
    return _Archive(path)

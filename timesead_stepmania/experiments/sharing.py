"""Let idle workers score some of a run's songs. They meet in a folder, so it works on a cluster too."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..storage import atomic_write

Timed = tuple[np.ndarray, float]  # a song's scores, and the seconds that they took


@dataclass(frozen=True)
class SharedSongs:
    """Whoever first claims a song scores it, and leaves the scores for the others."""

    folder: Path | None  # None for a run that works alone
    names: Sequence[str]
    score: Callable[[int], np.ndarray]

    def all_scores(self, on_song: Callable[[float], object]) -> list[Timed]:
        """`on_song` hears each song's seconds. A song whose helper is slow or dead is scored again, not waited for."""
        found = {}
        for index in self._claimed(range(len(self.names))):
            found[index] = self._scored(index)
            on_song(found[index][1])
        return [found.get(index) or self._left(index) or self._scored(index) for index in range(len(self.names))]

    def help(self) -> None:
        """From the far end, so that helpers and the run meet only once."""
        for index in self._claimed(reversed(range(len(self.names)))):
            self._scored(index)

    def count_claimed(self) -> int:
        return sum(1 for _ in self.folder.glob("*.claim")) if self.folder else 0

    def _claimed(self, indices: Iterable[int]) -> Iterable[int]:
        if self.folder:
            self.folder.mkdir(exist_ok=True)
        for index in indices:
            with suppress(FileExistsError):
                if self.folder:
                    (self.folder / f"{self.names[index]}.claim").touch(exist_ok=False)
                yield index

    def _scored(self, index: int) -> Timed:
        started = time.perf_counter()
        scores, seconds = self.score(index), time.perf_counter() - started
        if self.folder:
            with atomic_write(self.folder / f"{self.names[index]}.npz") as file:
                np.savez(file, scores=scores, seconds=seconds)
        return scores, seconds

    def _left(self, index: int) -> Timed | None:
        if not (self.folder and (path := self.folder / f"{self.names[index]}.npz").exists()):
            return None
        with np.load(path) as stored:
            return stored["scores"], float(stored["seconds"])

"""What a run is doing and how far it is: a bar on a terminal, or a file for the command that started the run."""

import json
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from tqdm import tqdm

from ..errors import StepManiaError
from ..storage import write_text

WORK_FOLDER = "work"  # in the folder of a benchmark or a search, while it runs


class Status(NamedTuple):
    doing: str
    share: float | None = None  # of that, from 0 to 1
    shared_folder: str | None = None  # set once other workers can help
    seconds_left: float = 0  # for one worker

    def __str__(self) -> str:
        return self.doing + ("" if self.share is None else f", {self.share:.0%}")


def status_file(parent_folder: Path, key: str) -> Path:
    return parent_folder / WORK_FOLDER / f"{key}.json"


def read_status(path: Path) -> Status | None:
    """None before the run has begun."""
    with suppress(OSError, ValueError):
        return Status(*json.loads(path.read_bytes()))
    return None


class Progress:
    """Asks `status` once a second. The run replaces that function as it goes."""

    def __init__(self, file: Path | None) -> None:
        self.status: Callable[[], Status] = lambda: Status("starting")
        self._file, self._ended = file, threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._ended.set()
        self._thread.join()

    def _follow(self) -> None:
        # The bar goes past the capture, so that the stored output stays short.
        form, hidden = "{desc} {bar} {elapsed}", True if self._file else None
        with tqdm(total=1, bar_format=form, disable=hidden, file=sys.__stderr__, leave=False, delay=1) as bar:
            while not self._ended.wait(1):
                status = self.status()
                bar.set_description_str(str(status).capitalize(), refresh=False)
                bar.update((status.share or 0) - bar.n)
                if self._file:
                    with suppress(OSError, StepManiaError):  # a full disk will stop the run where it matters
                        write_text(self._file, json.dumps(status))

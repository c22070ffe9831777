"""Follow the runs of a benchmark or a search while they go on."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from .isolation import Job, Outcome
from .progress import WORK_FOLDER, Status, read_status, status_file
from .workers import Workers

WORTH_HELP_SECONDS = 5  # a helper takes a second or two to start

_FIRST_WORD_SECONDS, _MOST_SAID = 10, 16


class Watch:
    """Says from time to time what each run is doing, and sends idle workers to help those that will score longest."""

    def __init__(self, folder: Path, pool: Workers) -> None:
        self._folder, self._pool = folder, pool
        self._helpers: dict[str, list[Future[Outcome]]] = defaultdict(list)
        self._started = self._said = time.monotonic()

    def look(self, unfinished: Sequence[Job]) -> None:
        begun = set(os.listdir(self._folder / WORK_FOLDER))
        files = ((job, status_file(self._folder, job.meta["key"])) for job in unfinished)
        going = [(job, status) for job, file in files if file.name in begun and (status := read_status(file))]
        self._say(going)
        if not (open_runs := [(job, status) for job, status in going if status.shared_folder]):
            return

        def seconds_each(run: tuple[Job, Status]) -> float:
            return run[1].seconds_left / (1 + len(self._helpers[run[0].title]))

        helping = sum(not future.done() for futures in self._helpers.values() for future in futures)
        for _ in range((count := self._pool.places()) - len(unfinished) - helping):
            job, status = longest = max(open_runs, key=seconds_each)
            # Helpers that failed count too, so that they are not sent again and again.
            if seconds_each(longest) > WORTH_HELP_SECONDS and len(self._helpers[job.title]) < count:
                self._helpers[job.title].append(self._pool.submit(replace(job, helps_in=status.shared_folder)))

    def _say(self, going: Sequence[tuple[Job, Status]]) -> None:
        now = time.monotonic()
        if going and now - self._said > min(_FIRST_WORD_SECONDS + (now - self._started) / 10, 60):
            self._said = now
            for job, status in going[:_MOST_SAID]:
                print(f"  {tqdm.format_interval(now - self._started)} {job.title}: {status}", file=sys.stderr)
            if more := len(going[_MOST_SAID:]):
                print(f"  and {more} more runs", file=sys.stderr)

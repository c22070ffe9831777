"""Stored runs to the chapters of a report. No method is trained or scored again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from ..dataset.corpus import Corpus
from ..errors import StepManiaError, require_known
from ..experiments.store.stored import StoredRun, pass_over, select_runs, whole_runs
from .blocks import Chapter, Section, Table
from .board import Board
from .board_chapter import board_chapter
from .leaderboard import leaderboards
from .song_views import reopen
from .study_chapters import CHAPTERS
from .tables import TITLES, leaderboard_table

MOST_ILLUSTRATED_BOARDS = 6
MOST_SCORES = 15_000_000  # for one leaderboard; their statistics take some 10 s


@dataclass(frozen=True)
class Contents:
    boards: list[Board]
    leaderboards: list[Table]
    corpora: list[Corpus | None]  # each board's songs, where they are at hand
    chapters: list[Chapter]


def read_contents(
    paths: Sequence[Path], extra_metrics: Sequence[str] = (), columns: Sequence[str] = (), *, exact: bool = False
) -> Contents:
    for column in columns:
        require_known("column", column, ("all", *TITLES, *extra_metrics))
    damaged: list[str] = []

    def on_damage(error: StepManiaError) -> None:
        pass_over(error)
        damaged.append(str(error))

    found = select_runs(paths, on_damage)
    runs = whole_runs(
        [one for one in found if not (one.meta.get("grid_point") and one.status == "COMPLETED")], on_damage
    )
    boards = leaderboards(runs, extra_metrics, inf if exact else MOST_SCORES)
    tables = [leaderboard_table(board, columns) for board in boards]
    for column in set(columns) - {"all", *(column.key for table in tables for column in table.columns)}:
        hint = " For so many scores, add --exact or --metric vus_pr." if column == "vus_pr" and boards else ""
        raise StepManiaError(f"No leaderboard of these runs has the column {column}.{hint}")
    songs = [_songs_of(board) if place < MOST_ILLUSTRATED_BOARDS else None for place, board in enumerate(boards)]
    chapters = [*map(board_chapter, boards, range(len(boards)), tables, songs)]
    counts = Counter[str]()
    for run in reversed(runs):
        if (kind := run.meta["kind"]) in CHAPTERS and run.status == "COMPLETED":
            counts[kind] += 1
            chapters.append(CHAPTERS[kind](run, f"{kind}{counts[kind]}"))
    if not chapters:
        raise StepManiaError("None of these runs has finished, so there is nothing to report.")
    chapters += _missing(runs, damaged)
    return Contents(boards, tables, [one if isinstance(one, Corpus) else None for one in songs], chapters)


def _songs_of(board: Board) -> Corpus | str:
    runs = [entry.runs[0] for entry in board.methods]
    try:
        return reopen(next((run for run in runs if run.json("config").get("features") == "mel"), runs[0]))
    except StepManiaError as error:
        return str(error)


def _missing(runs: Sequence[StoredRun], damaged: Sequence[str]) -> list[Chapter]:
    ended = [run for run in reversed(runs) if run.status in ("FAILED", "INTERRUPTED")]
    causes = (run.entry.get("fail_trace", [""])[-1][:300] for run in ended)
    failed = [
        f"{run.entry['experiment']['name']} ({run.id}): {run.status.lower()}. {cause}"
        for run, cause in zip(ended, causes, strict=True)
    ]
    lists = {"Damaged runs, which were passed over": damaged, "Runs that did not finish": failed}
    sections = [Section(f"{title}: {len(items)}", items=items) for title, items in lists.items() if items]
    return (
        [Chapter("missing", "Runs without results", sections, [f"{one.title}." for one in sections])]
        if sections
        else []
    )

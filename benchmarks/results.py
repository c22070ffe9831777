"""Run the studies of docs/results.md, and write their tables into the pages: python -m benchmarks.results [PART...]

It resumes. The first four parts also write the reference results that ship with the package.
"""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import timesead_stepmania as sm
from timesead_stepmania.dataset.settings import LABEL_SETS
from timesead_stepmania.experiments import grid_search
from timesead_stepmania.experiments.store.stored import StoredRun
from timesead_stepmania.experiments.table import COLUMNS
from timesead_stepmania.processes import tune_own_process
from timesead_stepmania.tempo import training

from . import references
from . import result_tables as tables
from .timing import CORPUS

Tables = dict[str, str]  # by the name that a page marks them with

PAGES = [Path(__file__).parents[1] / name for name in ("README.md", "docs/results.md")]
FROM_SHIPPED_RESULTS: dict[str, Callable[[], str]] = {
    "headline": tables.headline,
    "both-datasets": tables.both_datasets,
    "agreement": tables.agreement,
    **{f"{dataset}-zoo": partial(tables.zoo, dataset) for dataset in references.DATASETS},
}

_SONGS = CORPUS / "Songs"
_PAPERS_COLUMNS = [column for column in COLUMNS if column.startswith(("point", "classic", "adjusted", "average"))]
_MARKED = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _boards(preset: str, **settings: Any) -> Iterator[list[dict[str, Any]]]:
    for _, board in sm.benchmark(songs=_SONGS, presets=preset, **settings).groupby("dataset"):
        yield [row.dropna().to_dict() for _, row in board.iterrows()]


def _study(preset: str, columns: Sequence[str] = tables.MAIN) -> Tables:
    rows = [row for board in _boards(preset) for row in tables.with_best_chance(board, columns[0])]
    return {preset: tables.leaderboard(rows, columns)}


def _paper() -> Tables:
    return {
        f"{name}-labels": tables.leaderboard(*_boards("paper", labels=name), _PAPERS_COLUMNS) for name in LABEL_SETS
    }


def _tuning() -> Tables:
    rows = []
    for method in ("kmeans", "iforest"):
        run = grid_search.experiment.run(None, {"songs": str(_SONGS)}, [f"experiments/{method}.yml"])
        scores = StoredRun.read(run.folder).json("search")["final_scores"]
        rows.append({"method": method, **scores, "adjusted_f1": scores["best_ts_f1_score"]})
    return {"tuning": tables.leaderboard(rows, ("average_precision", "adjusted_f1"))}


def _reference(dataset: str, *, zoo: bool = False) -> Tables:
    references.make(dataset, zoo=zoo)
    return {name: table() for name, table in FROM_SHIPPED_RESULTS.items()}


PARTS: dict[str, Callable[[], Tables]] = {
    **{dataset: partial(_reference, dataset) for dataset in references.DATASETS},
    **{f"{dataset}-zoo": partial(_reference, dataset, zoo=True) for dataset in references.DATASETS},
    "paper": _paper,
    "tuning": _tuning,
    **{preset: partial(_study, preset) for preset in ("rhythm", "controlled", "cepstral")},
    "anomalous_sound": partial(_study, "anomalous_sound", ("song_auc", "song_partial_auc")),
    "held-out": lambda: {"held-out": training.results_text(*training.cross_validate_by_pack(_SONGS))},
}


def with_tables(page: str, new: Tables) -> str:
    """A page holds each between `<!-- table: NAME -->` and `<!-- end -->`."""
    return _MARKED.sub(lambda old: f"{old[1]}\n{new[old[2]]}\n\n{old[3]}" if old[2] in new else old[0], page)


def main(names: list[str]) -> None:
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"There is no part {', '.join(sorted(unknown))}. The parts are {', '.join(PARTS)}.")
    tune_own_process()
    for name in names or PARTS:
        if not (name.startswith("open") or _SONGS.is_dir()):
            print(f"Skipped {name}: set STEPMANIA_CORPUS to a folder with Songs/ and sources.tsv.")
            continue
        new = PARTS[name]()
        for page in PAGES:
            page.write_text(with_tables(page.read_text("utf-8"), new), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])

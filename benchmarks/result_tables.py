"""Rows of `sm.benchmark`'s table as Markdown, and the tables that follow from the shipped reference results."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from scipy.stats import kendalltau, spearmanr

from timesead_stepmania.experiments.table import COLUMNS
from timesead_stepmania.methods.registry import DEFAULT_METHODS
from timesead_stepmania.report.board import SIGNIFICANCE

from .references import shipped_rows

Row = Mapping[str, Any]

MAIN = ("average_precision", "within_song_auc")

_COSTS = {
    "train_windows": "training windows",
    "train_seconds": "train (s)",
    "score_seconds": "score (s)",
    "peak_mib": "memory (MiB)",
}
_MARKS = {"sees the future": "F", "used labels": "L", "fitted on each song": "S"}
_QUICK_ON_EACH_SONG = ("knn", "kmeans", "iforest")


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def leaderboard(rows: Iterable[Row], columns: Sequence[str] = MAIN) -> str:
    titles = [(COLUMNS | _COSTS)[column] for column in columns]
    return markdown(["Method", *titles], ([_name(row), *_cells(row, columns)] for row in rows))


def with_best_chance(rows: Sequence[Row], column: str = MAIN[0]) -> list[Row]:
    """The methods, and the one chance row that is hardest to beat."""
    return [row for row in rows if not _is_chance(row)] + [max(filter(_is_chance, rows), key=lambda row: row[column])]


def zoo(dataset: str) -> str:
    return leaderboard(shipped_rows(dataset, zoo=True), (*MAIN, "adjusted_f1", *_COSTS))


def both_datasets() -> str:
    edition, corpus = _by_method("open"), _by_method("corpus")
    header = ["Method", *(f"{name}: {COLUMNS[column]}" for name in ("Open edition", "Corpus") for column in MAIN)]
    rows = ([_name(row), *_cells(row, MAIN), *_cells(corpus[name], MAIN)] for name, row in edition.items())
    return markdown(header, rows)


def agreement() -> str:
    edition, corpus = _by_method("open"), _by_method("corpus")
    methods, rows = [name for name, row in edition.items() if not _is_chance(row)], []
    for column in MAIN:
        pair = [[dataset[name][column] for name in methods] for dataset in (edition, corpus)]
        rows.append([COLUMNS[column], *(f"{test(*pair)[0]:.2f}" for test in (spearmanr, kendalltau))])
    return markdown(["Ranked by", "Spearman's correlation", "Kendall's"], rows)


def headline() -> str:
    """The rows of the README's two commands."""

    def is_shown(row: Row) -> bool:
        method, notes = _parts(row)
        if "fitted on each song" in notes:
            return method in _QUICK_ON_EACH_SONG
        return _is_chance(row) or (method in DEFAULT_METHODS and "rhythm" not in notes)

    def name(row: Row) -> str:
        method, notes = _parts(row)
        return _name({"method": method}) + (", fitted on each song" if "fitted on each song" in notes else "")

    rows = with_best_chance([*filter(is_shown, shipped_rows("open"))])
    header = ["Method", *(COLUMNS[column] for column in MAIN)]
    return markdown(header, ([name(row), *(f"{row[column]:.2f}" for column in MAIN)] for row in rows))


def _by_method(dataset: str) -> dict[str, Row]:
    return {row["method"]: row for row in shipped_rows(dataset)}


def _is_chance(row: Row) -> bool:
    return str(row["method"]).startswith("chance:")


def _parts(row: Row) -> tuple[str, list[str]]:
    method, *notes = re.split(r" \(|, ", row["method"].removesuffix(")"))
    return method, notes


def _name(row: Row) -> str:
    if _is_chance(row):
        return str(row["method"])
    method, notes = _parts(row)
    features = "".join(f" on `{note}`" for note in notes if note not in _MARKS)
    marks = [letter for mark, letter in _MARKS.items() if mark in notes]
    return f"`{method}`{features}" + (f" ({', '.join(marks)})" if marks else "")


def _cells(row: Row, columns: Sequence[str]) -> list[str]:
    cells = []
    for column in columns:
        text = "" if row.get(column) is None else format(row[column], ",.0f" if column in _COSTS else ".3f")
        if column in MAIN and f"{column}_low" in row:
            text += f" [{row[f'{column}_low']:.2f}, {row[f'{column}_high']:.2f}]"
        beats_chance = row.get("p_value") is not None and row["p_value"] < SIGNIFICANCE
        cells.append(text + (" *" if column == MAIN[0] and beats_chance else ""))
    return cells

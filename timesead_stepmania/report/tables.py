"""A leaderboard's tables, and its rows as plain records."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..experiments.table import COLUMNS, cell_text
from ..methods.budget import budgets_summary
from ..metrics.per_song import song_scores
from .blocks import Cell, Column, Table, cell_of, with_best
from .board import SIGNIFICANCE, Board, Entry
from .terms import COLUMN_MEANINGS

TITLES = {**COLUMNS, "vus_pr": "VUS-PR", "mean_rank": "mean rank", "beats_chance": "beats chance"}

_SHOWN = ("average_precision", "within_song_auc", "adjusted_f1", "beats_chance")
_SHOWN_FOR_MACHINES = ("song_auc", "song_partial_auc", "harmonic_mean")
_METHODS_SHOWN = 3
_METHOD = Column("method", "method", is_text=True)


def budget_of(board: Board) -> str:
    own = budgets_summary([entry.budget for entry in board.methods])
    if not (windows := sorted({entry.shipped["train_windows"] for entry in board.references} - {None})):
        return own
    limits = f"{windows[0]:,} to {windows[-1]:,}" if windows[1:] else f"{windows[0]:,}"
    return f"{own}. The reference rows have budgets of their own, of {limits} training windows where those are limited"


def leaderboard_table(board: Board, chosen: Collection[str] = ()) -> Table:
    """Without `chosen` columns it shows a few, and any metric that was asked for."""
    values, entries = board.methods[0].values, board.ranked + board.chance
    keys = [key for key in dict.fromkeys([*_SHOWN[:3], *TITLES, *values]) if key in board.columns]
    chosen = chosen or {*(_SHOWN_FOR_MACHINES if board.is_by_machine else _SHOWN), *board.asked_for}
    by_column = {
        key: with_best([_figure(entry, key) for entry in entries], min if key == "mean_rank" else max) for key in keys
    }
    if board.methods[0].p_value is not None:
        by_column["beats_chance"] = [_verdict(entry.p_value) for entry in entries]
    columns = [
        Column(key, TITLES.get(key, key), key in chosen or "all" in chosen, meaning=COLUMN_MEANINGS.get(key, ""))
        for key in by_column
    ]
    caption = f"Each method against chance. Budget: {budget_of(board)}."
    caption += " Brackets are 95% intervals over the songs." if board.methods[0].intervals else ""
    if board.frame_step > 1:
        caption += (
            f" To save time, the intervals and tests of average precision use one frame in {board.frame_step}, and "
            "VUS-PR and the adjusted F1's interval are left out. The option --exact of the report gives them in full."
        )
    if any(len(entry.runs) > 1 for entry in board.methods):
        caption += " A figure with ± is the mean and standard deviation over the seeds."
    rows = [*zip((cell_of(entry.name) for entry in entries), *by_column.values(), strict=True)]
    return Table(
        "leaderboard", caption, [_METHOD, *columns], rows, len(board.chance), table_rows([board]), dataset=board.title
    )


def _figure(entry: Entry, key: str) -> Cell:
    interval = entry.intervals.get(key)
    return Cell(
        entry.values.get(key), cell_text(entry.values, key), "[{:.2f}, {:.2f}]".format(*interval) if interval else ""
    )


def _verdict(p_value: float | None) -> Cell:
    if p_value is None:
        return cell_of(None)
    detail = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    return Cell(p_value, "yes" if p_value < SIGNIFICANCE else "no", detail)


def table_rows(boards: Sequence[Board]) -> list[dict[str, Any]]:
    rows = []
    for board in boards:
        for entry in board.ranked + board.chance:
            row = {"dataset": board.title, "method": entry.name, **entry.values, "p_value": entry.p_value}
            for name, (low, high) in entry.intervals.items():
                row |= {f"{name}_low": low, f"{name}_high": high}
            if entry.run:
                row |= entry.cost | {"run": entry.run.id, "seeds": len(entry.runs)}
            elif entry.shipped:
                row["budget"] = entry.shipped["budget"]
            rows.append(row)
    return rows


def pair_rows(board: Board) -> list[dict[str, Any]]:
    names, rows = [entry.name for entry in board.ranked], []
    for pair in board.pairs:
        first, second = names[pair.first], names[pair.second]
        gap = board.precision_gaps.get((first, second))
        precision = {f"average_precision_{name}": value for name, value in gap._asdict().items()} if gap else {}
        rows.append({"dataset": board.title, **pair._asdict(), "first": first, "second": second, **precision})
    return rows


def pairs_table(board: Board) -> Table:
    def cells(row: dict[str, Any]) -> list[Cell]:
        gap = cell_of(row.get("average_precision_difference"), "+.3f")
        if gap.text:
            gap = gap._replace(detail=f"[{row['average_precision_low']:+.2f}, {row['average_precision_high']:+.2f}]")
        within = cell_of(row["difference"], "+.3f")._replace(detail=f"{row['wins']} won, {row['losses']} lost")
        tests = _verdict(row.get("average_precision_p_value")), _verdict(row["p_value"])
        alone = (cell_of(row.get(key), ".2g") for key in ("average_precision_p_value_alone", "p_value_alone"))
        return [cell_of(row["first"]), cell_of(row["second"]), gap, tests[0], within, tests[1], *alone]

    corrected = "two-sided, at p < 0.05 after Holm's correction for all the pairs"
    columns = [
        _METHOD,
        Column("second", "against", is_text=True),
        Column(
            "gap", "lead in AP", meaning="The first's average precision less the second's, with its own 95% interval."
        ),
        Column(
            "gap_p", "AP differs", meaning=f"A paired t-test whose error is from resampling the songs; {corrected}."
        ),
        Column("auc", "lead in AUC", meaning="The same for the within-song AUC, with the songs won and lost."),
        Column("auc_p", "AUC differs", meaning=f"Wilcoxon's signed-rank test over the songs; {corrected}."),
        Column("gap_alone", "AP p alone", False, meaning="Without the correction: for one pair, chosen beforehand."),
        Column("auc_alone", "AUC p alone", False, meaning="The same for the within-song AUC."),
    ]
    records, caption = pair_rows(board), "Every pair of methods, compared on the same songs."
    names = [entry.name for entry in board.ranked]
    return Table("pairs", caption, columns, [*map(cells, records)], records=records, compared=names)


def change_rows(board: Board) -> list[dict[str, Any]]:
    return [
        {"dataset": board.title, "aspect": aspect, "class": row["name"], "changes": row["changes"]}
        | {"method": entry.name, "auc": auc}
        for aspect, classes in board.by_change.items()
        for row in classes
        for entry, auc in zip(board.entries, row["scores"], strict=True)
    ]


def change_table(board: Board, aspect: str) -> Table:
    classes = board.by_change[aspect]
    columns = [Column(row["name"], f"{row['name']} ({row['changes']})") for row in classes]
    figures = (with_best([cell_of(auc, ".3f") for auc in row["scores"]]) for row in classes)
    rows = [*zip((cell_of(entry.name) for entry in board.entries), *figures, strict=True)]
    caption = f"ROC AUC by the {aspect} of the change, with the number of such changes."
    return Table(f"by-{aspect}", caption, [_METHOD, *columns], rows, len(board.chance))


def songs_table(board: Board) -> Table:
    songs, entries, what = (
        board.songs,
        board.ranked + board.chance,
        "The AUC within each test song that has normal and anomalous frames",
    )
    figures = [entry.by_song for entry in entries]
    if np.isnan(figures).all():
        entries, what = board.methods, "The mean score of each test song or clip"
        figures = [song_scores(songs.labels, entry.scores)[1] for entry in entries]
    rows = [
        [cell_of(name), cell_of(float(labels.mean()), ".0%"), *(cell_of(value, ".3f") for value in values)]
        for name, labels, values in zip(songs.names, songs.labels, np.transpose(figures).tolist(), strict=True)
    ]
    columns = [Column("song", "song", is_text=True), Column("anomalous", "anomalous"), *_method_columns(board, entries)]
    order = sorted(range(len(rows)), key=lambda index: songs.names[index].casefold())
    return Table("songs", f"{what}.", columns, [rows[index] for index in order], song_numbers=order)


def parts_table(board: Board, parts: Sequence[Mapping[str, Any]], what: str, metric: str) -> Table:
    """`parts` are from `Board.by_part`."""
    columns = [Column(what, what, is_text=True), Column("songs", "songs"), Column("anomalous", "anomalous", False)]
    rows = [
        [
            *(cell_of(part[key], form) for key, form in (("name", ""), ("songs", ""), ("share", ".0%"))),
            *with_best([cell_of(value, ".3f") for value in part["scores"]]),
        ]
        for part in parts
    ]
    caption = f"The {TITLES[metric]} by {what}."
    return Table(f"{metric}-by-{what}", caption, [*columns, *_method_columns(board, board.entries)], rows)


def _method_columns(board: Board, entries: Sequence[Entry]) -> list[Column]:
    shown = {entry.name for entry in board.methods[:_METHODS_SHOWN]}
    return [Column(entry.name, entry.name, entry.name in shown) for entry in entries]


def cost_table(board: Board) -> Table:
    forms = {"train_seconds": ".1f", "score_seconds": ".1f", "peak_mib": "", "budget": "", "run": ""}
    costs = [{"method": entry.name, **entry.cost, "run": entry.runs[0].id} for entry in board.methods]
    columns = [
        _METHOD,
        Column("train_seconds", "training (s)"),
        Column("score_seconds", "scoring (s)", meaning="It includes fitting where a method is fitted on each song."),
        Column("peak_mib", "peak memory (MiB)"),
        Column("budget", "budget", True, True, "The limits on its work that applied."),
        Column("run", "run", False, True),
    ]
    rows = [[cell_of(cost.get(column.key), forms.get(column.key, "")) for column in columns] for cost in costs]
    return Table("cost", "Time and memory, but not for scores made elsewhere.", columns, rows)


def plain_table(name: str, caption: str, records: Sequence[Mapping[str, Any]], chance_rows: int = 0) -> Table:
    """Its columns are the records' keys. In those that hold a fraction, the highest is best."""
    columns, by_column = [], []
    for key in dict.fromkeys(key for record in records for key in record):
        values = [record.get(key) for record in records]
        is_text, is_figure = (any(isinstance(value, kind) for value in values) for kind in (str, float))
        columns.append(Column(key, TITLES.get(key, key), is_text=is_text, meaning=COLUMN_MEANINGS.get(key, "")))
        cells = [cell_of(value, ".3f" if is_figure else "") for value in values]
        by_column.append(with_best(cells) if is_figure else cells)
    return Table(name, caption, columns, [*zip(*by_column, strict=True)], chance_rows)

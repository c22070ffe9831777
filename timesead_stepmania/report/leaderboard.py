"""Stored runs to leaderboards: one for each choice of training songs, test frames and labels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import Any

import numpy as np

from .. import metrics
from ..errors import require_known
from ..experiments.reference import reference_rows
from ..experiments.scores import Scores
from ..experiments.store.stored import StoredRun
from ..experiments.table import mean_and_deviation
from ..metrics import paired, resampling
from ..metrics.per_song import auc_of_each
from ..objects import load_named
from . import naming
from .board import Board, Entry, on_all_cores

FEWEST_SONGS_TO_RESAMPLE = 5


def leaderboards(runs: Sequence[StoredRun], extra_metrics: Sequence[str] = (), most_scores: float = inf) -> list[Board]:
    """Newest first. Of runs with equal settings the last counts.

    Grid points are left out: picking the best of them by its test score would not be honest tuning.
    A board whose rows have more than `most_scores` scores in all gets a `frame_step`.
    """
    extra = {name: _find_metric(name) for name in extra_metrics}
    by_dataset = defaultdict(list)
    for run in reversed(runs):
        if run.meta["kind"] == "run" and run.status == "COMPLETED" and not run.meta.get("grid_point"):
            by_dataset[naming.dataset_key(run)].append(run)
    titles = naming.board_titles([alike[0] for alike in by_dataset.values()])
    return [
        _board(title, naming.rows(alike), extra, most_scores)
        for title, alike in zip(titles, by_dataset.values(), strict=True)
    ]


def _board(
    title: str, rows: dict[str, list[StoredRun]], extra: dict[str, Callable[..., Any]], most_scores: float
) -> Board:
    newest = max((run for runs in rows.values() for run in runs), key=lambda run: run.entry["start_time"])
    songs, values = Scores.read(newest.folder).in_key_order(), newest.json("info")["chance"]
    methods = [
        Entry(
            name,
            [Scores.read(run.folder).in_key_order().scores for run in runs],
            mean_and_deviation([run.json("info")["scores"] for run in runs]),
            runs,
        )
        for name, runs in reversed(rows.items())
    ]
    chance = [Entry(f"chance: {name}", [scores], values[name]) for name, scores in songs.chance().items()]
    board = Board(title, newest, songs, methods, chance, asked_for=list(extra))
    count = sum(map(len, songs.labels)) * sum(len(entry.repeats) for entry in board.entries)
    board.frame_step = 1 + int(count // most_scores)
    methods.sort(key=lambda entry: -entry.values[board.ranked_by])
    # Each machine has its own scale of scores, so their frames are never pooled.
    packs = songs.packs if board.is_by_machine else [""] * len(songs.packs)
    parts = [[index for index, pack in enumerate(packs) if pack == name] for name in set(packs)]

    def by_seed_of(metric: Callable[..., Any], entry: Entry) -> np.ndarray:
        return np.asarray(np.mean([entry.measure(metric, songs, part) for part in parts], axis=0))

    ours = {"vus_pr": metrics.vus_pr} if board.frame_step == 1 else {}
    columns = {name: on_all_cores(partial(by_seed_of, metric), board.entries) for name, metric in ours.items()}
    # One at a time, since a user's function may not be made for threads.
    columns |= {name: [by_seed_of(metric, entry) for entry in board.entries] for name, metric in extra.items()}
    for place, entry in enumerate(board.entries):
        each = np.array([auc_of_each(songs.labels, scores) for scores in entry.repeats])
        entry.by_song = each.mean(axis=0)
        by_seed = {name: column[place] for name, column in columns.items()}
        if not np.isnan(each).all():  # runs of version 1 did not store it
            by_seed["within_song_auc"] = np.nanmean(each, axis=1)
        seeds = range(len(entry.repeats))
        entry.values |= mean_and_deviation([{name: by_seed[name][seed] for name in by_seed} for seed in seeds])
    board.references = _references(board)
    changing = {group for group, labels in zip(songs.groups, songs.labels, strict=True) if labels.any()}
    if not board.is_by_machine and len(changing) >= FEWEST_SONGS_TO_RESAMPLE:
        _add_uncertainty(board, len(changing))
    _add_ranks(board)
    return board


def _references(board: Board) -> list[Entry]:
    """Without those that were run here with the same settings, which would count twice."""
    own = {naming.settings_key(run) for entry in board.methods for run in entry.runs}
    return [
        Entry(
            row["name"],
            [],
            dict(row["values"]),
            intervals={name: (low, high) for name, (low, high) in row.get("intervals", {}).items()},
            p_value=row.get("p_value"),
            by_song=np.array([row["by_song"].get(key, np.nan) for key in board.songs.keys]),
            shipped={key: row[key] for key in ("budget", "train_windows")},
        )
        for row in reference_rows(board.newest.json("dataset").get("reference"), board.songs.score_every)
        if row["settings"] not in own
    ]


def _add_uncertainty(board: Board, changing_songs: int) -> None:
    songs, methods, chance = board.songs, board.methods, board.chance
    step = board.frame_step
    labels, precision = [song[::step] for song in songs.labels], {}
    counts = resampling.draw_songs(songs.groups, labels, len(methods))

    def resampled(entry: Entry) -> list[dict[str, np.ndarray]]:
        thinned = ([song[::step] for song in scores] for scores in entry.repeats)
        return [resampling.resample(labels, scores, counts, with_ranges=step == 1) for scores in thinned]

    for entry, repeats in zip(board.entries, on_all_cores(resampled, board.entries), strict=True):
        draws = {name: np.mean([repeat[name] for repeat in repeats], axis=0) for name in repeats[0]}
        if (has_auc := ~np.isnan(entry.by_song)).sum() >= FEWEST_SONGS_TO_RESAMPLE:
            drawn = counts[counts @ has_auc > 0][:, has_auc]
            draws["within_song_auc"] = drawn @ entry.by_song[has_auc] / drawn.sum(axis=1)
        entry.intervals = {name: resampling.interval(values) for name, values in draws.items()}
        precision[entry.name] = draws["average_precision"]
    rivals = [precision[entry.name] for entry in chance]
    p_values = [resampling.p_value_above(precision[entry.name], rivals) for entry in methods]
    for entry, p_value in zip(methods, resampling.holm(p_values), strict=True):
        entry.p_value = p_value
    values = {entry.name: entry.values["average_precision"] for entry in board.ranked if entry.run}
    board.precision_gaps = paired.compare_resampled(values, precision, changing_songs)


def _add_ranks(board: Board) -> None:
    rows = board.ranked
    figures = paired.by_group(np.array([row.by_song for row in rows]), board.songs.groups)
    if len(rows) > 1 and figures.size:
        for row, rank in zip(rows, paired.mean_ranks(figures), strict=True):
            row.values["mean_rank"] = float(rank)
        if figures.shape[1] >= FEWEST_SONGS_TO_RESAMPLE:
            board.pairs = paired.compare_pairs(figures)


def _find_metric(name: str) -> Callable[..., Any]:
    if "." not in name:
        require_known("metric", name, metrics.BY_NAME)
        return metrics.BY_NAME[name]
    function: Callable[..., Any] = load_named(name)
    return function

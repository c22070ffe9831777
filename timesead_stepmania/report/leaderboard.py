"""Stored runs to leaderboards: one for each choice of training songs, test frames and labels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import inf
from statistics import fmean
from typing import Any

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from .. import metrics
from ..dataset.changes import ASPECTS
from ..errors import StepManiaError, require_known
from ..experiments.reference import reference_rows
from ..experiments.scores import Scores
from ..experiments.store.stored import StoredRun
from ..experiments.table import mean_and_deviation
from ..methods.budget import Budget
from ..metrics import paired, resampling
from ..metrics.per_song import auc_of_each, auc_of_frames
from ..objects import load_named
from . import naming

SIGNIFICANCE = 0.05
FEWEST_SONGS_TO_RESAMPLE = 5

_MOST_THREADS = 8  # each holds a few copies of a run's scores


@dataclass
class Entry:
    """A row. With several seeds, each figure is the mean over their runs."""

    name: str
    repeats: list[list[np.ndarray]]  # each seed's scores; none for a reference row
    values: dict[str, float]
    runs: list[StoredRun] = field(default_factory=list)  # none for chance and reference rows
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    p_value: float | None = None  # for beating every chance row on average precision, corrected
    by_song: np.ndarray = field(default_factory=lambda: np.zeros(0))  # the AUC within each, or NaN

    @property
    def run(self) -> StoredRun | None:
        return self.runs[0] if self.runs else None

    @property
    def scores(self) -> list[np.ndarray]:
        """The first seed's, for pictures."""
        return self.repeats[0]

    def measure(self, metric: Callable[..., Any], songs: Scores, indices: Sequence[int]) -> list[float]:
        """On some of the songs, for each seed."""
        labels = [songs.labels[index] for index in indices]
        results = (metric(labels, [scores[index] for index in indices]) for scores in self.repeats)
        return [float(result[0] if isinstance(result, tuple) else result) for result in results]

    @property
    def beats_chance(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANCE

    @property
    def budget(self) -> Budget | None:
        """Not known for scores that were made elsewhere."""
        config = self.runs[0].json("config")
        return None if config["method"] == "outside" else Budget.among(config)

    @property
    def cost(self) -> dict[str, Any]:
        costs = [run.json("info")["cost"] for run in self.runs]
        means = {name: (max if name == "peak_mib" else fmean)(cost[name] for cost in costs) for name in costs[0]}
        return means | {"budget": str(self.budget or "not known")}


@dataclass
class Board:
    title: str
    newest: StoredRun
    songs: Scores
    methods: list[Entry]  # best first
    chance: list[Entry]
    references: list[Entry] = field(default_factory=list)
    pairs: list[paired.Pair] = field(default_factory=list)  # of the `ranked` rows, in the AUC within each song
    precision_gaps: dict[tuple[str, str], paired.Gap] = field(default_factory=dict)  # of the methods, by their names
    asked_for: Sequence[str] = ()  # further metrics
    frame_step: int = 1  # above 1, intervals and tests see every n-th frame, and those that need whole passages lapse

    @property
    def columns(self) -> list[str]:
        return [name for name in self.methods[0].values if not name.endswith(("_threshold", "_deviation"))]

    @property
    def ranked(self) -> list[Entry]:
        """The methods among the reference rows, best first."""
        rows = self.methods + self.references
        column = self.ranked_by if all(self.ranked_by in row.values for row in rows) else "within_song_auc"
        return sorted(rows, key=lambda row: -row.values[column])

    @property
    def entries(self) -> list[Entry]:
        return self.methods + self.chance

    @property
    def is_by_machine(self) -> bool:
        return "machines" in self.newest.json("info")

    @property
    def ranked_by(self) -> str:
        if not self.is_by_machine:
            return "average_precision"
        return "harmonic_mean" if "harmonic_mean" in self.chance[0].values else "song_auc"

    @cached_property
    def by_change(self) -> dict[str, list[dict[str, Any]]]:
        """For each kind, size and length: the mean AUC of such a change's frames against its song's normal ones."""
        place = {key: index for index, key in enumerate(self.songs.keys)}
        changes = [
            one
            for one in self.newest.json("dataset").get("changes", ())
            if not self.songs.labels[place[one["key"]]].all()
        ]

        def aucs(entry: Entry) -> np.ndarray:
            by_seed = []
            for scores in entry.repeats:
                normal = [np.sort(song[labels == 0]) for song, labels in zip(scores, self.songs.labels, strict=True)]
                spans = ((place[one["key"]], slice(one["first"], one["end"])) for one in changes)
                by_seed.append([auc_of_frames(scores[song][span], normal[song]) for song, span in spans])
            return np.asarray(np.mean(by_seed, axis=0))

        figures = np.transpose(_on_all_cores(aucs, self.entries))
        return {
            aspect: [
                {"name": name, "changes": sum(chosen), "scores": figures[chosen].mean(axis=0).tolist()}
                for name in classes
                if any(chosen := [change[aspect] == name for change in changes])
            ]
            for aspect, classes in (ASPECTS if changes else {}).items()
        }

    def by_part(self, parts: Sequence[str], metric: Callable[..., Any]) -> list[dict[str, Any]]:
        """A metric for each entry within each part of the songs, such as a pack. Largest part first."""
        members = defaultdict(list)
        for index, part in enumerate(parts):
            members[part].append(index)

        def row(part: str) -> dict[str, Any]:
            indices = members[part]
            share = np.concatenate([self.songs.labels[index] for index in indices]).mean()
            try:
                values: list[Any] = [fmean(entry.measure(metric, self.songs, indices)) for entry in self.entries]
            except StepManiaError:  # one class only
                values = [None] * len(self.entries)
            return {"name": part, "songs": len(indices), "share": share, "scores": values}

        return _on_all_cores(row, sorted(members, key=lambda part: (-len(members[part]), part)))


def _on_all_cores(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Threads will do, since the time goes to sorting and to compiled code."""
    with threadpool_limits(1), ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS)) as pool:
        return [*pool.map(function, items)]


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
    columns = {name: _on_all_cores(partial(by_seed_of, metric), board.entries) for name, metric in ours.items()}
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
        )
        for row in reference_rows(board.newest.json("dataset").get("reference"), board.songs.score_every)
        if row["settings"] not in own
    ]


def _add_uncertainty(board: Board, changing_songs: int) -> None:
    songs, methods, chance = board.songs, board.methods, board.chance
    step = board.frame_step
    labels, precision = [song[::step] for song in songs.labels], {}
    counts = resampling.draw_songs(songs.groups, labels)

    def resampled(entry: Entry) -> list[dict[str, np.ndarray]]:
        thinned = ([song[::step] for song in scores] for scores in entry.repeats)
        return [resampling.resample(labels, scores, counts, with_ranges=step == 1) for scores in thinned]

    for entry, repeats in zip(board.entries, _on_all_cores(resampled, board.entries), strict=True):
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

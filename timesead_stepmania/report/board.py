"""One leaderboard and its rows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from ..dataset.changes import ASPECTS
from ..errors import StepManiaError
from ..experiments.scores import Scores
from ..experiments.store.stored import StoredRun
from ..methods.budget import Budget
from ..metrics import paired
from ..metrics.per_song import auc_of_frames

SIGNIFICANCE = 0.05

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
    shipped: dict[str, Any] = field(default_factory=dict)  # a reference row's `budget` and `train_windows`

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

    @cached_property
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

    @cached_property
    def hop_seconds(self) -> float | None:
        """From one frame to the next. Not known for a dataset that is not audio."""
        return (self.newest.json("dataset")["frames"] or {}).get("hop_seconds")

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

        figures = np.transpose(on_all_cores(aucs, self.entries))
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

        return on_all_cores(row, sorted(members, key=lambda part: (-len(members[part]), part)))


def on_all_cores(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Threads will do, since the time goes to sorting and to compiled code."""
    with threadpool_limits(1), ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS)) as pool:
        return [*pool.map(function, items)]

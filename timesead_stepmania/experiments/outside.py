"""Scores that were made elsewhere, stored as a run."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import StepManiaError, require_known
from ..methods.scoring import as_scores
from ..methods.thinning import thinned
from .command import Command, Plan
from .data import open_data
from .layers import Layer
from .resolving import resolve_outside
from .results import record_data, record_results
from .spec import DATA_DEFAULTS, MARKS, RunSpec
from .store.files import LiveRun

GivenScores = Mapping[str, Any] | Sequence[Any]

_DEFAULTS = {name: value for name, value in DATA_DEFAULTS.items() if name != "dataset"} | dict.fromkeys(
    [*MARKS, "tags", "score_every"]
)


def experiment_for(scores: GivenScores) -> Command:
    def plan(layers: list[Layer], name: str | None) -> Plan:
        spec = resolve_outside(layers, name or "outside")
        return Plan(spec.name, spec.config(), functools.partial(_execute, spec, scores))

    return Command("run", "Store scores from elsewhere.", _DEFAULTS, plan)


def _execute(spec: RunSpec, given: GivenScores, run: LiveRun) -> float:
    data = open_data(spec.data)
    if isinstance(given, Mapping):
        if len(set(data.names)) < len(data.names):
            raise StepManiaError("Two test songs have the same name. Give a list in StepManiaDataset's order instead.")
        for name in given.keys() - {*data.names, *data.record["train"]}:
            require_known("test song", name, data.names)
        if missing := [name for name in data.names if name not in given]:
            raise StepManiaError(f"There are no scores for {len(missing)} of the test songs: {', '.join(missing[:9])}.")
        given = [given[name] for name in data.names]
    if len(given) != len(data.names):
        raise StepManiaError(f"There are {len(data.names)} test songs, but scores for {len(given)}.")
    songs = zip(given, data.test.seq_len, data.names, strict=True)
    values = [as_scores(song, frames, f"For {name}, {spec.name}", "frame") for song, frames, name in songs]
    every = spec.budget.score_every
    record_data(run, spec, data)
    return record_results(run, spec, data, data.with_scores([thinned(song, every) for song in values], every), cost={})

"""TimeSeAD's grid-search settings to the runs that they stand for."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sacred.utils import convert_to_nested_dict

from ..dataset.settings import SETTING_NAMES
from ..errors import StepManiaError, require_known
from ..nested import leaves, merged
from .command import Settings
from .settings import METHOD_DEFAULTS, OTHER_DATASET_SETTINGS, RUN_DEFAULTS, SHARED_DEFAULTS, prepare_run

MAX_POINTS = 10_000


@dataclass(frozen=True)
class Point:
    choice: dict[str, Any]  # the value taken from each list in the grids, by dotted path
    config: Settings  # for the `run` experiment

    @property
    def title(self) -> str:
        return " ".join(f"{_short(path)}={value}" for path, value in self.choice.items()) or "defaults"


def grid_points(settings: Mapping[str, Any]) -> list[Point]:
    axes = _axes(settings, "training_param_grid") | _axes(settings, "detector_param_grid")
    if (count := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise StepManiaError(f"The grid has {count:,} points; the limit is {MAX_POINTS:,}.")
    shared = merged(RUN_DEFAULTS, {name: settings[name] for name in (*SHARED_DEFAULTS, "seed", "tags")})
    shared |= {"dataset": {}, "method": settings["params"]["training_experiment"]}
    fixed = _one_dataset(settings["dataset"], settings["training_param_updates"], bool(settings["songs"]))
    points = []
    for values in itertools.product(*axes.values()):
        choice = dict(zip(axes, values, strict=True))
        config = merged(shared, _as_run_settings(merged(fixed, _nested(choice)), bool(settings["songs"])))
        prepare_run(config)
        points.append(Point(choice, config))
    return list({point.title: point for point in points}.values())


def _axes(settings: Mapping[str, Any], name: str) -> dict[str, list[Any]]:
    axes = {path: list(value) if isinstance(value, list | tuple) else [value] for path, value in leaves(settings[name])}
    for path, values in axes.items():
        if not values:
            raise StepManiaError(f"{name}.{path} is an empty list, which leaves nothing to search.")
    return axes


def _nested(choice: Mapping[str, Any]) -> Settings:
    return merged(convert_to_nested_dict(choice))


def _short(path: str) -> str:
    return path.removeprefix("dataset.").replace(".args.", ".").removeprefix("pipeline.")


def _one_dataset(evaluation: Mapping[str, Any], updates: Mapping[str, Any], has_songs: bool) -> Settings:
    """TimeSeAD configures the training and the test data apart. Here they are one dataset, so they must agree."""
    training = updates.get("dataset") or {}
    if not isinstance(training, Mapping):
        raise StepManiaError("training_param_updates.dataset must be a mapping.")
    # TimeSeAD overwrites the test data's split with its folds.
    evaluation = {key: value for key, value in evaluation.items() if key != "split"}
    stated = dict(leaves(training))
    for path, value in leaves(evaluation):
        may_differ = path in ("ds_args.training", "split_axis") or path.endswith(("step_size", "replace_labels"))
        if stated.get(path, value) != value and not (may_differ or (has_songs and path == "name")):
            raise StepManiaError(
                f"dataset.{path} is {value!r} but training_param_updates.dataset.{path} is {stated[path]!r}. "
                "Training and test data come from one dataset: state it once."
            )
    return merged(updates, {"dataset": merged(evaluation, training)})


def _as_run_settings(point: Settings, has_songs: bool) -> Settings:
    """From the layout of TimeSeAD's training experiments to that of `run`."""
    point = {key: value for key, value in point.items() if key not in ("train_detector", "save_detector")}
    dataset = point.pop("dataset", {})
    for key in point:
        require_known("setting in the grid", key, (*METHOD_DEFAULTS, "dataset", "features", "seed"))
    point |= {key: dataset.pop(key) for key in ("pipeline", "split") if key in dataset}
    for key in dataset:
        require_known("dataset setting", key, (*OTHER_DATASET_SETTINGS, "pipeline"))
    arguments = {key: value for key, value in (dataset.get("ds_args") or {}).items() if key != "training"}
    is_ours = str(dataset.get("name", "StepManiaDataset")).endswith("StepManiaDataset")
    if not is_ours:  # songs=PATH takes the place of the file's dataset
        return point if has_songs else point | {"dataset": dataset | {"ds_args": arguments}}
    path = arguments.pop("path", None)
    for key in arguments:
        require_known("dataset setting", key, SETTING_NAMES)
    return point | arguments | ({} if has_songs else {"songs": path})

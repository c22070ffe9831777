"""The settings of one run, which benchmarks and grid searches share and hand down. docs/commands.md lists them."""

import os
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from ..dataset.catalog import as_paths
from ..dataset.settings import SETTING_NAMES, DatasetSettings
from ..errors import StepManiaError, require_known
from ..methods.budget import Budget
from ..methods.registry import find_method
from ..nested import merged
from .command import Settings, require_positive

DATA_DEFAULTS = {"songs": None, **{field.name: field.default for field in fields(DatasetSettings)}, "dataset": {}}
SHARED_DEFAULTS = {**DATA_DEFAULTS, **asdict(Budget()), "device": "cpu", "threads": None}
# TimeSeAD's own sections.
METHOD_DEFAULTS: Settings = {
    **{section: {} for section in ("model_params", "detector_params", "loss_params", "training", "pipeline")},
    "split": None,
    "detector": None,
}
RUN_DEFAULTS = {"method": "kmeans", **SHARED_DEFAULTS, **METHOD_DEFAULTS, "method_params": {}}


def prepare_data(settings: Settings) -> None:
    """Make paths absolute, for workers and for later reports, and check what can be checked without the songs."""
    songs = settings["songs"]
    if songs is None and not settings["dataset"].get("name"):
        raise StepManiaError("No songs were given. Add songs=PATH: a Songs folder, a pack, one song or a zipped pack.")
    if songs is not None:
        if settings["dataset"]:
            raise StepManiaError("Give either songs=PATH or dataset.name=..., not both.")
        listed = songs if isinstance(songs, list | tuple) else [songs]
        settings["songs"] = [str(path) for path in as_paths([str(path) for path in listed])]
    for key in settings["dataset"]:
        require_known("dataset setting", key, ("name", "ds_args", "split_axis", "use_dataset_pipeline"))
    require_known("split_axis", settings["dataset"].get("split_axis", "time"), ("time", "batch"))
    for name in ("song_list", "manifest"):
        if settings[name] is not None:
            settings[name] = os.path.abspath(os.path.expanduser(str(settings[name])))
    DatasetSettings(**{name: settings[name] for name in SETTING_NAMES})


def prepare_run(settings: Settings) -> None:
    prepare_data(settings)
    require_positive(settings, "threads")
    method = find_method(settings["method"])
    by_method = {find_method(name).name: params for name, params in settings["method_params"].items()}
    own = by_method.get(method.name) or {}
    for section in own:
        require_known(f"section of method_params.{method.name}", section, METHOD_DEFAULTS)
    settings |= merged(own, method_settings(settings))
    settings |= {"method": method.name, "method_params": {}, "features": method.features or settings["features"]}
    budget_of(settings)


def require_within_budget(settings: Settings) -> None:
    """A value that the user typed must not be capped behind their back."""
    for limit, section, name in (("epochs", "training", "epochs"), ("mc_samples", "detector_params", "num_mc_samples")):
        asked = settings[section].get(name)
        if isinstance(asked, int) and settings[limit] is not None and asked > settings[limit]:
            raise StepManiaError(f"{section}.{name}={asked} is past the budget {limit}={settings[limit]}: raise both.")


def method_settings(settings: Mapping[str, Any]) -> Settings:
    return merged({section: settings[section] for section in METHOD_DEFAULTS if settings[section] not in (None, {})})


def budget_of(settings: Mapping[str, Any]) -> Budget:
    return Budget(**{field.name: settings[field.name] for field in fields(Budget)})

"""The settings of one run, which benchmarks and grid searches share and hand down. docs/commands.md lists them."""

import os
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from ..dataset.catalog import as_paths
from ..dataset.settings import SETTING_NAMES, DatasetSettings
from ..errors import StepManiaError, require_known
from ..methods.budget import Budget
from ..methods.registry import Method, find_method
from ..nested import merged
from .command import Settings, require_positive

DATA_DEFAULTS: Settings = {
    "songs": None,
    **{field.name: field.default for field in fields(DatasetSettings)},
    "dataset": {},
}
OTHER_DATASET_SETTINGS = ("name", "ds_args", "split_axis", "use_dataset_pipeline")
# For the experiments that need songs but no anomaly labels.
LIBRARY_DEFAULTS = {name: DATA_DEFAULTS[name] for name in ("songs", "packs", "song_list", "split_seed")}
SHARED_DEFAULTS = {**DATA_DEFAULTS, **asdict(Budget()), "device": "cpu", "threads": None}
# TimeSeAD's own sections.
METHOD_DEFAULTS: Settings = {
    **{section: {} for section in ("model_params", "detector_params", "loss_params", "training", "pipeline")},
    "split": None,
    "detector": None,
}
RUN_DEFAULTS = {"method": "kmeans", **SHARED_DEFAULTS, **METHOD_DEFAULTS, "method_params": {}}


def prepare_library(settings: Settings) -> None:
    """Make paths absolute, for workers and for later reports, and check what can be checked without the songs."""
    if (songs := settings["songs"]) is None:
        raise StepManiaError("No songs were given. Add songs=PATH: a Songs folder, a pack, one song or a zipped pack.")
    listed = songs if isinstance(songs, list | tuple) else [songs]
    settings["songs"] = [str(path) for path in as_paths([str(path) for path in listed])]
    for name in ("song_list", "manifest"):
        if settings.get(name) is not None:
            settings[name] = os.path.abspath(os.path.expanduser(str(settings[name])))
    dataset_settings(settings)


def _prepare_other_dataset(settings: Settings) -> None:
    if settings["songs"] is not None:
        raise StepManiaError("Give either songs=PATH or dataset.name=..., not both.")
    for key in settings["dataset"]:
        require_known("dataset setting", key, OTHER_DATASET_SETTINGS)
    if not settings["dataset"].get("name"):
        raise StepManiaError("Give songs=PATH, or the class of another dataset as dataset.name.")
    require_known("split_axis", settings["dataset"].get("split_axis", "time"), ("time", "batch"))


def dataset_settings(settings: Mapping[str, Any]) -> DatasetSettings:
    return DatasetSettings(**{name: settings[name] for name in SETTING_NAMES if name in settings})


def prepare_run(settings: Settings) -> None:
    (_prepare_other_dataset if settings["dataset"] else prepare_library)(settings)
    require_positive(settings, "threads")
    method = find_method(settings["method"])
    by_method = {find_method(name).name: params for name, params in settings["method_params"].items()}
    own = by_method.get(method.name) or {}
    for section in own:
        require_known(f"section of method_params.{method.name}", section, METHOD_DEFAULTS)
    settings |= merged(own, method_settings(settings))
    settings |= {"method": method.name, "method_params": {}, "features": _features(method, settings["features"])}
    budget_of(settings)


def _features(method: Method, asked: str) -> str:
    base, at, run_folder = str(asked).partition("@")
    if method.features not in (None, base):
        return str(method.features)
    return base + at + (os.path.abspath(run_folder) if at else "")


def require_within_budget(settings: Settings) -> None:
    """A value that the user typed must not be changed behind their back."""
    if settings["training"].get("device", settings["device"]) != settings["device"]:
        raise StepManiaError("Choose the device with device=..., not with training.device.")
    for limit, section, name in (("epochs", "training", "epochs"), ("mc_samples", "detector_params", "num_mc_samples")):
        asked = settings[section].get(name)
        if isinstance(asked, int) and settings[limit] is not None and asked > settings[limit]:
            raise StepManiaError(f"{section}.{name}={asked} is past the budget {limit}={settings[limit]}: raise both.")


def method_settings(settings: Mapping[str, Any]) -> Settings:
    return merged({section: settings[section] for section in METHOD_DEFAULTS if settings[section] not in (None, {})})


def budget_of(settings: Mapping[str, Any]) -> Budget:
    return Budget(**{field.name: settings[field.name] for field in fields(Budget)})

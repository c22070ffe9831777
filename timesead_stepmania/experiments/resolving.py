"""Stated settings to a `RunSpec`, in the order that docs/commands.md gives."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from joblib import cpu_count
from sacred.config.custom_containers import make_read_only

from ..dataset.loose_audio import MACHINE_FEATURES
from ..dataset.manifest import resolve_settings
from ..dataset.settings import SETTING_DEFAULTS, DatasetSettings
from ..errors import StepManiaError, require_known, require_positive, require_unused
from ..features import FeatureName, feature_set
from ..methods.budget import CAPPED, Budget
from ..methods.recipe import Recipe
from ..methods.registry import Method, find_method
from ..methods.sections import open_recipe, resolve_sections
from ..nested import from_paths, leaves, merged
from .devices import resolve_device
from .layers import Layer, as_names, checked_seed, song_paths, stacked
from .spec import (
    MARKS,
    METHOD_DEFAULTS,
    METHOD_SETTINGS,
    PROTOCOL_DEFAULTS,
    RUN_DEFAULTS,
    SECTION_DEFAULTS,
    DataSpec,
    RunSpec,
    holds_machines,
    window_frames,
)

Settings = dict[str, Any]

MOST_SMOOTHING_SECONDS = 600


def resolve(layers: Sequence[Layer], *, name: str | None = None, benchmarked: Collection[str] = ()) -> RunSpec:
    """`benchmarked` names all methods of a benchmark, in which one that is tied to a feature set gets that set."""
    method = find_method(stacked(RUN_DEFAULTS, layers)["method"])
    layers = _with_one_source([_for_method(layer, method, {method.name, *benchmarked}) for layer in layers])
    stated = stacked({}, layers)
    settings = merged(RUN_DEFAULTS, stated)
    require_positive(settings, "threads", "score_batch_size")

    recipe = open_recipe(method)
    sections = resolve_sections(recipe, (_only(layer.values, SECTION_DEFAULTS) for layer in layers))
    data = _data(stated, method, insist=not benchmarked)
    budget = _apply_budget(Budget.among(settings), sections, layers)
    protocol = _protocol(settings, recipe, sections, data, insist=not benchmarked)
    return RunSpec(
        method=replace(method, score_batch_size=settings["score_batch_size"] or method.score_batch_size),
        sections=make_read_only(sections),
        data=data,
        budget=budget if recipe.has_windows_to_limit(sections) else replace(budget, train_windows=None),
        seed=checked_seed(settings),
        device=_device(settings["device"], recipe),
        threads=settings["threads"] or cpu_count(),
        marks=_marks(settings, recipe, feature_set(data.settings.features), looks_ahead=protocol != PROTOCOL_DEFAULTS),
        own_tags=tuple(as_names(settings["tags"])),
        own_name=name,
        **protocol,
    )


def resolve_outside(layers: Sequence[Layer], name: str) -> RunSpec:
    """For scores that were made elsewhere, by who knows what means."""
    stated, method = stacked({}, layers), Method("outside", "outside")
    data = _data(stated, method, insist=True)
    marks = _marks(merged(RUN_DEFAULTS, stated), feature_set(data.settings.features))
    budget = Budget(None, None, None, stated.get("score_every", 1))
    return RunSpec(method, {}, data, budget, 0, "cpu", 1, marks, tuple(as_names(stated.get("tags"))), name)


def _protocol(settings: Settings, recipe: Recipe, sections: Settings, data: DataSpec, *, insist: bool) -> Settings:
    """A benchmark states these for many methods at once, and each gets those that apply to it."""
    protocol = {name: settings[name] for name in PROTOCOL_DEFAULTS}
    require_known("value of fit", protocol["fit"], ("library", "song"))
    require_known("value of centred", repr(protocol["centred"]), ("True", "False"))
    seconds = protocol["smoothing_seconds"]
    if isinstance(seconds, bool) or not (isinstance(seconds, int | float) and 0 <= seconds <= MOST_SMOOTHING_SECONDS):
        raise StepManiaError(f"smoothing_seconds must be a number from 0 to {MOST_SMOOTHING_SECONDS}, not {seconds!r}.")
    if data.dataset and not holds_machines(data.dataset):
        require_unused(protocol, PROTOCOL_DEFAULTS, ["smoothing_seconds"], "this dataset's frames have no seconds")
    idle = {
        "fit": not recipe.learns and f"{recipe.method.title} learns nothing from training songs",
        "centred": window_frames(sections) < 3 and f"{recipe.method.title} is not given windows",
    }
    for name, cause in idle.items():
        if cause and insist:
            require_unused(protocol, PROTOCOL_DEFAULTS, [name], cause)
        elif cause:
            protocol[name] = PROTOCOL_DEFAULTS[name]
    return protocol | {"smoothing_seconds": float(seconds)}


def _marks(settings: Settings, *parts: Any, looks_ahead: bool = False) -> tuple[str, ...]:
    """A setting can add a mark, but not take one away."""
    for mark in MARKS:
        require_known(f"value of {mark}", repr(settings[mark]), ("True", "False"))
    stated = settings | ({"sees_future": True} if looks_ahead else {})
    return tuple(mark for mark in MARKS if stated[mark] or any(getattr(part, mark) for part in parts))


def _only(values: Mapping[str, Any], names: Collection[str]) -> Settings:
    return {name: value for name, value in values.items() if name in names and value is not None}


def _for_method(layer: Layer, method: Method, running: Collection[str]) -> Layer:
    """With this method's `method_params` below the layer's own sections."""
    values, own = merged(layer.values), {}
    for path, value in leaves(values.pop("method_params", {})):
        # A user's method has dots in its name, so the name ends where a section begins.
        parts = path.split(".")
        cut = next((place for place in range(1, len(parts)) if parts[place] in METHOD_SETTINGS), None)
        if cut is None:
            require_known(f"section of method_params.{parts[0]}", ".".join(parts[1:2]), METHOD_SETTINGS)
        meant = find_method(".".join(parts[:cut])).name
        if meant == method.name:
            own[".".join(parts[cut:])] = value
        elif meant not in running and not layer.file:
            raise StepManiaError(f"method_params.{path} would have no effect: {meant} is not run.")
    values = merged(from_paths(own), {n: v for n, v in values.items() if v is not None or n not in METHOD_DEFAULTS})
    if isinstance(values.get("training"), dict) and "device" in values["training"]:
        _state_once(values, "device", values["training"].pop("device"), "training.device", layer)
    return replace(layer, values=values)


def _state_once(values: Settings, name: str, value: Any, alias: str, layer: Layer) -> None:
    if values.get(name) not in (None, value):
        raise StepManiaError(f"{name} is {values[name]!r} but {alias} is {value!r}{layer.origin}: state it once.")
    values[name] = value


def _with_one_source(layers: list[Layer]) -> list[Layer]:
    """Songs and another dataset replace each other, and our dataset's `ds_args` become ordinary settings."""
    done: list[Layer] = []
    is_ours = True
    for layer in layers:
        values = merged(layer.values)
        dataset, has_songs = values.pop("dataset", {}), (values.get("songs") or values.get("edition")) is not None
        for key in dataset:
            require_known("dataset setting", key, ("name", "ds_args", "split_axis", "use_dataset_pipeline"))
        if "name" in dataset or has_songs:
            is_ours = str(dataset.get("name", "StepManiaDataset")).endswith("StepManiaDataset")
            if has_songs and not is_ours:
                raise StepManiaError("Give either songs=PATH or dataset.name=..., not both.")
            replaced = "dataset" if is_ours else "songs"
            done = [replace(one, values={n: v for n, v in one.values.items() if n != replaced}) for one in done]
        arguments = dataset.get("ds_args") or {}
        if not isinstance(arguments, dict):
            raise StepManiaError(f"dataset.ds_args{layer.origin} must be a mapping.")
        arguments.pop("training", None)  # both sides are opened
        for key in list(arguments) if is_ours else arguments.keys() & {"features"}:
            require_known("dataset setting", key, ("path", *SETTING_DEFAULTS))
            _state_once(values, "songs" if key == "path" else key, arguments.pop(key), f"dataset.ds_args.{key}", layer)
        if is_ours and dataset.get("split_axis", "batch") != "batch":
            raise StepManiaError(f"dataset.split_axis{layer.origin} must be batch: songs are never cut in time.")
        done.append(replace(layer, values=values if is_ours else values | {"dataset": dataset}))
    return done


def _data(stated: Settings, method: Method, *, insist: bool) -> DataSpec:
    given = _only(stated, SETTING_DEFAULTS)
    dataset = stated.get("dataset") and {"split_axis": "time"} | stated["dataset"]
    if dataset:
        require_known("split_axis", dataset["split_axis"], ("time", "batch"))
        unused = SETTING_DEFAULTS.keys() - {"features", "split_seed"}
        defaults, why = vars(DatasetSettings()), f"{dataset['name']} brings its own series and labels"
        require_unused(vars(DatasetSettings(**given)), defaults, sorted(unused & given.keys()), why)
    usual = {"features": MACHINE_FEATURES} if dataset and holds_machines(dataset) else {}
    settings = resolve_settings(usual | given)
    if method.features not in (None, FeatureName.parse(settings.features).base):
        if insist and (settings.manifest or "features" in given):
            source = f"{settings.manifest} fixes" if settings.manifest else "the settings say"
            raise StepManiaError(
                f"{method.name} reads {method.features} only, but {source} features={settings.features}."
            )
        settings = replace(settings, features=str(method.features))
    if settings.edition and stated.get("songs"):
        raise StepManiaError("Give either songs=PATH or edition=..., not both.")
    return DataSpec(song_paths(stated.get("songs")), settings, make_read_only(dataset or {}))


def _apply_budget(budget: Budget, sections: Settings, layers: Sequence[Layer]) -> Budget:
    """Caps `sections`, and returns the limits that have something to limit."""
    applied: dict[str, Any] = vars(budget).copy()
    for limit, (section, name) in CAPPED.items():
        most, asked = getattr(budget, limit), sections.get(section, {}).get(name)
        applied[limit] = None if asked is None else most
        if asked is not None and (isinstance(asked, bool) or not isinstance(asked, int) or asked < 0):
            raise StepManiaError(f"{section}.{name} must be a whole number, not {asked!r}.")
        if most is not None and asked is not None and asked > most:
            # A stated value gives way only to a limit that was stated after it.
            for layer in reversed(layers):
                if name in layer.values.get(section, {}):
                    raise StepManiaError(f"{section}.{name}={asked} is past the budget {limit}={most}: raise both.")
                if limit in layer.values:
                    break
            sections[section][name] = most
    return Budget(**applied)


def _device(stated: Any, recipe: Recipe) -> str:
    device = resolve_device(stated)
    return device if recipe.uses_device else "cpu"

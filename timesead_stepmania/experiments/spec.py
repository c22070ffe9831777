"""One run, resolved once. Its name, tags, marks, record and key all come from here."""

import functools
import inspect
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from ..dataset.loose_audio import MACHINE_FEATURES
from ..dataset.settings import SETTING_DEFAULTS, DatasetSettings
from ..features import FeatureName, feature_set
from ..methods.budget import Budget
from ..methods.registry import TRAINING_MILLISECONDS, Method
from ..nested import described, digest, texts_in
from ..objects import Fingerprint
from ..provenance import Code

if TYPE_CHECKING:
    from ..methods.finishing import Finishing
    from ..methods.recipe import Recipe

DATA_DEFAULTS: dict[str, Any] = {"songs": None, **SETTING_DEFAULTS, "dataset": {}}
SHARED_DEFAULTS = {**DATA_DEFAULTS, **asdict(Budget()), "device": "cpu", "threads": None, "seed": 0, "tags": []}
# TimeSeAD's own sections.
SECTION_DEFAULTS: dict[str, Any] = {
    **{section: {} for section in ("model_params", "detector_params", "loss_params", "training", "pipeline")},
    **dict.fromkeys(("split", "detector")),
}
MARKS = {"sees_future": "sees the future", "used_labels": "used labels"}
# How any method is fitted, and what is done to its scores.
PROTOCOL_DEFAULTS: dict[str, Any] = {"fit": "library", "centred": False, "smoothing_seconds": 0.0}
# What one method of a benchmark can have to itself.
METHOD_DEFAULTS = {
    **SECTION_DEFAULTS,
    **PROTOCOL_DEFAULTS,
    **dict.fromkeys(MARKS, False),
    "score_batch_size": None,
    "features": "mel",
}
METHOD_SETTINGS = (*METHOD_DEFAULTS, "train_windows")  # for that one, None is a value
RUN_DEFAULTS = {"method": "kmeans", **SHARED_DEFAULTS, **METHOD_DEFAULTS, "method_params": {}}


def window_frames(sections: Mapping[str, Any]) -> int:
    steps = filter(None, sections.get("pipeline", {}).values())
    return max((step.get("args", {}).get("window_size", 1) for step in steps), default=1)


def holds_machines(dataset: Mapping[str, Any]) -> bool:
    return str(dataset.get("name")).endswith("DcaseDataset")


@dataclass(frozen=True)
class DataSpec:
    songs: tuple[str, ...]
    settings: DatasetSettings
    dataset: Mapping[str, Any] = field(default_factory=dict)  # another TimeSeAD dataset, in place of songs

    def config(self) -> dict[str, Any]:
        if not self.dataset:
            return {"songs": self.songs or None, **vars(self.settings), "dataset": {}}
        defaults = vars(DatasetSettings())
        changed = {name: value for name, value in vars(self.settings).items() if value != defaults[name]}
        if holds_machines(self.dataset):
            changed["features"] = self.settings.features
        return {"songs": None, **changed, "dataset": self.dataset}

    @property
    def key(self) -> str:
        """Equal for specs that open the same data. Two functions of one name differ in their features' version."""
        return digest([self.config(), feature_set(self.settings.features).version])


@dataclass(frozen=True)
class RunSpec:
    """`resolving.resolve` makes it. It holds what will happen, and nothing that would have no effect."""

    method: Method
    sections: Mapping[str, Any]  # read-only; all that the method reads, within the budget
    data: DataSpec
    budget: Budget  # only the limits that apply to this method
    seed: int
    device: str
    threads: int
    marks: tuple[str, ...]  # keys of MARKS
    own_tags: tuple[str, ...] = ()
    own_name: str | None = None
    fit: str = "library"
    centred: bool = False
    smoothing_seconds: float = 0.0

    @property
    def name(self) -> str:
        return self.own_name or " / ".join(self._words)

    @property
    def row_name(self) -> str:
        base, onset_run = FeatureName.parse(self.data.settings.features)
        features = f"{base} with learned onsets" if onset_run else base
        usual = MACHINE_FEATURES if holds_machines(self.data.dataset) else "mel"
        notes = [] if features in (usual, self.method.features) else [features.removeprefix("__main__.")]
        notes += ["fitted on each song"] if self.fit == "song" else []
        notes += [MARKS[mark] for mark in self.marks]
        return (self.own_name or self.method.title) + (f" ({', '.join(notes)})" if notes else "")

    @property
    def _words(self) -> list[str]:
        settings = self.data.settings
        words = [self.method.title, str(self.data.dataset.get("name", settings.labels))]
        words += ["controlled"] if settings.controlled else []
        words += [f"synthetic {settings.edition} edition"] if settings.edition else []
        words += ["fit=song"] if self.fit == "song" else []
        words += [f"every {self.budget.score_every}"] if self.budget.score_every > 1 else []
        return words if settings.features == "mel" else [*words, settings.features]

    @property
    def has_network(self) -> bool:
        return "epochs" in self.sections.get("training", {})

    @property
    def training_effort(self) -> float:
        """A rough guess, for putting runs in order."""
        epochs = self.sections.get("training", {}).get("epochs", 0)
        return float(TRAINING_MILLISECONDS.get(self.method.name, 1) * epochs * (self.budget.train_windows or 100_000))

    def config(self) -> dict[str, Any]:
        """Plain JSON for the record. Given back as settings, it resolves to this spec, or names an object."""
        config = {"method": self.method.name, **self.data.config(), **asdict(self.budget), **self.sections}
        config |= {"score_batch_size": self.method.score_batch_size, **{mark: mark in self.marks for mark in MARKS}}
        config |= {name: getattr(self, name) for name in PROTOCOL_DEFAULTS}
        config |= {"device": self.device, "threads": self.threads, "seed": self.seed}
        config["tags"] = list(dict.fromkeys([*self.own_tags, *self._words]))
        # An instance, a lambda or a closure holds settings that the record cannot show.
        target = self.method.target
        if not (target is None or inspect.isclass(target) or "<" not in getattr(target, "__qualname__", "<")):
            config["method_object"] = self._target.checksum
        return dict(described(config))

    @functools.cached_property
    def _target(self) -> Fingerprint:
        return Fingerprint(self.method.target)

    def code_names(self) -> frozenset[str]:
        """Every text among its settings that might name a module or a file, and what its objects refer to."""
        texts = texts_in(described([self.method.detector, self.sections, self.data.dataset]))
        features = getattr(self.data.settings.features, "code_names", ())
        return frozenset({*texts, *self._target.names, *Fingerprint(self.sections).names, *features})

    def runs_users_code(self, code: Code) -> bool:
        return self.method.family == "user" or bool(code.modules or code.packages)

    def key(self, *inputs: str, without: tuple[str, ...] = ()) -> str:
        """Stands for the scores and their row. `inputs` stand for the data and the code, wherever those lie."""
        settings = {name: value for name, value in identity(self.config()).items() if name not in without}
        objects = Fingerprint({name: value for name, value in self.sections.items() if name not in without})
        return digest([settings, self._target.checksum, objects.checksum, self.threads, self.row_name, inputs])

    def finishing(self) -> "Finishing":
        from ..methods.finishing import Finishing  # imports scipy

        frames = round(self.smoothing_seconds / feature_set(self.data.settings.features).hop_seconds)
        return Finishing((window_frames(self.sections) - 1) // 2 if self.centred else 0, frames | 1)

    def recipe(self) -> "Recipe":
        from ..methods.sections import open_recipe  # imports torch

        recipe = open_recipe(self.method)
        recipe.configure(self.sections, self.budget, self.seed, self.device)
        return recipe


def identity(config: Mapping[str, Any]) -> dict[str, Any]:
    """What tells a run from others on the same songs and labels."""
    settings = {
        name: value for name, value in config.items() if name not in (*DATA_DEFAULTS, *MARKS, "tags", "threads")
    }
    if settings.get("score_every") == 1:  # as in the runs that do not state it
        del settings["score_every"]
    base, onset_run = FeatureName.parse(config.get("features", "mel"))
    return settings | {
        "features": str(FeatureName(base, os.path.basename(onset_run))),
        "split_seed": config.get("split_seed", 0),  # it also orders the training songs
        "split_axis": config["dataset"].get("split_axis"),
        "steps": ",".join(config.get("pipeline", ())),
    }

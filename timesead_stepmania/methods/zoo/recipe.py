"""A method of TimeSeAD's, trained and fitted by its own experiment."""

import functools
import pkgutil
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import torch
from sacred.initialize import create_run
from timesead.models.common import AnomalyDetector

from ...dataset.pipelines import Pipeline
from ...dataset.windows import Collate
from ...nested import merged
from ..budget import Budget
from ..recipe import Checkpoints, Log, Recipe, Sections, TrainingData
from ..registry import METHODS, Method
from ..signatures import parameters
from .loader import load_experiment
from .repairs import REPAIRED_CLASSES, REPAIRED_DEFAULTS
from .shortcuts import FASTER_CLASSES

# mtad_gat adds the next window's reconstruction to a window's forecast. The two LSTMs go through a song in order.
_LATER_WINDOWS = {"mtad_gat": 1, "lstm_prediction_filonov": None, "lstm_prediction_malhotra": None}


class ZooRecipe(Recipe):
    def __init__(self, method: Method) -> None:
        super().__init__(method)
        stock, passed_on, self._test_steps = _stock(method.name, **_swapped_classes(method.name))
        self.optional = {"detector_params": dict.fromkeys(passed_on - {"model"})}
        self.defaults = merged(stock, REPAIRED_DEFAULTS.get(method.name, {}), method.defaults)

    def configure(self, sections: Mapping[str, Any], budget: Budget, seed: int, device: str) -> None:
        super().configure(sections, budget, seed, device)
        self._checkpoints = Checkpoints()

    @functools.cached_property
    def _experiment(self) -> tuple[ModuleType, Any]:
        module = load_experiment(str(self.method.experiment), self._swaps())
        updates = {name: value for name, value in self.sections.items() if name not in ("pipeline", "split")}
        ours = {"dataset": {"pipeline": self.pipeline}, "training": {"device": self.device}, "seed": self.seed}
        return module, create_run(module.experiment, "main", merged(updates, ours), force=True)

    def _swaps(self) -> dict[str, Any]:
        return _swapped_classes(self.method.name) | {
            "load_dataset": lambda: self.parts(self._data),
            "get_dataloader": self.loader,
            "collate_fn": Collate,
            "make_experiment_tempfile": self._checkpoints.create,
            "open_artifact_from_run": self._checkpoints.open,
        }

    def _train(self, data: TrainingData, log: Log) -> torch.nn.Module:
        module, run = self._experiment
        self._data, run.log_scalar = data, log
        network: torch.nn.Module = module.main(train_detector=False)["model"]
        self._checkpoints.clear()
        return network

    def _fit_detector(self, data: TrainingData, network: torch.nn.Module | None) -> AnomalyDetector:
        (module, _), self._data = self._experiment, data
        return module.get_anomaly_detector(network, module.get_datasets()[1], save_detector=False)

    def _own_test_steps(self) -> Pipeline:
        return self._test_steps

    def _later_windows(self) -> int | None:
        if self.method.name in ("gdn", "tcn_prediction_munir"):  # each averages all the forecasts for a frame
            return int(self.pipeline["prediction"]["args"]["prediction_horizon"]) - 1
        return _LATER_WINDOWS.get(self.method.name, 0)


def _swapped_classes(name: str) -> dict[str, type]:
    return {
        stock: pkgutil.resolve_name(f"{__package__}.{folder}.{ours}")
        for folder, classes in (("repairs", REPAIRED_CLASSES), ("shortcuts", FASTER_CLASSES))
        for stock, ours in classes.get(name, {}).items()
    }


@functools.cache
def _stock(name: str, **swaps: type) -> tuple[Sections, set[str], Pipeline]:
    """The settings that the experiment reads, the names that it passes on to its detector, and its test pipeline."""
    method = METHODS[name]
    unused = dict.fromkeys(("load_dataset", "get_dataloader", "make_experiment_tempfile", "open_artifact_from_run"), id)
    module = load_experiment(str(method.experiment), swaps | unused)
    config = merged(create_run(module.experiment, "main", force=True).config)
    read = ("model_params", "loss_params", "detector_params", "detector")
    sections = {section: config[section] for section in read if config.get(section)}

    # Checkpoints stay in memory, and an experiment with `loss_params` builds its losses itself.
    unread = ("device", "checkpoint_interval", "loss" if "loss_params" in sections else None)
    names = [key for key in config["training"] if key not in unread]
    training = {key: config["training"][key] for key in (names if method.has_network else ("batch_size", "batch_dim"))}
    # Taken from the function, since sacred does not keep the order of the steps.
    sections |= {"training": training, "pipeline": module.get_training_pipeline(), "split": config["dataset"]["split"]}

    classes = (value for value in vars(module).values() if isinstance(value, type))
    passed_on = {key for kind in classes if issubclass(kind, AnomalyDetector) for key in parameters(kind)}
    return sections, passed_on if "detector_params" in sections else set(), module.get_test_pipeline()

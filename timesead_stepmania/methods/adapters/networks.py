"""A plain torch module as a forecaster or an autoencoder. The shape of its output tells which."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from timesead.models import BaseModel
from timesead.models.common import AnomalyDetector
from timesead.optim.loss import Loss
from timesead.utils.utils import objspec2constructor

from ...dataset.windows import BatchedDataset
from ...errors import StepManiaError, require_positive
from ...nested import merged
from ..budget import Budget
from ..direct import TRAINING, DirectRecipe, kind_of, windows_of
from ..recipe import Sections, TrainingData
from ..signatures import parameters
from .estimators import WindowDetector

FEATURE_PARAMETERS = ("features", "n_features", "num_features", "input_dim", "input_size")
WINDOW_PARAMETERS = ("window", "window_size", "seq_len")


class NetworkRecipe(DirectRecipe):
    section, supplied = "model_params", (*FEATURE_PARAMETERS, *WINDOW_PARAMETERS)

    @staticmethod
    def accepts(target: Any) -> bool:
        return issubclass(kind_of(target), torch.nn.Module)

    def _own_defaults(self) -> Sections:
        self.has_network = True
        own = parameters(self.target) if isinstance(self.target, type) else vars(self.target)
        window = next((own[name] for name in WINDOW_PARAMETERS if isinstance(own.get(name), int)), 50)
        return merged(TRAINING, windows_of(window), {"training": {"loss": None}})

    def configure(self, sections: Mapping[str, Any], budget: Budget, seed: int, device: str) -> None:
        super().configure(sections, budget, seed, device)
        step = self.pipeline.get("window", {}).get("args", {})
        require_positive({"window_size": step.get("window_size", 0)}, "window_size")
        # One frame more, which a forecaster has to predict.
        self.pipeline = merged(self.pipeline, {"window": {"args": {"window_size": step["window_size"] + 1}}})

    def _network(self, windows: BatchedDataset) -> tuple[torch.nn.Module, Loss]:
        frames, features = windows.seq_len - 1, windows.num_features
        module = self._build(**dict.fromkeys(FEATURE_PARAMETERS, features), **dict.fromkeys(WINDOW_PARAMETERS, frames))
        network = WindowNetwork(module, frames, features, self.method.title)
        stated = self.sections["training"]["loss"]
        if stated is None and hasattr(module, "loss"):
            loss, name = module.loss, "its own"
        else:
            criterion = (
                stated if isinstance(stated, torch.nn.Module) else objspec2constructor(stated or torch.nn.MSELoss)()
            )
            loss, name = lambda output, target: criterion(_prediction(output), target), type(criterion).__name__
        self.findings = {"task": "forecaster" if network.forecasts else "autoencoder", "loss": name}
        return network, _OnOutputAndTarget(loss)

    def _fit_detector(self, data: TrainingData, network: torch.nn.Module | None) -> AnomalyDetector:
        return LastFrameErrorDetector(network).to(self.device)


class WindowNetwork(BaseModel):
    """Returns the module's output and its target. Either way, both end on the last frame of the longer window."""

    def __init__(self, module: torch.nn.Module, frames: int, features: int, name: str) -> None:
        super().__init__()
        self.module = module.cpu().eval()
        with torch.no_grad():
            output = _prediction(self._call(torch.rand(2, frames, features)))
        self.shape = tuple(output.shape[1:]) if isinstance(output, torch.Tensor) and output.shape[:1] == (2,) else None
        if self.shape not in ((frames, features), (features,), (1, features)):
            got = f"shape {tuple(output.shape)}" if isinstance(output, torch.Tensor) else f"a {type(output).__name__}"
            raise StepManiaError(
                f"For windows of shape (2, {frames}, {features}), {name} must return a tensor of that shape, as an "
                f"autoencoder, or the next frames, (2, {features}), as a forecaster; not {got}."
            )
        self.forecasts = self.shape != (frames, features)

    def _call(self, windows: torch.Tensor) -> Any:
        return self.module((windows,) if isinstance(self.module, BaseModel) else windows)

    def forward(self, inputs: tuple[torch.Tensor, ...]) -> tuple[Any, torch.Tensor]:
        heard = (inputs[0][:, :-1] if self.forecasts else inputs[0][:, 1:]).contiguous()
        target = inputs[0][:, -1] if self.forecasts else inputs[0][:, 1:]
        return self._call(heard), target.reshape(-1, *self.shape or ())

    def grouped_parameters(self) -> tuple[Iterator[torch.nn.Parameter], ...]:
        return ((weights for weights in self.parameters() if weights.requires_grad),)


class LastFrameErrorDetector(WindowDetector):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    @torch.no_grad()
    def compute_online_anomaly_score(self, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        output, target = self.model(inputs)
        errors: torch.Tensor = (_prediction(output) - target).square().mean(dim=-1)
        return errors.view(len(errors), -1)[:, -1]


class _OnOutputAndTarget(Loss):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function

    def forward(self, predictions: tuple[Any, ...], *_: Any, **__: Any) -> torch.Tensor:
        loss = self.function(*predictions)
        if not isinstance(loss, torch.Tensor):
            raise StepManiaError(f"A loss must return a tensor, not a {type(loss).__name__}.")
        return loss.mean()


def _prediction(output: Any) -> Any:
    """The rest of a tuple, such as a VAE's code, is for the module's own loss."""
    return output[0] if isinstance(output, tuple | list) else output

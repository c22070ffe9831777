"""The one interface to every method: its settings, then train, fit and score."""

import io
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from timesead.data import BaseTSDataset
from timesead.data.transforms import DatasetSource, Transform, WindowTransform, make_dataset_split
from timesead.models.common import AnomalyDetector
from timesead.utils.rng_utils import set_seed
from torch.utils.data import DataLoader

from ..dataset.pipelines import Pipeline, Selection, Unlabelled, build_pipeline, transform_class, window_step
from ..dataset.splits import divide
from ..dataset.windows import BatchedDataset, window_loader
from ..errors import StepManiaError
from ..nested import merged
from .budget import Budget
from .registry import Method
from .scoring import Scoring, scoring_steps

Sections = dict[str, Any]  # TimeSeAD's `model_params`, `training` and so on, with `pipeline` and `split` beside them
Log = Callable[[str, float], None]


@dataclass(frozen=True)
class TrainingData:
    series: BaseTSDataset
    groups: Sequence[str] | None = None  # copies share a name; None cuts every series in time instead
    is_scored: bool = False  # it is the song to be scored, so training and validation both get all of it

    @classmethod
    def of_song(cls, frames: torch.Tensor) -> Self:
        return cls(Unlabelled(frames), is_scored=True)


class Checkpoints(dict[str, io.BytesIO]):
    """Files for TimeSeAD's `CheckpointHook` that stay in memory, so that early stopping needs no observer."""

    def create(self, name: str, **_: Any) -> nullcontext[io.BytesIO]:
        self[name] = io.BytesIO()
        return nullcontext(self[name])

    def open(self, name: str, **_: Any) -> io.BytesIO:
        return io.BytesIO(self[name].getvalue())


class Recipe(ABC):
    """A method, before and after `configure` gives it the settings of one run."""

    defaults: Sections  # the settings that the method reads, and no others
    optional: Sections  # more that it would read, but that have no default to record
    takes_whole_songs = sees_future = used_labels = False
    batch_size = 128  # unless it is a setting

    def __init__(self, method: Method) -> None:
        self.method, self.has_network = method, method.has_network
        # The others compute with scikit-learn or numpy, which cannot read tensors on a GPU.
        self.uses_device = method.family not in ("baseline", "tempo")
        self.findings: dict[str, str] = {}  # what training found out about the method, for the record
        self._training_windows: BatchedDataset | None = None

    @property
    def learns(self) -> bool:
        """Whether it makes any use of training songs."""
        return True

    def has_windows_to_limit(self, sections: Sections) -> bool:
        steps = filter(None, sections.get("pipeline", {}).values())
        return any(issubclass(transform_class(step["class"]), WindowTransform) for step in steps)

    def configure(self, sections: Mapping[str, Any], budget: Budget, seed: int, device: str) -> None:
        self.sections, self.seed, self.device = merged(sections), seed, device
        self.train_windows, self._score_every = budget.train_windows, budget.score_every
        training = self.sections.get("training", {})
        self.batching = {
            "batch_dim": training.get("batch_dim", 0),
            "batch_size": training.get("batch_size", self.batch_size),
        }
        self.pipeline = {name: step for name, step in self.sections.get("pipeline", {}).items() if step is not None}

    def train(self, data: TrainingData, log: Log) -> torch.nn.Module:
        """For a method that has a network."""

        def log_finite(name: str, value: float) -> None:
            if not math.isfinite(value):
                raise StepManiaError(f"{self.method.name} diverged: {name} is {value}. Try a lower learning rate.")
            log(name, float(value))

        set_seed(self.seed)
        return self._train(data, log_finite).eval()

    def fit_detector(self, data: TrainingData, network: torch.nn.Module | None) -> AnomalyDetector:
        set_seed(self.seed)
        return self._fit_detector(data, network).eval()

    def score_after_fitting(self, frames: torch.Tensor) -> np.ndarray:
        """For `fit=song`: a model of this song alone scores it."""
        song = TrainingData.of_song(frames)
        detector = self.fit_detector(song, self.train(song, lambda *_: None) if self.has_network else None)
        return self.scoring.score(detector, frames)

    @property
    def scoring(self) -> Scoring:
        pipeline = scoring_steps(self.pipeline, self.defaults.get("pipeline", {}), self._own_test_steps())
        batch_dim = 0 if self.takes_whole_songs else self.batching["batch_dim"]
        batch_size = self.method.score_batch_size or self.batching["batch_size"]
        may_grow, thinning = not self.method.batch_moves_scores, (self._score_every, self._later_windows())
        return Scoring(self.method.title, pipeline, batch_dim, batch_size, self.seed, may_grow, *thinning)

    def _later_windows(self) -> int | None:
        return None

    @property
    def trained_share(self) -> float:
        """Of the epochs that it may take."""
        windows = self._training_windows
        return min(windows.fetched / (len(windows) * self.sections["training"]["epochs"]), 1) if windows else 0

    def parts(self, data: TrainingData) -> list[BatchedDataset]:
        """The training and the validation windows, within the budget, to be cut on the run's device."""
        parts = [BatchedDataset(*part, self.device) for part in self.windows(data)]
        self._training_windows = parts[0]
        return parts

    def windows(self, data: TrainingData) -> list[tuple[Transform, np.ndarray | None]]:
        """Each part's pipeline, and which of its windows the budget keeps."""
        shares = self.sections.get("split", (0, 1))
        if data.is_scored:
            sources = [DatasetSource(data.series) for _ in shares]
        elif data.groups is not None and len(set(data.groups)) >= sum(share > 0 for share in shares):
            sources = [DatasetSource(Selection(data.series, part)) for part in divide(data.groups, shares, self.seed)]
        else:
            sources = list(make_dataset_split(data.series, *shares, axis="time"))
        parts = []
        for source, share in zip(sources, shares, strict=True):
            sink = build_pipeline(self.pipeline, source)
            if share > 0 and len(sink) == 0:
                songs = "A song is" if data.is_scored else "The training songs are"
                raise StepManiaError(f"{songs} too short for the windows of {self.method.name}.")
            parts.append((sink, self._sample(sink, share / max(shares))))
        return parts

    def loader(self, dataset: BatchedDataset, shuffle: bool = True) -> DataLoader:
        return window_loader(dataset, shuffle=shuffle and len(dataset) > 0, **self.batching)

    def _sample(self, sink: Any, share: float) -> np.ndarray | None:
        if window_step(sink) is None or self.train_windows is None:
            return None
        count = min(math.ceil(self.train_windows * share), len(sink))
        return np.sort(np.random.default_rng(self.seed).choice(len(sink), count, replace=False))

    @abstractmethod
    def _train(self, data: TrainingData, log: Log) -> torch.nn.Module: ...

    @abstractmethod
    def _fit_detector(self, data: TrainingData, network: torch.nn.Module | None) -> AnomalyDetector: ...

    @abstractmethod
    def _own_test_steps(self) -> Pipeline: ...

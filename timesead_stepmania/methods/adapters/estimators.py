"""PyOD's detectors and scikit-learn's outlier estimators, on flattened windows."""

from typing import Any

import numpy as np
import torch
from timesead.models.common import AnomalyDetector

from ...dataset.windows import flat_windows, whole_series
from ..direct import DirectRecipe, kind_of, windows_of
from ..recipe import Sections, TrainingData


class WindowDetector(AnomalyDetector):
    """Each score is for the last frame of its window."""

    def fit(self, dataset: Any, **kwargs: Any) -> None:
        """Its model is fitted already."""

    def compute_offline_anomaly_score(self, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        raise NotImplementedError

    def format_online_targets(self, targets: tuple[torch.Tensor, ...]) -> torch.Tensor:
        return targets[0][:, -1]


class EstimatorDetector(WindowDetector):
    def __init__(self, estimator: Any) -> None:
        super().__init__()
        self.estimator = estimator

    def get_labels_and_scores(self, dataset: Any, **kwargs: Any) -> Any:
        if (series := whole_series(dataset)) is None:
            pairs = [(targets[0][:, -1], self.compute_online_anomaly_score(inputs)) for inputs, targets in dataset]
            return [np.concatenate(part) for part in zip(*pairs, strict=True)]
        (frames,), labels, window = series
        rows = flat_windows(frames, window)
        batches = np.split(rows, range(dataset.batch_size, len(rows), dataset.batch_size))
        return labels[window - 1 :], np.concatenate([self._scores(batch) for batch in batches])

    def compute_online_anomaly_score(self, inputs: tuple[torch.Tensor, ...]) -> Any:
        return self._scores(inputs[0].flatten(1).numpy())

    def _scores(self, rows: np.ndarray) -> Any:
        from sklearn.base import OutlierMixin  # takes a second to import, and every run loads this module

        # scikit-learn scores how normal a row is, and PyOD how anomalous.
        last = self.estimator.steps[-1][1] if hasattr(self.estimator, "steps") else self.estimator
        if hasattr(last, "score_samples"):
            return np.negative(self.estimator.score_samples(rows))
        scores = self.estimator.decision_function(rows)
        return np.negative(scores) if isinstance(last, OutlierMixin) else scores


class EstimatorRecipe(DirectRecipe):
    supplied = ("n_features",)
    batch_size = 16_384  # a whole song as a rule, since some estimators start afresh for each call

    @staticmethod
    def accepts(target: Any) -> bool:
        kind = kind_of(target)
        return hasattr(kind, "fit") and (hasattr(kind, "decision_function") or hasattr(kind, "score_samples"))

    def _own_defaults(self) -> Sections:
        self.uses_device = False
        # Without this, LocalOutlierFactor scores only what it was fitted on.
        return windows_of(10) | ({self.section: {"novelty": True}} if "novelty" in self._parameters()[0] else {})

    def _parameters(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return without_own_seed(self.target, *super()._parameters())

    def _later_windows(self) -> int:
        return 0

    def _fit_detector(self, data: TrainingData, network: torch.nn.Module | None) -> AnomalyDetector:
        rows = torch.cat([windows.flatten(1) for (windows,), _ in self.loader(self.parts(data)[1])]).numpy()
        estimator = self._build(n_features=rows.shape[1], random_state=self.seed)
        estimator.fit(rows)
        return EstimatorDetector(estimator)


def without_own_seed(target: Any, known: dict[str, Any], defaults: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A class's default `random_state` would make the run's seed count for nothing."""
    return known, {n: v for n, v in defaults.items() if n != "random_state" or not isinstance(target, type)}

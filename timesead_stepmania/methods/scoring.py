"""One score for every frame of one series, whatever the detector's window or the training stride."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from timesead.data.transforms import CacheTransform, DatasetSource, LimitTransform, Transform
from timesead.data.transforms.general_transforms import _BaseInputTransform
from timesead.models.common import AnomalyDetector
from timesead.utils.rng_utils import set_seed

from ..dataset.pipelines import Pipeline, build_pipeline, transform_class, window_step
from ..dataset.stepmania import Item
from ..dataset.windows import BatchedDataset, series_lengths, window_loader
from ..errors import StepManiaError
from ..nested import merged
from .thinning import from_nearest, needed_windows

_TRAINING_ONLY_ARGUMENTS = ("step_size", "replace_labels", "reverse")
_TRAINING_ONLY_TRANSFORMS = (_BaseInputTransform, CacheTransform, LimitTransform)
_FEWEST_WINDOWS = 8  # detectors that combine neighbouring windows need a few


def scoring_steps(training: Pipeline, default_names: Collection[str], own: Pipeline) -> Pipeline:
    """The method's `own` test steps with the training windows' size, but never their stride, nor augmentations."""
    # The methods that judge single frames, or their first differences, train without windows.
    steps = {n: merged(step, {"args": {"window_size": 2}}) for n, step in own.items() if n not in default_names}
    for name, step in training.items():
        is_added = name not in default_names
        if name in own or (is_added and not issubclass(transform_class(step["class"]), _TRAINING_ONLY_TRANSFORMS)):
            args = {key: value for key, value in step.get("args", {}).items() if key not in _TRAINING_ONLY_ARGUMENTS}
            steps[name] = {"class": step["class"], "args": args}
    return steps


@dataclass(frozen=True)
class Scoring:
    """All that it takes, beside the fitted detector, to score a series."""

    method_name: str
    pipeline: Pipeline
    batch_dim: int
    batch_size: int
    seed: int
    batches_may_grow: bool = False
    every: int = 1
    # How many later windows a window's score draws on. Unknown for a detector with a loop of its own, which gets all.
    later_windows: int | None = None

    def score(self, detector: AnomalyDetector, frames: torch.Tensor) -> np.ndarray:
        """Frames that no window ends on, such as the first few, take the nearest score.

        The detector is given frame numbers in place of labels. They come back beside the scores and so tell which
        frame each belongs to, and no detector can see the truth.
        """
        padding = 0
        while _too_short(windows := build_pipeline(self.pipeline, DatasetSource(_Numbered(frames, padding)))):
            padding = 2 * padding + 16
        batch_size = self.batch_size * (batch_factor(detector) if self.batches_may_grow else 1)
        while True:
            # Seeded by content, so that sampled scores do not depend on which songs came before.
            set_seed(zlib.crc32(frames[::64].contiguous().numpy().data, self.seed))
            try:
                scored, values = self._score_windows(detector, windows, batch_size)
                break
            except torch.OutOfMemoryError:
                if (batch_size := batch_size // 2) < self.batch_size:
                    raise
        if (np.diff(scored) <= 0).any():
            raise StepManiaError(f"{self.method_name} must return one score for each window, and its target, in order.")
        return from_nearest(scored, values, len(frames), self.every)

    def _score_windows(
        self, detector: AnomalyDetector, windows: Transform, batch_size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the frames that were scored, and their scores."""
        has_own_loop = type(detector).get_labels_and_scores is not AnomalyDetector.get_labels_and_scores
        later = self.later_windows if has_own_loop else 0
        can_skip = later is not None and _has_a_window_for_each_frame(windows)
        needed = needed_windows(len(windows), self.every, later or 0) if can_skip else None
        dataset = BatchedDataset(windows, needed, detector.dummy.device)
        loader = window_loader(dataset, batch_dim=self.batch_dim if self.pipeline else 0, batch_size=batch_size)
        if not has_own_loop:
            scored, values = zip(*(self._score_batch(detector, *batch) for batch in loader), strict=True)
            return np.concatenate(scored), np.concatenate(values)
        numbers, scores = detector.get_labels_and_scores(loader)
        numbers = torch.as_tensor(numbers).cpu().flatten().numpy()
        return numbers, as_scores(scores, len(numbers), self.method_name, "window")

    def _score_batch(self, detector: AnomalyDetector, inputs: Any, targets: Any) -> tuple[np.ndarray, np.ndarray]:
        """As TimeSeAD's own loop does, which takes tensors only."""
        scores = detector.compute_online_anomaly_score(tuple(part.to(detector.dummy.device) for part in inputs))
        numbers = torch.as_tensor(detector.format_online_targets(targets)).flatten().numpy()
        return numbers, as_scores(scores, len(numbers), self.method_name, "window")


def batch_factor(detector: AnomalyDetector) -> int:
    """Batches are sized for a CPU's caches, and would leave a CUDA card idle."""
    return 32 if detector.dummy.device.type == "cuda" else 1


def as_scores(returned: Any, count: int, method_name: str, unit: str) -> np.ndarray:
    if isinstance(returned, torch.Tensor):
        returned = returned.detach().cpu().to(torch.promote_types(returned.dtype, torch.float32))
    is_ragged = isinstance(returned, tuple | list) and len({np.shape(part) for part in returned}) > 1
    values = np.asarray(None if is_ragged else returned)
    if values.dtype.kind not in "biuf" or values.shape not in ((count,), (count, 1)):
        got = f"{values.dtype} of shape {values.shape}" if values.ndim else f"a {type(returned).__name__}"
        raise StepManiaError(
            f"{method_name} must give one number for each {unit}, as an array or tensor of shape ({count},); not {got}."
        )
    if not np.isfinite(values).all():
        raise StepManiaError(f"{method_name} gave scores that are NaN or infinite.")
    return values.ravel().astype(values.dtype if values.dtype == np.float32 else np.float64)


def _has_a_window_for_each_frame(sink: Transform) -> bool:
    """But for the first few, and not for every other frame, as after a step that subsamples."""
    step, source = window_step(sink), sink
    while source.parent is not None:
        source = source.parent
    if step is None or step.step_size != 1 or len(step) != len(sink):
        return False
    return series_lengths(source)[0] - series_lengths(step.parent)[0] <= 1  # a target of the next frame costs one


def _too_short(sink: Transform) -> bool:
    step = window_step(sink)
    return step is not None and len(step) < (_FEWEST_WINDOWS if step.step_size == 1 else 1)


class _Numbered:
    """One series labelled by frame number, after `padding` repeats of its first frame."""

    ndim, window_size = 2, None

    def __init__(self, frames: torch.Tensor, padding: int) -> None:
        self._frames = torch.cat([frames[:1].expand(padding, -1), frames]) if padding else frames
        self._numbers = torch.arange(-padding, len(frames))
        self.seq_len, self.num_features = self._frames.shape

    def __len__(self) -> int:
        return 1

    def __getitem__(self, _: Any) -> Item:
        return (self._frames,), (self._numbers,)

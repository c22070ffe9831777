"""One score for every frame of one series, whatever the detector's window or the training stride."""

import zlib
from typing import Any

import numpy as np
import torch
from timesead.data.transforms import CacheTransform, DatasetSource, LimitTransform, Transform
from timesead.data.transforms.general_transforms import _BaseInputTransform
from timesead.models.common import AnomalyDetector
from timesead.utils.rng_utils import set_seed

from ..dataset.pipelines import Pipeline, build_pipeline, transform_class, window_step
from ..dataset.stepmania import Item
from ..dataset.windows import window_loader
from ..errors import StepManiaError
from ..nested import merged
from .recipe import Recipe, quietly

_TRAINING_ONLY_ARGUMENTS = ("step_size", "replace_labels", "reverse")
_TRAINING_ONLY_TRANSFORMS = (_BaseInputTransform, CacheTransform, LimitTransform)
_FEWEST_WINDOWS = 8  # detectors that combine neighbouring windows need a few


def scoring_pipeline(recipe: Recipe) -> Pipeline:
    """The method's test pipeline, with the training windows' size but never their stride, nor augmentations."""
    if recipe.takes_whole_songs:
        return {}
    stock_training, stock_test = recipe.stock_pipelines
    training = recipe.config["pipeline"]
    pipeline = {}
    for name, step in stock_test.items():
        if name not in stock_training:  # the methods that judge single frames, or their first differences
            pipeline[name] = merged(step, {"args": {"window_size": 2}})
    for name, step in training.items():
        added = name not in recipe.defaults["pipeline"]
        if name in stock_test or (added and not issubclass(transform_class(step["class"]), _TRAINING_ONLY_TRANSFORMS)):
            args = {key: value for key, value in step.get("args", {}).items() if key not in _TRAINING_ONLY_ARGUMENTS}
            pipeline[name] = {"class": step["class"], "args": args}
    return pipeline


def score_series(recipe: Recipe, detector: AnomalyDetector, frames: torch.Tensor, *, seed: int) -> np.ndarray:
    """Frames that no window ends on, such as the first few, take the nearest score.

    The detector is given frame numbers in place of labels. They come back beside the scores and so tell which
    frame each belongs to, and no detector can see the truth.
    """
    pipeline = scoring_pipeline(recipe)
    padding = 0
    while _too_short(windows := build_pipeline(pipeline, DatasetSource(_Numbered(frames, padding)))):
        padding = 2 * padding + 16
    training = recipe.config["training"]
    batch_size = recipe.method.score_batch_size or training["batch_size"]
    loader = window_loader(windows, batch_dim=training["batch_dim"] if pipeline else 0, batch_size=batch_size)
    # Seeded by content, so that sampled scores do not depend on which songs came before.
    set_seed(zlib.crc32(frames[::64].contiguous().numpy().data, seed))
    with quietly():
        numbers, scores = detector.get_labels_and_scores(loader)
    values = scores.detach().cpu().flatten().to(torch.promote_types(scores.dtype, torch.float32)).numpy()
    if not np.isfinite(values).all():
        raise StepManiaError(f"{recipe.method.name} gave scores that are NaN or infinite; its training failed.")
    scored = numbers.cpu().flatten().numpy()
    if (np.diff(scored) <= 0).any():
        raise StepManiaError(f"{recipe.method.name} must return one score for each window, with its target, in order.")
    nearest: np.ndarray = values[np.searchsorted((scored[1:] + scored[:-1]) / 2, np.arange(len(frames)))]
    return nearest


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

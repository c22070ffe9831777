"""Metrics on synthetic scores: continuous, with a third of the frames anomalous in ranges of 50."""

import importlib.util
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import precision_recall_curve
from timesead.evaluation import Evaluator

from timesead_stepmania import metrics
from timesead_stepmania.metrics.vus import WINDOW_FRAMES

from .timing import Row, best_of


def sample(frames: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    return np.repeat(random.random(frames // 50) < 1 / 3, 50).astype(np.int64), random.random(frames)


def compare(_: Path) -> Iterator[Row]:
    for name in ("best_ts_f1_score", "ts_auprc"):
        tensors = tuple(map(torch.from_numpy, sample(10_000)))
        ours, theirs = (partial(getattr(owner, name), *tensors) for owner in (metrics, Evaluator()))
        yield Row(f"`{name}`, 10,000 frames", best_of(20, ours), "TimeSeAD's", best_of(1, theirs), 5000)
        for millions in (1, 10):
            arrays = sample(millions * 10**6)
            ours, theirs = partial(getattr(metrics, name), *arrays), partial(precision_recall_curve, *arrays)
            yield Row(
                f"`{name}`, {millions}M frames",
                best_of(3, ours),
                "scikit-learn's point-wise curve",
                best_of(3, theirs),
                0.5,
            )


def compare_vus(_: Path) -> Iterator[Row]:
    """Needs TSB_AD to name a checkout of TSB-AD."""
    arrays = sample(20_000)
    seconds = best_of(5, partial(metrics.vus_pr, *arrays))
    if "TSB_AD" not in os.environ:
        yield Row("`vus_pr`, 20,000 frames (set TSB_AD to compare)", seconds)
        return
    path = Path(os.environ["TSB_AD"], "TSB_AD", "evaluation", "basic_metrics.py")
    spec = importlib.util.spec_from_file_location("basic_metrics", path)
    assert spec is not None
    assert spec.loader is not None
    spec.loader.exec_module(theirs := importlib.util.module_from_spec(spec))
    values = []
    their_seconds = best_of(1, lambda: values.append(theirs.generate_curve(*arrays, WINDOW_FRAMES)[-1]))
    np.testing.assert_allclose(metrics.vus_pr(*arrays)[0], values[0])
    yield Row("`vus_pr`, 20,000 frames", seconds, "TSB-AD's", their_seconds, 10)

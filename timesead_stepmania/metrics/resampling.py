"""Uncertainty from resampling songs, since the frames of one song are far from independent."""

import math
from collections.abc import Sequence

import numpy as np

from .curves import CurveKind, fbeta, totals
from .inputs import pool

# No p-value is below 1 / resamples, so past 100 methods none could survive the correction. More methods get more.
RESAMPLES, FOR_SO_MANY_METHODS = 2000, 60
THRESHOLDS = 1000


def draw_songs(groups: Sequence[str], labels: Sequence[np.ndarray], methods: int = 1) -> np.ndarray:
    """(resamples, songs) counts. Copies of a song are drawn together; draws that lack a class are left out."""
    names, group = np.unique(groups, return_inverse=True)
    chances = np.full(len(names), 1 / len(names))
    resamples = RESAMPLES * math.ceil(methods / FOR_SO_MANY_METHODS)
    counts = np.random.default_rng(0).multinomial(len(names), chances, resamples)[:, group].astype(float)
    defined = (counts @ [song.any() for song in labels] > 0) & (counts @ [not song.all() for song in labels] > 0)
    return counts[defined]


def resample(
    labels: Sequence[np.ndarray], scores: Sequence[np.ndarray], counts: np.ndarray, *, with_ranges: bool = True
) -> dict[str, np.ndarray]:
    """Metrics for each row of `counts`, on a grid of score quantiles so that a resample is a matrix product."""
    ranked = np.sort(np.concatenate(scores))
    grid = np.unique(ranked[np.linspace(0, len(ranked) - 1, THRESHOLDS).astype(int)])[::-1]

    def curves(kind: CurveKind) -> tuple[np.ndarray, np.ndarray]:
        sums = np.zeros((3, len(labels), len(grid)))
        labelled = np.zeros(len(labels))
        for index, song in enumerate(zip(labels, scores, strict=True)):
            thresholds, *columns, labelled[index] = totals(pool(*song, need_both_classes=False), kind)
            reached = np.searchsorted(-np.asarray(thresholds), -grid, side="right")
            sums[:, index] = np.pad(np.array(columns), ((0, 0), (1, 0)))[:, reached]
        precision_sum, predicted, recall_sum = counts @ sums
        return precision_sum / np.maximum(predicted, 1), recall_sum / (counts @ labelled)[:, None]

    precision, recall = curves("point")
    draws = {"average_precision": np.sum(np.diff(recall, prepend=0.0) * precision, axis=1)}
    return draws | ({"adjusted_f1": fbeta(*curves("adjusted"), 1).max(axis=1)} if with_ranges else {})


def interval(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)


def p_value_above(method: np.ndarray, rivals: Sequence[np.ndarray]) -> float:
    """One-sided paired bootstrap p-value that `method` beats every rival: the largest of their p-values."""
    return max(float((1 + np.sum(method <= rival + 1e-12)) / (1 + len(method))) for rival in rivals)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for testing several methods at once."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return [float(p) for p in np.minimum(corrected, 1)]

"""Precision-recall curves, for a run's PNG artifact, for Omniboard and for the report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from ..metrics.curves import CurveKind, curve
from ..metrics.inputs import pool
from .scores import Scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CURVES: dict[CurveKind, str] = {"point": "point-wise", "adjusted": "adjusted range"}


def curve_points(labels: Sequence[np.ndarray], scores: Sequence[np.ndarray], kind: CurveKind) -> np.ndarray:
    """Recall and precision at no more than 200 thresholds, from a recall of 0."""
    points = curve(pool(labels, scores), kind)
    shown = np.unique(np.searchsorted(points.recall, np.linspace(0.005, 1, 200)).clip(max=len(points.recall) - 1))
    recall, precision = points.recall[shown], points.precision[shown]
    return np.array([np.append(0, recall), np.append(precision[0], precision)])


def draw_curve(
    axes: "Axes", labels: Sequence[np.ndarray], scores: Sequence[np.ndarray], kind: CurveKind, **style: Any
) -> None:
    axes.plot(*curve_points(labels, scores, kind), drawstyle="steps-pre", **style)
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="recall", ylabel="precision")


def write_curves(file: BinaryIO, scores: Scores, title: str) -> None:
    from matplotlib.figure import Figure  # takes half a second

    figure = Figure(figsize=(5.5, 4.2), dpi=100)
    axes = figure.subplots()
    for kind, name in CURVES.items():
        draw_curve(axes, scores.labels, scores.scores, kind, label=name)
    axes.axhline(np.concatenate(scores.labels).mean(), color="grey", linestyle=":", label="share of anomalous frames")
    axes.set_title(title, parse_math=False, fontsize=10)
    axes.legend(loc="upper right")
    figure.savefig(file, format="png")

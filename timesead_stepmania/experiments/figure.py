"""Precision-recall curves, for a run's PNG artifact and for the report."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..metrics.curves import CurveKind, curve
from ..metrics.inputs import pool
from .scores import Scores

CURVES: dict[CurveKind, str] = {"point": "point-wise", "adjusted": "adjusted range"}


def draw_curve(
    axes: Axes, labels: Sequence[np.ndarray], scores: Sequence[np.ndarray], kind: CurveKind, **style: Any
) -> None:
    points = curve(pool(labels, scores), kind)
    shown = np.unique(np.searchsorted(points.recall, np.linspace(0.005, 1, 200)).clip(max=len(points.recall) - 1))
    recall, precision = points.recall[shown], points.precision[shown]
    axes.plot(np.append(0, recall), np.append(precision[0], precision), drawstyle="steps-pre", **style)
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="recall", ylabel="precision")


def write_curves(file: BinaryIO, scores: Scores, title: str) -> None:
    figure = Figure(figsize=(5.5, 4.2), dpi=100)
    axes = figure.subplots()
    for kind, name in CURVES.items():
        draw_curve(axes, scores.labels, scores.scores, kind, label=name)
    axes.axhline(np.concatenate(scores.labels).mean(), color="grey", linestyle=":", label="share of anomalous frames")
    axes.set_title(title, parse_math=False)
    axes.legend(loc="upper right")
    figure.savefig(file, format="png")

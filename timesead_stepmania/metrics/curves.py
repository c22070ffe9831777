"""Precision-recall curves, and the numbers read off them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import StepManiaError, require_known
from .inputs import Pooled, Result
from .sweep import Kind, Totals, point_totals, range_totals

CurveKind = Kind | Literal["point"]


@dataclass(frozen=True)
class Curve:
    thresholds: np.ndarray  # falling
    precision: np.ndarray
    recall: np.ndarray

    def best_fbeta(self, beta: float) -> Result:
        """Of equally good thresholds, the lowest."""
        if not 0 < beta < np.inf:
            raise StepManiaError(f"beta must be a positive number, not {beta}.")
        scores = fbeta(self.precision, self.recall, beta)
        best = len(scores) - 1 - int(np.argmax(scores[::-1]))
        return float(scores[best]), {
            "threshold": float(self.thresholds[best]),
            "precision": float(self.precision[best]),
            "recall": float(self.recall[best]),
        }

    def area(self, integration: str) -> float:
        """As in TimeSeAD, the curve starts at recall 0 and precision 1, so trapezoids reward tied scores."""
        require_known("integration", integration, ("riemann", "trapezoid"))
        heights = self.precision
        if integration == "trapezoid":
            heights = (heights + np.append(1.0, heights[:-1])) / 2
        return float(np.sum(np.diff(self.recall, prepend=0.0) * heights))


def fbeta(precision: np.ndarray, recall: np.ndarray, beta: float) -> np.ndarray:
    scores: np.ndarray = (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, 1e-300)
    return scores


def totals(pooled: Pooled, kind: CurveKind) -> Totals:
    return point_totals(pooled) if kind == "point" else range_totals(pooled, kind)


def curve(pooled: Pooled, kind: CurveKind) -> Curve:
    sums = totals(pooled, kind)
    return Curve(sums.thresholds, sums.precision_sum / sums.predicted, sums.recall_sum / sums.labelled)

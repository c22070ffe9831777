"""Every metric of TimeSeAD's `Evaluator`, under its own name and with its arguments."""

import numpy as np

from ..errors import StepManiaError
from .curves import curve
from .inputs import Result, Series, pool
from .sweep import point_totals


def auc(labels: Series, scores: Series) -> Result:
    """Area under the point-wise ROC curve."""
    sums = point_totals(pool(labels, scores))
    hits = np.append(0, sums.recall_sum)
    false_alarms = np.append(0, sums.predicted) - hits
    return float(np.trapezoid(hits / hits[-1], false_alarms / false_alarms[-1])), {}


def f1_score(labels: Series, scores: Series, pos_label: int = 1) -> Result:
    """Point-wise F1 of predictions that are already 0 or 1."""
    pooled = pool(labels, scores)
    if not np.isin(pooled.scores, (0, 1)).all() or pos_label not in (0, 1):
        raise StepManiaError("f1_score takes predictions and a pos_label of 0 or 1. For scores, use best_f1_score.")
    true, predicted = pooled.labels == pos_label, pooled.scores == pos_label
    return float(2 * np.sum(true & predicted) / (true.sum() + predicted.sum())), {}


def best_fbeta_score(labels: Series, scores: Series, beta: float) -> Result:
    """Point-wise F-beta at the best threshold; `info` has that threshold, its precision and its recall."""
    return curve(pool(labels, scores), "point").best_fbeta(beta)


def best_f1_score(labels: Series, scores: Series) -> Result:
    return best_fbeta_score(labels, scores, 1)


def auprc(labels: Series, scores: Series, integration: str = "trapezoid") -> Result:
    """Area under the point-wise precision-recall curve."""
    return curve(pool(labels, scores), "point").area(integration), {}


def average_precision(labels: Series, scores: Series) -> Result:
    return auprc(labels, scores, "riemann")


def ts_auprc(labels: Series, scores: Series, integration: str = "trapezoid", weighted_precision: bool = True) -> Result:
    """Area under the adjusted range precision-recall curve (Wagner et al., 2023)."""
    return curve(pool(labels, scores), "adjusted" if weighted_precision else "unweighted").area(integration), {}


def ts_average_precision(labels: Series, scores: Series, weighted_precision: bool = True) -> Result:
    return ts_auprc(labels, scores, "riemann", weighted_precision)


def ts_auprc_unweighted(labels: Series, scores: Series) -> Result:
    return ts_auprc(labels, scores, weighted_precision=False)


def best_ts_fbeta_score(labels: Series, scores: Series, beta: float) -> Result:
    """Adjusted range F-beta at the best threshold. Precision counts every predicted range."""
    return curve(pool(labels, scores), "adjusted").best_fbeta(beta)


def best_ts_fbeta_score_classic(labels: Series, scores: Series, beta: float) -> Result:
    """Classic range F-beta (Tatbul et al., 2018) at the best threshold."""
    return curve(pool(labels, scores), "classic").best_fbeta(beta)


def best_ts_f1_score(labels: Series, scores: Series) -> Result:
    return best_ts_fbeta_score(labels, scores, 1)


def best_ts_f1_score_classic(labels: Series, scores: Series) -> Result:
    return best_ts_fbeta_score_classic(labels, scores, 1)

"""Metrics that take the songs or clips one by one."""

from collections.abc import Sequence

import numpy as np

from ..errors import StepManiaError
from .docstrings import documented
from .evaluator import auc
from .inputs import Result, Series, pool

MAX_FALSE_POSITIVE_RATE = 0.1


def song_scores(labels: Series, scores: Series) -> tuple[np.ndarray, np.ndarray]:
    """Whether each song has an anomalous frame, and the mean of its frames' scores, as in DCASE task 2."""
    pooled = pool(labels, scores, need_both_classes=False)
    means = np.add.reduceat(pooled.scores.astype(np.float64), pooled.starts) / pooled.lengths
    return np.logical_or.reduceat(pooled.labels, pooled.starts), means


@documented
def partial_auc(labels: Series, scores: Series) -> Result:
    """ROC area up to a false-positive rate of 0.1, standardised as DCASE does so that chance is 0.5.

    Parameters
    ----------
    {inputs}

    Returns
    -------
    {score}

    Examples
    --------
    >>> round(partial_auc([0, 1, 1, 0, 1], [0.1, 0.9, 0.3, 0.5, 0.7])[0], 3)
    0.825
    """
    from sklearn.metrics import roc_auc_score  # takes a second to import

    pooled = pool(labels, scores)
    return float(roc_auc_score(pooled.labels, pooled.scores, max_fpr=MAX_FALSE_POSITIVE_RATE)), {}


@documented
def song_auc(labels: Series, scores: Series) -> Result:
    """ROC AUC of each song's mean score, for telling the songs with an anomaly from those without.

    Parameters
    ----------
    {inputs}

    Returns
    -------
    {score}

    Examples
    --------
    >>> round(song_auc([[0, 0], [0, 1], [0, 0], [1, 1]], [[1, 3], [0, 6], [4, 4], [5, 5]])[0], 3)
    0.75
    """
    return auc(*song_scores(labels, scores))


@documented
def song_partial_auc(labels: Series, scores: Series) -> Result:
    """`partial_auc` of each song's mean score.

    Parameters
    ----------
    {inputs}

    Returns
    -------
    {score}

    Examples
    --------
    >>> round(song_partial_auc([[0, 0], [0, 1], [0, 0], [1, 1]], [[1, 3], [0, 6], [4, 4], [5, 5]])[0], 3)
    0.737
    """
    return partial_auc(*song_scores(labels, scores))


def auc_of_frames(frames: np.ndarray, sorted_normal: np.ndarray) -> float:
    """How often one of these scores is above a normal one; a tie counts half. NaN if there are none of either."""
    frames = np.sort(frames)  # which makes the search several times quicker
    below = sum(np.searchsorted(sorted_normal, frames, side).sum() for side in ("left", "right"))
    pairs = len(frames) * len(sorted_normal)
    return float(below / 2 / pairs) if pairs else np.nan


def auc_of_each(labels: Sequence[np.ndarray], scores: Sequence[np.ndarray]) -> np.ndarray:
    """NaN for a song whose frames are all normal or all anomalous."""
    return np.array([auc_of_frames(s[y == 1], np.sort(s[y == 0])) for y, s in zip(labels, scores, strict=True)])


@documented
def within_song_auc(labels: Series, scores: Series) -> Result:
    """The mean of the songs' own ROC AUCs. Frames of different songs are never compared, so their scales may differ.

    Songs whose frames are all normal or all anomalous are left out.

    Parameters
    ----------
    {inputs}

    Returns
    -------
    {score}

    Examples
    --------
    >>> within_song_auc([[0, 1, 0], [0, 0], [1, 0, 0]], [[1, 3, 2], [9, 9], [6, 5, 7]])[0]
    0.75
    """
    pooled = pool(labels, scores)
    each = auc_of_each(*(np.split(values, pooled.starts[1:]) for values in (pooled.labels, pooled.scores)))
    if np.isnan(each).all():
        raise StepManiaError("No song has both normal and anomalous frames, so there is no AUC within a song.")
    return float(np.nanmean(each)), {}

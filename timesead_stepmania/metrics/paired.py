"""Methods against each other, song by song."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata, t, wilcoxon

from .resampling import holm


class Pair(NamedTuple):
    first: int
    second: int
    difference: float  # the mean of the first's figures less the second's
    wins: int  # songs on which the first is ahead
    losses: int
    p_value: float
    p_value_alone: float  # without the correction for the other pairs


class Gap(NamedTuple):
    """Between two methods, in a figure that pools the songs."""

    difference: float
    low: float  # the ends of its 95% interval
    high: float
    p_value: float
    p_value_alone: float


def by_group(figures: np.ndarray, groups: Sequence[str]) -> np.ndarray:
    """(methods, songs) to (methods, different songs). Copies count once, and a song with a NaN not at all."""
    defined = ~np.isnan(figures).any(axis=0)
    names, group = np.unique(np.array(groups)[defined], return_inverse=True)
    sums = np.zeros((len(names), len(figures)))
    np.add.at(sums, group, figures[:, defined].T)
    means: np.ndarray = sums.T / np.bincount(group, minlength=len(names))
    return means


def mean_ranks(figures: np.ndarray) -> np.ndarray:
    """For each method; 1 is best, and ties share their places."""
    ranks: np.ndarray = rankdata(-figures, axis=0).mean(axis=1)
    return ranks


def compare_pairs(figures: np.ndarray) -> list[Pair]:
    """Wilcoxon's two-sided signed-rank test for every pair of rows, with Holm's correction over all the pairs."""
    indices = list(combinations(range(len(figures)), 2))
    gaps = [figures[first] - figures[second] for first, second in indices]
    alone = [float(wilcoxon(gap).pvalue) if gap.any() else 1.0 for gap in gaps]
    return [
        Pair(*pair, float(gap.mean()), int(np.sum(gap > 0)), int(np.sum(gap < 0)), *p_values)
        for pair, gap, *p_values in zip(indices, gaps, holm(alone), alone, strict=True)
    ]


def compare_resampled(
    values: Mapping[str, float], draws: Mapping[str, np.ndarray], songs: int
) -> dict[tuple[str, str], Gap]:
    """A two-sided t-test for every pair, with Holm's correction. `draws` has each figure on the same resamples.

    The resamples give only the standard error: a count of them could give no p small enough to survive many pairs.
    """
    pairs = list(combinations(values, 2))
    gaps = np.array([values[first] - values[second] for first, second in pairs])
    errors = np.array([np.std(draws[first] - draws[second]) for first, second in pairs]) * np.sqrt(songs / (songs - 1))
    alone = (2 * t.sf(np.abs(gaps) / np.maximum(errors, 1e-9), songs - 1)).tolist()
    reach = t.ppf(0.975, songs - 1) * errors
    columns = zip(gaps.tolist(), (gaps - reach).tolist(), (gaps + reach).tolist(), holm(alone), alone, strict=True)
    return {pair: Gap(*row) for pair, row in zip(pairs, columns, strict=True)}

"""Range precision and recall at every threshold, from one pass over the frames in order of falling score.

Flagging one more frame joins it to the predicted ranges on either side, and changes the cover of at most one
labelled range, so each step updates the totals in constant time.
"""

from typing import Literal, NamedTuple

import numpy as np

from ..compiled import compiled
from .inputs import Pooled

Kind = Literal["adjusted", "unweighted", "classic"]


class Totals(NamedTuple):
    """Per threshold: precision is `precision_sum / predicted`, and recall is `recall_sum / labelled`.

    All of them add up over songs.
    """

    thresholds: np.ndarray  # falling
    precision_sum: np.ndarray
    predicted: np.ndarray
    recall_sum: np.ndarray
    labelled: int


def _ranking(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Frames by falling score, the distinct scores, and the last rank that each of those holds."""
    order = np.argsort(scores)[::-1]
    ranked = scores[order]
    last = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    return order, ranked[last], last


def point_totals(pooled: Pooled) -> Totals:
    order, thresholds, last = _ranking(pooled.scores)
    hits = np.cumsum(pooled.labels[order])[last]
    return Totals(thresholds, hits, last + 1, hits, int(hits[-1]))


def range_totals(pooled: Pooled, kind: Kind) -> Totals:
    """Tatbul's `classic` measures, or Wagner's, whose precision weighs ranges by length unless `unweighted`."""
    order, thresholds, last = _ranking(pooled.scores)
    starts, ends = pooled.anomalies()
    frames = len(pooled.labels)
    # One row a frame, so that a step touches one or two cache lines: the other end of its predicted range,
    # labelled frames so far, labelled ranges begun so far, and flags (1: labelled, 2: first of a song).
    cells = np.zeros((frames + 2, 4), np.int32)
    np.cumsum(pooled.labels, out=cells[1:-1, 1])
    cells[starts + 1, 2] = 1
    np.cumsum(cells[:, 2], out=cells[:, 2])
    cells[1:-1, 3] = pooled.labels
    cells[pooled.starts + 1, 3] += 2
    # Totals are kept as integers, so that they neither drift nor depend on the order of ties or songs.
    unit = 2.0 ** (62 - frames.bit_length())
    sums = np.empty((3, frames))
    _sweep(np.ascontiguousarray(order), cells, ends - starts, kind == "classic", kind == "adjusted", unit, sums)
    precision_sum, predicted, recall_sum = sums if len(last) == frames else sums[:, last]
    return Totals(thresholds, precision_sum, predicted, recall_sum, len(starts))


@compiled
def _sweep(
    order: np.ndarray,
    cells: np.ndarray,
    lengths: np.ndarray,
    classic: bool,
    weighted: bool,
    unit: float,
    sums: np.ndarray,
) -> None:
    def credit(overlap: int, pieces: int, length: int, by_length: bool) -> int:
        if overlap == 0:
            return 0
        share = 1.0
        if pieces > 1:
            share = 1 / pieces if classic else (1 - 1 / length) ** float(pieces - 1)
        return int(unit * share * (overlap if by_length else overlap / length))

    def precision_credit(first: int, last: int) -> int:
        labelled = cells[first, 3] & 1
        overlap = cells[last, 1] - cells[first, 1] + labelled
        return credit(overlap, cells[last, 2] - cells[first, 2] + labelled, last - first + 1, weighted)

    covered = np.zeros(len(lengths), np.int64)
    pieces = np.zeros(len(lengths), np.int64)
    recall_credits = np.zeros(len(lengths), np.int64)
    precision_sum = recall_sum = ranges = 0
    for step in range(len(order)):
        if step % 256 == 0:
            # Loading the next rows in one tight loop overlaps their cache misses. Row 0 is padding.
            for ahead in order[step : step + 256]:
                cells[0, 1] |= cells[ahead, 3] | cells[ahead + 2, 3]
        frame = order[step] + 1
        first = last = frame
        ranges += 1
        if cells[frame - 1, 0] and not cells[frame, 3] & 2:
            first = cells[frame - 1, 0]
            precision_sum -= precision_credit(first, frame - 1)
            ranges -= 1
        if cells[frame + 1, 0] and not cells[frame + 1, 3] & 2:
            last = cells[frame + 1, 0]
            precision_sum -= precision_credit(frame + 1, last)
            ranges -= 1
        cells[first, 0], cells[last, 0] = last, first
        precision_sum += precision_credit(first, last)

        if cells[frame, 3] & 1:
            anomaly = cells[frame, 2] - 1
            covered[anomaly] += 1
            pieces[anomaly] += 1
            if first < frame and cells[frame - 1, 3] & 1:
                pieces[anomaly] -= 1
            if last > frame and cells[frame + 1, 3] & 1:
                pieces[anomaly] -= 1
            recall_sum -= recall_credits[anomaly]
            recall_credits[anomaly] = credit(covered[anomaly], pieces[anomaly], lengths[anomaly], False)
            recall_sum += recall_credits[anomaly]

        sums[0, step] = precision_sum / unit
        sums[1, step] = step + 1 if weighted else ranges
        sums[2, step] = recall_sum / unit

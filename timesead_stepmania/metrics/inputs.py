"""Check labels and scores, and pool the songs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import StepManiaError

Series = Any  # an array, a tensor or a list of numbers; or a list of those, one for each song
Result = tuple[float, dict[str, float]]


@dataclass(frozen=True)
class Pooled:
    labels: np.ndarray  # bool
    scores: np.ndarray
    lengths: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def anomalies(self) -> tuple[np.ndarray, np.ndarray]:
        """The first frame of each labelled range, and the frame after its last."""
        continues = np.zeros(len(self.labels) + 1, bool)
        np.logical_and(self.labels[1:], self.labels[:-1], out=continues[1:-1])
        continues[self.starts] = False
        return np.flatnonzero(self.labels & ~continues[:-1]), np.flatnonzero(self.labels & ~continues[1:]) + 1


def pool(labels: Series, scores: Series, *, need_both_classes: bool = True) -> Pooled:
    song_labels, song_scores = _songs(labels, "labels"), _songs(scores, "scores")
    if len(song_labels) != len(song_scores):
        raise StepManiaError(f"There are labels for {len(song_labels)} songs but scores for {len(song_scores)}.")
    for index, (ours, theirs) in enumerate(zip(song_labels, song_scores, strict=True)):
        if len(ours) != len(theirs):
            raise StepManiaError(f"Song {index} has {len(ours)} labels but {len(theirs)} scores.")
    flat_labels, flat_scores = np.concatenate(song_labels), np.concatenate(song_scores)
    anomalous = flat_labels == 1
    if not (anomalous | (flat_labels == 0)).all():
        raise StepManiaError("Labels must be 0 or 1.")
    if flat_scores.dtype not in (np.float32, np.float64):
        flat_scores = flat_scores.astype(np.float64)
    if not np.isfinite(flat_scores).all():
        raise StepManiaError(f"{np.count_nonzero(~np.isfinite(flat_scores))} scores are NaN or infinite.")
    if need_both_classes and (anomalous.all() or not anomalous.any()):
        missing = "normal" if anomalous.any() else "anomalous"
        raise StepManiaError(f"The metric is undefined: the labels hold one class only, with nothing {missing}.")
    return Pooled(anomalous, flat_scores, np.array([len(song) for song in song_labels if len(song)], np.int64))


def _songs(series: Series, what: str) -> list[np.ndarray]:
    per_song = isinstance(series, list | tuple) and len(series) > 0 and np.ndim(series[0]) > 0
    songs = [
        np.asarray(song.detach().cpu() if hasattr(song, "detach") else song)
        for song in (series if per_song else [series])
    ]
    if any(song.ndim != 1 for song in songs):
        raise StepManiaError(f"The {what} must be one 1-D array, or a list of 1-D arrays with one for each song.")
    return songs

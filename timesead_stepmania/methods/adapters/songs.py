"""Methods that score a song at a time: functions, classes with `score_song`, and other libraries' series detectors."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from timesead.models.common import AnomalyDetector

from ...objects import load_named
from ..direct import DirectRecipe, kind_of, whole_songs
from ..recipe import Sections, TrainingData
from ..scoring import as_scores
from ..signatures import parameters, plain_defaults
from ..whole_song import WholeSongDetector
from .estimators import without_own_seed

_SERIES_MODULES = ("aeon.", "TSB_AD.", "pyod.models.ts_")
_SHORTEST_EXCERPT_FRAMES = 500


class SongScorer(WholeSongDetector):
    def __init__(self, function: Callable[[np.ndarray], Any], name: str) -> None:
        super().__init__()
        self.function, self.name = function, name

    def score_song(self, frames: np.ndarray) -> np.ndarray:
        return as_scores(self.function(frames), len(frames), self.name, "frame")


class SongRecipe(DirectRecipe):
    takes_whole_songs = True

    @staticmethod
    def accepts(target: Any) -> bool:
        return hasattr(target, "score_song") or (callable(target) and not isinstance(target, type))

    @property
    def learns(self) -> bool:
        return hasattr(self.target, "score_song") and any(hasattr(self.target, name) for name in ("fit_songs", "fit"))

    def _own_defaults(self) -> Sections:
        self.uses_device = False
        return {}

    def _parameters(self) -> tuple[dict[str, Any], dict[str, Any]]:
        if hasattr(self.target, "score_song"):
            return super()._parameters()
        return parameters(self.target), plain_defaults(self.target)

    def _fit_detector(self, data: TrainingData, network: torch.nn.Module | None) -> AnomalyDetector:
        if not hasattr(self.target, "score_song"):
            return SongScorer(functools.partial(self.target, **self.sections[self.section]), self.method.title)
        detector = self._build()
        if fit := getattr(detector, "fit_songs", None) or getattr(detector, "fit", None):
            fit(whole_songs(data))
        return SongScorer(detector.score_song, self.method.title)


class SeriesRecipe(DirectRecipe):
    """These cut their own windows from one series of (frames, columns), and return a score for each frame."""

    takes_whole_songs, supplied = True, ("feats",)

    @staticmethod
    def accepts(target: Any) -> bool:
        return any(base.__module__.startswith(_SERIES_MODULES) for base in kind_of(target).__mro__)

    def _own_defaults(self) -> Sections:
        self.uses_device, kind = False, kind_of(self.target)
        if hasattr(kind, "get_class_tag"):
            self._learns = kind.get_class_tag("learning_type:semi_supervised", raise_error=False)
        elif theirs := [base.__name__ for base in kind.__mro__ if base.__module__.startswith("TSB_AD.")]:
            self._learns = theirs[0] in load_named("TSB_AD.model_wrapper.Semisupervise_AD_Pool")
        else:  # PyOD says so in no other way
            self._learns = "NotImplementedError" not in kind.decision_function.__code__.co_names
        return {}

    def _parameters(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return without_own_seed(self.target, *super()._parameters())

    @property
    def learns(self) -> bool:
        return bool(self._learns)

    def has_windows_to_limit(self, sections: Sections) -> bool:
        return self.learns

    def _fit_detector(self, data: TrainingData, network: torch.nn.Module | None) -> AnomalyDetector:
        detector = self._build(feats=data.series.num_features, random_state=self.seed)
        if self._learns:
            detector.fit(self._training_series(whole_songs(data)).astype(float), **_time_axis(detector))
        return SongScorer(functools.partial(score_as_series, detector, bool(self._learns)), self.method.title)

    def _training_series(self, songs: list[np.ndarray]) -> np.ndarray:
        """Excerpts end to end. Each frame starts one of the detector's windows, so the budget counts frames."""
        if self.train_windows is None:
            return np.concatenate(songs)
        random, size = np.random.default_rng(self.seed), max(self.train_windows // len(songs), _SHORTEST_EXCERPT_FRAMES)
        chosen = (songs[index] for index in random.permutation(len(songs))[: -(-self.train_windows // size)])
        excerpts = [song[random.integers(max(len(song) - size, 0) + 1) :][:size] for song in chosen]
        return np.concatenate(excerpts)[: self.train_windows]


def score_as_series(detector: Any, is_fitted: bool, frames: np.ndarray) -> Any:
    frames = frames.astype(float)  # some take nothing else
    if axis := _time_axis(detector):
        return (detector.predict if is_fitted else detector.fit_predict)(frames, **axis)
    if is_fitted:
        return detector.decision_function(frames)
    detector.fit(frames)
    return detector.decision_scores_ if hasattr(detector, "decision_scores_") else detector.predict(frames)


def _time_axis(detector: Any) -> dict[str, int]:
    """aeon takes (columns, frames) unless it is told."""
    return {"axis": 0} if hasattr(detector, "get_class_tag") else {}

"""Score a run's test songs, with help from other workers where they take long."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ..errors import StepManiaError
from ..features import feature_set
from ..methods.pickles import dump_model
from ..methods.recipe import Recipe
from ..provenance import Code
from ..storage import atomic_write
from .data import Data
from .progress import WORK_FOLDER, Progress, Status
from .sharing import SharedSongs, Timed
from .spec import RunSpec
from .store.stored import DETECTOR_FILE


def shared_folder(spec: RunSpec, code: Code, recipe: Recipe, parent: Path | None, run_id: str) -> Path | None:
    """A user's code stays in one process, which records what it prints and reads."""
    if parent is None or spec.device != "cpu" or spec.runs_users_code(code):
        return None
    # Without training songs, a song scores the same under any labels, so those runs share it.
    for_any_labels = spec.key(str(feature_set(spec.data.settings.features).version))
    return parent / WORK_FOLDER / (run_id if recipe.learns and spec.fit == "library" else for_any_labels)


def songs_to_score(
    recipe: Recipe, data: Data, tested: Sequence[int], detector: Any, shared: Path | None
) -> SharedSongs:
    scoring = recipe.scoring

    def score(place: int) -> np.ndarray:
        frames = data.test[tested[place]][0][0]
        if detector is not None:
            return scoring.score(detector, frames)
        try:
            return recipe.score_after_fitting(frames)
        except StepManiaError as error:
            raise StepManiaError(f"{data.names[tested[place]]}: {error}") from error

    inputs = data.input_checksums
    return SharedSongs(shared, [inputs[index] for index in tested], score)


def score_all(songs: SharedSongs, detector: Any, progress: Progress) -> list[Timed]:
    """Invites helpers once it is clear that the songs will take long."""
    seconds: list[float] = []
    invited_to: str | None = None

    def status() -> Status:
        begun, count = min(max(songs.count_claimed(), len(seconds) + 1), len(songs.names)), len(songs.names)
        left = fmean(seconds or [0]) * (count - begun)
        return Status(f"scoring song {begun} of {count}", (begun - 1) / count, invited_to, left)

    def on_song(taken: float) -> None:
        nonlocal invited_to
        seconds.append(taken)
        if songs.folder and not invited_to and sum(seconds) > 0.5 and status().seconds_left > 1:
            if detector is not None:
                with atomic_write(songs.folder / DETECTOR_FILE) as file:
                    file.write(dump_model(detector))
            invited_to = str(songs.folder)

    progress.status = status
    return songs.all_scores(on_song)

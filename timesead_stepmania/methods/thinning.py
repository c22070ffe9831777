"""`score_every`: only every n-th frame, counted back from a song's last, has a score of its own."""

import numpy as np


def from_nearest(scored: np.ndarray, values: np.ndarray, frames: int, every: int = 1) -> np.ndarray:
    """A score for each frame, from the nearest of those `scored` frames that `every` keeps."""
    kept = (frames - 1 - scored) % every == 0
    kept = kept if kept.any() else np.arange(len(scored))[::-1] % every == 0
    scored, values = scored[kept], values[kept]
    nearest: np.ndarray = values[np.searchsorted((scored[1:] + scored[:-1]) / 2, np.arange(frames))]
    return nearest


def thinned(scores: np.ndarray, every: int) -> np.ndarray:
    """For scores that exist for every frame already, so that all rows of a table have the same steps."""
    return scores if every == 1 else from_nearest(np.arange(len(scores)), scores, len(scores), every)


def needed_windows(count: int, every: int, later: int) -> np.ndarray | None:
    """Every n-th window, each with the `later` ones that its score also draws on. None stands for all."""
    if later + 1 >= every or count <= 2 * every:
        return None
    return np.flatnonzero((np.arange(count) - count + 1) % every <= later)

"""Plain onset curves, which hold a song's rhythm and little of its timbre or level."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from .declaration import FeatureSet, Source, numbered
from .mel import BANDS

_POOLED_BANDS = 16
_MEAN_FRAMES, _LEVEL_FRAMES = 9, 31  # 0.2 s and 0.7 s


def rise(bands: np.ndarray) -> np.ndarray:
    """How much each band rose since the last frame."""
    return np.maximum(np.diff(bands, axis=0, prepend=bands[:1]), 0)


def levelled_onsets(
    flux: np.ndarray, mean_frames: int, level_frames: int, *, causal: bool = False, floor: float = 1e-5
) -> np.ndarray:
    """For (bands, frames). Each band counts the same however loud it is, so quiet passages are heard too."""

    def local_mean(values: np.ndarray, frames: int) -> np.ndarray:
        means: np.ndarray = uniform_filter1d(values, frames, mode="nearest", origin=frames // 2 if causal else 0)
        return means

    onsets: np.ndarray = flux - local_mean(flux, mean_frames)
    onsets /= np.sqrt(local_mean(onsets**2, level_frames).clip(min=0) + floor)
    return onsets


def flux(source: Source) -> np.ndarray:
    pooled = rise(source.features("mel")).reshape(-1, _POOLED_BANDS, BANDS // _POOLED_BANDS).mean(axis=2)
    onsets = levelled_onsets(pooled.T, _MEAN_FRAMES, _LEVEL_FRAMES, floor=1e-9).T
    return np.ascontiguousarray(((onsets + 3) / 9).clip(0, 1))


FLUX = FeatureSet(1, numbered("flux", _POOLED_BANDS), flux, derived_from=("mel",), sees_future=True)

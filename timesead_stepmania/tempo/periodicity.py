"""How a song repeats itself around each moment, on a lag axis where a change of tempo is a shift."""

import functools
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..features.flux import rise
from ..features.mel import BANDS as MEL_BANDS
from ..features.mel import FLOOR_DB

STEP_FRAMES = 4  # about 93 ms
BINS_PER_OCTAVE = 72  # about 1% each
SHORTEST_LAG, LONGEST_LAG = 7, 150  # frames: 0.16 s to 3.5 s
LAGS = SHORTEST_LAG * 2 ** np.arange(0, np.log2((LONGEST_LAG - 4) / SHORTEST_LAG), 1 / BINS_PER_OCTAVE)

_BANDS = 32


def band_flux(mel: np.ndarray) -> np.ndarray:
    """(bands, frames): how much each band rose since the last frame.

    A column after the mel bands is a learned onset curve, and counts as a quarter as many bands again.
    """
    bands, curves = mel[:, :MEL_BANDS], mel[:, MEL_BANDS:]
    pooling = np.repeat(np.eye(_BANDS, dtype=np.float32), MEL_BANDS // _BANDS, axis=1)
    return np.vstack([pooling @ rise(bands).T / pooling[0].sum(), np.repeat(curves.T / 10, _BANDS // 4, axis=0)])


def amplitudes(mel: np.ndarray) -> Iterator[np.ndarray]:
    """The mel bands on a linear scale, in parts, so that a song of hours is not copied whole."""
    for part in np.array_split(mel[:, :MEL_BANDS], len(mel) // 20_000 + 1):
        yield np.exp(np.float32(FLOOR_DB / 20 * np.log(10)) * part)


def lag_products(onsets: np.ndarray, *, causal: bool = False) -> np.ndarray:
    """(steps, lags): how alike the onsets a lag apart are, filed under their midpoint, or the later one if `causal`."""
    frames = onsets.shape[1]
    products = np.zeros((LONGEST_LAG, frames), np.float32)
    for lag in range(min(LONGEST_LAG, frames)):
        first = lag if causal else lag // 2
        np.einsum(
            "bt,bt->t", onsets[:, lag:], onsets[:, : frames - lag], out=products[lag, first : first + frames - lag]
        )
    return np.ascontiguousarray(to_steps(products).T) / len(onsets)


def to_steps(values: np.ndarray) -> np.ndarray:
    """The mean over each step, along the last axis."""
    steps = values[..., ::STEP_FRAMES].copy()
    for offset in range(1, STEP_FRAMES):
        part = values[..., offset::STEP_FRAMES]
        steps[..., : part.shape[-1]] += part
    return steps / STEP_FRAMES


def to_frames(values: np.ndarray, frames: int) -> np.ndarray:
    centres = np.arange(len(values)) * STEP_FRAMES + (STEP_FRAMES - 1) / 2
    interpolated: np.ndarray = np.interp(np.arange(frames), centres, values)
    return interpolated


@functools.cache
def log_lag_matrix() -> np.ndarray:
    """Resamples `lag_products` to `LAGS`, and removes broad humps, which would match at any tempo."""
    widths = np.maximum(1, LAGS * (2 ** (1 / BINS_PER_OCTAVE) - 1))
    distances = (np.arange(LONGEST_LAG)[:, None] - LAGS) / widths
    lanczos = np.sinc(distances) * np.sinc(distances / 3) * (np.abs(distances) < 3)
    lanczos /= lanczos.sum(axis=0)
    # Long lags have narrow peaks on this axis, and so need more weight to count as much.
    matrix: np.ndarray = (lanczos - gaussian_filter1d(lanczos, 12, axis=1)) * (LAGS / 20) ** 0.4
    return matrix.astype(np.float32)


def unit(vectors: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None] + 1e-6
    scaled: np.ndarray = np.divide(vectors, lengths, out=out)
    return scaled

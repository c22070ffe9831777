"""`tempo_shift` for a listener who cannot look ahead: the main pattern and tempo are those heard so far."""

import numpy as np

from ..compiled import compiled
from ..features.flux import levelled_onsets
from .periodicity import STEP_FRAMES, band_flux, lag_products, log_lag_matrix
from .tracking import DISTANCES, NEAR_STATES, Tracking


def causal_scores(mel: np.ndarray, tracking: Tracking, memory_steps: float) -> np.ndarray:
    onsets = levelled_onsets(band_flux(mel), tracking.mean_frames, tracking.level_frames, causal=True)
    patterns = lag_products(onsets, causal=True) @ log_lag_matrix()
    by_step = _listen(patterns, tracking.transitions(), DISTANCES <= NEAR_STATES, tracking.sharpness, memory_steps)
    # A step's score is known at its last frame.
    return np.append(np.zeros(STEP_FRAMES - 1), np.repeat(by_step, STEP_FRAMES))[: len(mel)]


@compiled
def _listen(
    patterns: np.ndarray, transitions: np.ndarray, near: np.ndarray, sharpness: float, memory_steps: float
) -> np.ndarray:
    states, lags = len(transitions), patterns.shape[1]
    template = np.zeros(lags + states, np.float32)  # padded, so that each tempo's view of it is a slice
    recent = np.zeros(lags, np.float32)
    belief, time_in_state = np.zeros(states), np.zeros(states)
    belief[states // 2] = 1
    matches, scores = np.zeros(states), np.zeros(len(patterns))
    for step in range(len(patterns)):
        recent += (patterns[step] - recent) / np.float32(memory_steps)
        heard = recent / np.float32(np.linalg.norm(recent) + 1e-6)
        size = np.linalg.norm(template) + 1e-6
        for state in range(states):
            matches[state] = heard @ template[state : state + lags] / size
        belief = (transitions @ belief) * np.exp(sharpness * matches)
        belief /= belief.sum()

        followed = np.argmax(belief)
        weight = max(matches[followed], 0.1) ** 2
        template[followed : followed + lags] += np.float32(weight) * heard
        time_in_state += weight * belief
        main = near[np.argmax(time_in_state)]
        scores[step] = belief[~main].sum() / 2 + matches[~main].max() - matches[main].max()
    return scores

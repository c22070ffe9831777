"""Follow a song's tempo relative to its own main pattern.

The pattern is scaled to each of 72 tempi in an octave and matched at every step. A hidden Markov model joins
the matches into a path, which carries the tempo through quiet passages. Tempi an octave apart are one state, so
double and half time are no change.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d

from ..features.flux import levelled_onsets
from .periodicity import BINS_PER_OCTAVE, lag_products, log_lag_matrix, unit

STATES = BINS_PER_OCTAVE
MAIN = STATES // 2  # the state of the main tempo
OFFSETS = np.arange(STATES) - MAIN
NEAR_STATES = 3  # within 3%
DISTANCES = np.abs((OFFSETS[:, None] - OFFSETS + MAIN) % STATES - MAIN)


@dataclass(frozen=True)
class Tracking:
    """The defaults define the `rhythm` features. `tempo_shift` has its own among its weights."""

    sharpness: float = 2.5  # how much one step's match counts
    jump: float = 1e-3  # the odds of leaping to any other tempo in one step
    drift: float = 0.15  # the odds of gliding to a neighbouring one
    mean_frames: int = 9  # an onset is what exceeds the mean of so many frames
    level_frames: int = 31  # and is measured against the level of so many
    pattern_steps: float = 4  # the deviation of the window over which a pattern is heard
    thorough: bool = False  # start from the most typical pattern, not the mean, and try a whole octave each way

    def transitions(self) -> np.ndarray:
        odds: np.ndarray = np.where(DISTANCES == 0, 1, self.drift * np.exp(-DISTANCES)) + self.jump / STATES
        return odds / odds[0].sum()


DEFAULT_TRACKING = Tracking()


@dataclass(frozen=True)
class Track:
    """Arrays by step. States are rolled so that `MAIN` is the tempo with the most time near it."""

    onsets: np.ndarray  # (bands, frames)
    products: np.ndarray  # (steps, linear lags)
    patterns: np.ndarray  # (steps, logarithmic lags), unsmoothed
    smoothed: np.ndarray  # the same over about a second, of unit length
    templates: np.ndarray  # (states, logarithmic lags): the song's pattern at each tempo
    matches: np.ndarray  # (steps, states), from -1 to 1
    distant_matches: np.ndarray  # the same, with the pattern an octave away on the other side of the main tempo
    posterior: np.ndarray  # (steps, states)
    metronome_bpms: np.ndarray | None = None  # rough, but in the right octave

    @property
    def confidence(self) -> np.ndarray:
        """How well the pattern fits at the tempo followed."""
        fit: np.ndarray = np.einsum("ts,ts->t", self.posterior, self.matches)
        return fit

    @property
    def fits(self) -> np.ndarray:
        """(steps, states): the matches in both octaves together. A true tempo has both, a 3:2 lookalike seldom."""
        both: np.ndarray = np.hypot(self.matches.clip(min=0), self.distant_matches.clip(min=0))
        return both

    def main_profile(self) -> np.ndarray:
        """The mean of `products` while the main tempo plays."""
        weights = self.posterior[:, MAIN - 1 : MAIN + 2].sum(axis=1) * self.confidence.clip(min=0) + 1e-6
        profile: np.ndarray = weights @ self.products / weights.sum()
        return profile


def track_tempo(flux: np.ndarray, tracking: Tracking = DEFAULT_TRACKING) -> Track:
    onsets = levelled_onsets(flux, tracking.mean_frames, tracking.level_frames)
    products = lag_products(onsets)
    patterns = products @ log_lag_matrix()
    smoothed = unit(gaussian_filter1d(products, tracking.pattern_steps, axis=0, truncate=3) @ log_lag_matrix())
    template = _most_typical(smoothed) if tracking.thorough else smoothed.mean(axis=0)
    for _ in range(3):  # towards the strongest tempo, away from a blend of several
        template = (smoothed @ unit(template)).clip(min=0) ** 2 @ smoothed

    for is_last in (False, True):
        templates = at_every_tempo(template)
        matches = smoothed @ templates.T
        distant = smoothed @ an_octave_further(template).T if tracking.thorough else matches
        likelihoods = np.exp(tracking.sharpness * np.maximum(matches, distant))
        posterior = _forward_backward(likelihoods, tracking.transitions())
        roll = MAIN - main_state(posterior.sum(axis=0))
        templates = np.roll(templates, roll, 0)
        matches, distant, posterior = (np.roll(by_state, roll, 1) for by_state in (matches, distant, posterior))
        if not is_last:  # learn the pattern again from every passage, brought to the main tempo
            by_state = (posterior * matches.clip(min=0)).T @ smoothed
            template = np.sum([at_main_tempo(pattern, state) for state, pattern in enumerate(by_state)], axis=0)
    return Track(onsets, products, patterns, smoothed, templates, matches, distant, posterior)


def _most_typical(smoothed: np.ndarray) -> np.ndarray:
    """The pattern that is most like the others. Their mean would blend two tempi that last equally long."""
    sample = smoothed[:: len(smoothed) // 200 + 1]
    typical: np.ndarray = sample[((sample @ sample.T).clip(min=0) ** 2).sum(axis=1).argmax()]
    return typical


def at_main_tempo(pattern: np.ndarray, state: int) -> np.ndarray:
    """`pattern`, which was heard at the tempo of `state`."""
    moved, offset = np.zeros_like(pattern), state - MAIN
    moved[max(offset, 0) : len(pattern) + min(offset, 0)] = pattern[max(-offset, 0) : len(pattern) - max(offset, 0)]
    return moved


def at_every_tempo(template: np.ndarray) -> np.ndarray:
    """(states, lags): `template` at each tempo, of unit length."""
    return unit(sliding_window_view(np.pad(template, MAIN), len(template))[:STATES])


def an_octave_further(template: np.ndarray) -> np.ndarray:
    """As `at_every_tempo`, with each slower tempo doubled and each faster one halved."""
    return unit(sliding_window_view(np.pad(template, STATES), len(template))[OFFSETS % (2 * STATES)])


def main_state(time_in_state: np.ndarray) -> int:
    """As for curated labels: the most time within 3%, and there the state held longest."""
    near = DISTANCES <= NEAR_STATES
    return int(np.argmax(time_in_state * near[np.argmax(near @ time_in_state)]))


def _forward_backward(likelihoods: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    # The transitions are symmetric, so both directions are one recursion and share a loop.
    both = np.stack([likelihoods, likelihoods[::-1]], axis=1)
    priors = np.ones((len(both) + 1, 2, STATES))
    for step, likelihood in enumerate(both):
        np.dot(priors[step] * likelihood, transitions, out=priors[step + 1])
        if step % 8 == 0:
            priors[step + 1] /= priors[step + 1].sum(axis=1, keepdims=True)
    posterior = priors[:-1, 0]  # in place from here, for songs of hours
    posterior *= priors[-2::-1, 1]
    posterior *= likelihoods
    posterior /= posterior.sum(axis=1, keepdims=True)
    return posterior.astype(np.float32)

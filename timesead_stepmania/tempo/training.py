"""Train `tempo_shift`, and cross-validate it by pack.

    python -m timesead_stepmania.tempo.training SONGS [--write]

For each fold, the other packs choose the constants of the analysis, train the network and set `detect`'s threshold.
With --write, what all packs give replaces the shipped weights.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from joblib import delayed
from scipy.ndimage import gaussian_filter1d
from tabulate import tabulate

from .. import metrics
from ..dataset.corpus import Corpus, open_corpus
from ..dataset.labelled_song import LabelledSong
from ..dataset.labels import frame_labels
from ..dataset.settings import DatasetSettings
from ..processes import parallel
from ..songs.library import Paths
from . import network
from .examples import Heard, click_track, versions_of
from .passages import heard_ranges
from .periodicity import STEP_FRAMES, band_flux, to_frames
from .tracking import DISTANCES, MAIN, NEAR_STATES, Tracking, track_tempo

FOLDS = 5
TRACKINGS = [
    Tracking(sharpness=sharpness, mean_frames=mean, level_frames=level, pattern_steps=pattern, thorough=True)
    for sharpness, mean, level, pattern in product((1.5, 2.5), (5, 9), (31, 87), (4.0, 6.0))
]
VARIANTS, CLICK_TRACKS = 5, 600
SHARES = {"steady": 0.27, "synthetic": 0.53, "charted": 0.01, "replayed": 0.04, "clicks": 0.15}  # of each batch
STEPS, BATCH, EXCERPT_STEPS, CHANNELS = 1000, 16, 256, 16
INPUT_NOISE = 0.1  # an offset for each curve, so that the network leans on none alone
ALARMED_STEADY_SONGS = 0.05
# Controlled anomalies of at least 5% and 4 s. They are stretched audio, unlike the resampled frames trained on.
CLEAR_CHANGES = DatasetSettings(
    controlled=True, controlled_ratios=(0.75, 0.85, 0.9, 0.95, 1.05, 1.1, 1.15, 1.3), controlled_seconds=(4, 8, 16)
)


@dataclass(frozen=True)
class Example:
    fold: int
    kind: str
    values: np.ndarray  # the network's input, or scores
    labels: np.ndarray


def example(heard: Heard, fold: int, tracking: Tracking) -> Example:
    curves = network.network_input(heard.mel, tracking)[0]
    return Example(fold, heard.kind, curves.astype(np.float16), heard.labels.astype(np.int8))


def song_examples(song: LabelledSong, fold: int, tracking: Tracking) -> list[Example]:
    if song.controlled_changes is not None:
        return [example(Heard("controlled", song.recording.features("mel"), song.labels()), fold, tracking)]
    return [example(heard, fold, tracking) for heard in versions_of(song, VARIANTS)]


def click_examples(seed: int, tracking: Tracking) -> list[Example]:
    return [example(click_track(seed), seed % FOLDS, tracking)]


def trials(song: LabelledSong, fold: int) -> list[Example]:
    """The song as each of `TRACKINGS` hears it without a network."""
    flux, near = band_flux(song.recording.features("mel")), DISTANCES[MAIN] <= NEAR_STATES
    tracks = (track_tempo(flux, tracking) for tracking in TRACKINGS)
    away = (track.posterior[:, ~near].sum(axis=1) - track.matches[:, near].max(axis=1) for track in tracks)
    return [Example(fold, "charted", gaussian_filter1d(curve, 4), song.labels()[::STEP_FRAMES]) for curve in away]


def best_tracking(by_song: list[list[Example]]) -> Tracking:
    return TRACKINGS[int(np.argmax([*map(average_precision, zip(*by_song, strict=True))]))]


def average_precision(scored: Iterable[Example]) -> float:
    labels, scores = map(list, zip(*((one.labels, one.values) for one in scored), strict=True))
    return float(metrics.average_precision(labels, scores)[0])


def folds_by_pack(corpus: Corpus) -> dict[str, int]:
    """Packs that share a song stay together; the largest are dealt first, each to the emptiest fold."""
    songs = corpus.train + corpus.test
    family = {song.pack: song.pack for song in songs}
    first_pack: dict[str, str] = {}
    for song in songs:
        old, new = family[song.pack], family[first_pack.setdefault(corpus.groups[song.key], song.pack)]
        family = {pack: new if name == old else name for pack, name in family.items()}
    sizes, fold_of = [0] * FOLDS, {}
    for name, size in Counter(family[song.pack] for song in songs).most_common():
        fold_of[name] = int(np.argmin(sizes))
        sizes[fold_of[name]] += size
    return {pack: fold_of[name] for pack, name in family.items()}


def train(examples: list[Example], tracking: Tracking) -> dict[str, np.ndarray]:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    layers, inputs = len(network.DILATIONS), examples[0].values.shape[1]
    weights = {
        "input": torch.randn(inputs, CHANNELS) / inputs**0.5,
        "input_bias": torch.zeros(CHANNELS),
        "taps": torch.randn(layers, 3, CHANNELS, CHANNELS) / (9 * CHANNELS) ** 0.5,
        "tap_biases": torch.zeros(layers, CHANNELS),
        "output": torch.randn(CHANNELS) / CHANNELS,
        "output_bias": torch.zeros(()),
    }
    optimizer = torch.optim.AdamW([value.requires_grad_() for value in weights.values()], weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=STEPS)
    usable = [one for one in examples if one.kind in SHARES and len(one.labels) >= EXCERPT_STEPS * STEP_FRAMES]
    counts = Counter(one.kind for one in usable)
    chances = np.array([SHARES[one.kind] / counts[one.kind] for one in usable])
    for _ in range(STEPS):
        curves, labels = [], []
        for index in random.choice(len(usable), BATCH, p=chances / chances.sum()):
            by_step = usable[index].labels[::STEP_FRAMES]
            # Clipped, so that beginnings and endings are seen as often as the middle.
            first = np.clip(random.integers(len(by_step)) - EXCERPT_STEPS // 2, 0, len(by_step) - EXCERPT_STEPS)
            curves.append(usable[index].values[first : first + EXCERPT_STEPS + 2 * network.MARGIN_STEPS])
            labels.append(by_step[first : first + EXCERPT_STEPS])
        predicted = network.logits(
            weights, torch.from_numpy(np.stack(curves)) + INPUT_NOISE * torch.randn(BATCH, 1, inputs)
        )
        optimizer.zero_grad()
        torch.binary_cross_entropy_with_logits(predicted, torch.from_numpy(np.stack(labels)).float()).mean().backward()
        optimizer.step()
        schedule.step()
    trained = {name: value.detach().numpy() for name, value in weights.items()}
    steady = [scored(trained, one) for one in examples if one.kind == "steady"]
    threshold = next(level for level in np.arange(-2, 20, 0.1) if alarmed(steady, level) <= ALARMED_STEADY_SONGS)
    return trained | {name: np.array(value) for name, value in (asdict(tracking) | {"threshold": threshold}).items()}


def scored(weights: network.Weights, one: Example) -> Example:
    scores = to_frames(network.logits(weights, one.values.astype(np.float32)), len(one.labels))
    return Example(one.fold, one.kind, scores, one.labels)


def alarmed(songs: list[Example], threshold: float) -> float:
    return float(np.mean([bool(heard_ranges(song.values, threshold)) for song in songs]))


def precision_and_recall(songs: list[Example], thresholds: list[float]) -> tuple[float, float]:
    """Of `detect`'s passages, by frame, with a threshold for each fold."""
    flags = [frame_labels(heard_ranges(one.values, thresholds[one.fold]), len(one.values)) for one in songs]
    flagged, truth = np.concatenate(flags) == 1, np.concatenate([one.labels for one in songs]) == 1
    return np.sum(flagged & truth) / max(flagged.sum(), 1), flagged[truth].mean()


def figures_by_kind(held_out: list[Example], thresholds: list[float]) -> list[dict[str, Any]]:
    """One pack can hold most of the charted changes, so its fold is also given apart."""
    kinds = {kind: [one for one in held_out if one.kind == kind] for kind in ("charted", "controlled", "clicks")}
    largest = Counter(one.fold for one in kinds["charted"]).most_common(1)[0][0]
    changes = {
        "charted": kinds["charted"],
        "charted, in the fold that has most": [one for one in kinds["charted"] if one.fold == largest],
        "charted, in the other folds": [one for one in kinds["charted"] if one.fold != largest],
        "synthetic, of at least 5% and 4 s": kinds["controlled"],
        "in synthetic click tracks": kinds["clicks"],
    }
    return [
        {
            "Changes": name,
            "Songs": len(songs),
            "Average precision": average_precision(songs),
            "Adjusted F1": metrics.best_ts_f1_score([one.labels for one in songs], [one.values for one in songs])[0],
            **dict(
                zip(("Precision of detect", "Recall of detect"), precision_and_recall(songs, thresholds), strict=True)
            ),
        }
        for name, songs in changes.items()
    ]


def results_text(held_out: list[Example], by_fold: dict[int, dict[str, np.ndarray]]) -> str:
    thresholds = [float(by_fold[fold]["threshold"]) for fold in range(FOLDS)]
    steady = [one for one in held_out if one.kind == "steady"]
    alarms = np.mean([alarmed([one], thresholds[one.fold]) for one in steady])
    table = tabulate(figures_by_kind(held_out, thresholds), "keys", "github", floatfmt=".3f")
    return f"{table}\n\n`detect` raises an alarm on {alarms:.1%} of the {len(steady)} steady songs."


def cross_validate(
    songs: list[LabelledSong],
    only_tested: list[LabelledSong],
    fold_of: Callable[[LabelledSong], int],
    workers: int = -1,
) -> tuple[list[Example], dict[int, dict[str, np.ndarray]]]:
    """The held-out scores, and the weights for each fold. One more fold holds out nothing."""
    pool = parallel(workers, max_nbytes=None)
    tried = pool(delayed(trials)(song, fold_of(song)) for song in songs if song.anomalies)
    chosen = [best_tracking([some for some in tried if some[0].fold != fold]) for fold in range(FOLDS + 1)]
    held_out: list[Example] = []
    by_fold: dict[int, dict[str, np.ndarray]] = {}
    for tracking in dict.fromkeys(chosen):
        folds = [fold for fold, own in enumerate(chosen) if own == tracking]
        print(f"Folds {folds} chose {tracking}", flush=True)
        jobs = [delayed(song_examples)(song, fold_of(song), tracking) for song in songs + only_tested]
        jobs += [delayed(click_examples)(seed, tracking) for seed in range(CLICK_TRACKS)]
        examples = [one for some in pool(jobs) for one in some]
        networks = pool(delayed(train)([one for one in examples if one.fold != fold], tracking) for fold in folds)
        by_fold |= dict(zip(folds, networks, strict=True))
        held_out += [scored(by_fold[one.fold], one) for one in examples if one.fold in folds]
    return held_out, by_fold


def cross_validate_by_pack(songs: Paths) -> tuple[list[Example], dict[int, dict[str, np.ndarray]]]:
    corpus = open_corpus(songs, DatasetSettings())
    controlled, fold_of = open_corpus(songs, CLEAR_CHANGES, quiet=True).test, folds_by_pack(corpus)
    return cross_validate(corpus.train + corpus.test, controlled, lambda song: fold_of[song.pack])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("songs")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    held_out, by_fold = cross_validate_by_pack(options.songs)
    print(results_text(held_out, by_fold))
    if options.write:
        np.savez(network.WEIGHTS_FILE, **by_fold[FOLDS])  # type: ignore[arg-type]
        print(f"Wrote {network.WEIGHTS_FILE}, with the threshold {by_fold[FOLDS]['threshold']:.1f}")


if __name__ == "__main__":
    main()

"""One song in full, as in the paper's figures 1, 2 and 6 to 8."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from ..dataset.corpus import Corpus, open_corpus
from ..dataset.labelled_song import LabelledSong
from ..dataset.labels import ranges_of
from ..dataset.settings import SETTING_DEFAULTS, DatasetSettings
from ..editions.building import is_built
from ..errors import StepManiaError
from ..experiments.scores import Scores
from ..experiments.store.stored import StoredRun
from ..features import FeatureName, feature_set
from ..features.declaration import FRAME_RATE
from ..tempo.pulse import TEMPOGRAM_BPMS, beat_times, onset_envelope, pulse_curve, tempogram
from .drawing import ANOMALY_COLOUR, new_figure

_MOST_SECONDS = 600
_MOST_METHODS = 6


def reopen(run: StoredRun) -> Corpus:
    """The run's songs, if they are where and as they were. Reading someone's run must not run code that it names."""
    config = run.json("config")
    if config.get("edition") and not is_built():
        raise StepManiaError("The open edition has not been built here.")
    if not (config["songs"] or config.get("edition")):
        raise StepManiaError("The data is not a song library.")
    features = FeatureName.parse(config["features"])
    if features.is_users and run.json("dataset")["frames"]["hop_seconds"] != feature_set("mel").hop_seconds:
        raise StepManiaError(f"The frames of {features} are not those of mel.")
    stated = {name: config[name] for name in SETTING_DEFAULTS.keys() & config.keys()}
    settings = DatasetSettings.from_options(stated | {"features": "mel" if features.is_users else features.base})
    corpus = open_corpus(config["songs"], settings, quiet=True)
    stored = Scores.read(run.folder)
    if sorted(song.key for song in corpus.test) == sorted(stored.keys):
        return corpus
    # The run may have had an earlier rule for labels. A key stands for the audio and the labels together.
    by_name = {song.name: song for song in (*corpus.train, *corpus.test, *corpus.steady_copies)}
    named = (pair for pair in zip(stored.names, stored.labels, strict=True) if pair[0] in by_name)
    test = [by_name[name].relabelled(ranges_of(labels), settings.features) for name, labels in named]
    if [song.key for song in test] != list(stored.keys):
        raise StepManiaError("The songs have changed since these runs.")
    tested = {song.name for song in test}
    return replace(corpus, train=[song for song in corpus.train if song.name not in tested], test=test)


def song_figure(song: LabelledSong, scores: Mapping[str, np.ndarray]) -> Figure:
    mel = song.recording.features("mel")[: int(_MOST_SECONDS * FRAME_RATE)]
    seconds, hop = len(mel) / FRAME_RATE, feature_set(song.features).hop_seconds
    shown = list(scores.items())[:_MOST_METHODS]
    heights = [1.5, 1.3, 0.9, 0.6, *[0.6] * len(shown)]
    figure = new_figure(12, sum(heights) + 0.5)
    panels = figure.subplots(len(heights), sharex=True, height_ratios=heights)

    envelope = onset_envelope(mel)
    picture = {"aspect": "auto", "origin": "lower", "cmap": "magma"}
    panels[0].imshow(mel.T, extent=(0, seconds, 0, mel.shape[1]), **picture)
    panels[1].imshow(tempogram(envelope).T, extent=(0, seconds, 0, len(TEMPOGRAM_BPMS)), **picture)
    ticks = (60, 120, 240)
    panels[1].set_yticks(np.interp(ticks, TEMPOGRAM_BPMS, np.arange(len(TEMPOGRAM_BPMS)) + 0.5), map(str, ticks))
    beats = beat_times(envelope)
    panels[2].plot(beats[1:], 60 / np.diff(beats), ".", markersize=3, label="beat tracker")
    starts, bpms = zip(*song.sheet.tempo.segments, strict=True)
    panels[2].step([*starts, max(seconds, starts[-1])], [*bpms, bpms[-1]], where="post", color="black", label="chart")
    panels[2].set(ylim=(40, 320))
    panels[2].legend(loc="upper right", ncols=2, fontsize=7)
    panels[3].plot(np.arange(len(mel)) / FRAME_RATE, pulse_curve(envelope), linewidth=0.4)
    for axes, (_, values) in zip(panels[4:], shown, strict=True):
        values = values[: int(seconds / hop)]
        axes.plot(np.arange(len(values)) * hop, values, linewidth=0.6)

    names = ["mel band", "tempogram (BPM)", "BPM", "PLP", *(name.replace(" (", "\n(") for name, _ in shown)]
    spans = [(first * hop, (end - first) * hop) for first, end in song.anomalies]
    for index, (axes, name) in enumerate(zip(panels, names, strict=True)):
        band, alpha = ((0.93, 0.07), 1.0) if index < 2 else ((0, 1), 0.18)
        axes.broken_barh(
            spans, band, color=ANOMALY_COLOUR, alpha=alpha, transform=axes.get_xaxis_transform(), linewidth=0
        )
        axes.set_ylabel(name, rotation=0, ha="right", va="center", fontsize=8, parse_math=False)
        axes.tick_params(labelsize=7)
    panels[-1].set(xlim=(0, seconds), xlabel="seconds")
    return figure


def scores_figure(labels: np.ndarray, scores: np.ndarray, hop_seconds: float | None) -> Figure:
    """For a song that is not at hand, or a series that is no song."""
    figure, times = new_figure(12, 2.5), np.arange(len(scores)) * (hop_seconds or 1)
    axes = figure.subplots()
    axes.plot(times, scores, linewidth=0.6)
    axes.fill_between(
        times, labels, color=ANOMALY_COLOUR, alpha=0.18, transform=axes.get_xaxis_transform(), linewidth=0
    )
    axes.set(xlim=(0, times[-1]), xlabel="seconds" if hop_seconds else "frame", ylabel="score")
    return figure

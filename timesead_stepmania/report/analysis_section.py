"""The analysis of a dataset, as a table and figures."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from ..dataset.labelled_song import LabelledSong
from .analysis import POSITION_BINS, Analysis, Spread
from .blocks import Picture, Section
from .drawing import ANOMALY_COLOUR, new_axes
from .tables import plain_table


def analysis_section(analysis: Analysis) -> Section:
    rows = [{"flaw": one.flaw, "finding": f"{one.verdict} {one.evidence}"} for one in analysis.findings]
    spread = "The mean and deviation of each feature"
    pictures = [
        Picture("positions", "Where anomalies lie.", partial(_positions, analysis)),
        Picture("lengths", "How long anomalies last.", partial(_lengths, analysis)),
        Picture("features", f"{spread}, in all test songs.", partial(_spreads, analysis.normal, analysis.anomalous)),
        *(
            Picture(f"shift-{number}", f"{spread}. {kind}: {song.name} ({shift:.2f}).", partial(_shift, song))
            for number, (kind, shift, song) in enumerate(analysis.extremes(), 1)
        ),
    ]
    note = "TimeSeAD's authors found these flaws in other benchmarks. Each can make a poor method look good."
    return Section("Analysis of the dataset", note, [plain_table("flaws", f"{analysis.summary}.", rows)], pictures)


def _positions(analysis: Analysis) -> Figure:
    figure, axes = new_axes(2.2)
    axes.stairs(analysis.positions, np.linspace(0, 1, POSITION_BINS + 1), fill=True, color=ANOMALY_COLOUR)
    axes.set(xlabel="position in the song", ylabel="anomalous frames")
    return figure


def _lengths(analysis: Analysis) -> Figure:
    figure, axes = new_axes(2.2)
    seconds = analysis.lengths_seconds
    axes.hist(seconds, np.geomspace(seconds.min() / 1.5, seconds.max() * 1.5, 30).tolist(), color=ANOMALY_COLOUR)
    axes.set(xlabel="seconds", ylabel="anomalies", xscale="log")
    axes.xaxis.set(major_formatter="{x:g}", minor_formatter="")
    return figure


def _shift(song: LabelledSong) -> Figure:
    frames, labels = song.recording.features(song.features), song.labels()
    return _spreads(*((part.mean(axis=0), part.std(axis=0)) for part in (frames[labels == v] for v in (0, 1))))


def _spreads(*spreads: Spread) -> Figure:
    figure, axes = new_axes(2.2)
    kinds = (("normal", "black"), ("anomalous", ANOMALY_COLOUR))
    for (mean, deviation), (name, colour) in zip(spreads, kinds, strict=True):
        axes.plot(mean, color=colour, label=name, marker="." if len(mean) < 20 else None, linewidth=1)
        axes.fill_between(range(len(mean)), mean - deviation, mean + deviation, color=colour, alpha=0.15, linewidth=0)
    axes.set_xlabel("feature")
    axes.legend()
    return figure

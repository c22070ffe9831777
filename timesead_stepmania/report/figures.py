"""The report's figures, as data URLs. Song titles stay in the page's captions, where the browser has the fonts."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from ..dataset.labelled_song import LabelledSong
from ..experiments.figure import CURVES, draw_curve
from .analysis import POSITION_BINS, Analysis, Spread
from .leaderboard import Board

ANOMALY_COLOUR = "#d62728"
_MOST_CURVES = 10


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=100, layout="constrained")


def data_url(figure: Figure, kind: str = "png") -> str:
    for legend in figure.findobj(Legend):
        for text in legend.get_texts():
            text.set_parse_math(False)
    image = io.BytesIO()
    figure.savefig(image, format=kind)
    return f"data:image/{kind};base64,{base64.b64encode(image.getvalue()).decode()}"


def curves_figure(board: Board) -> str:
    figure = new_figure(12, 4)
    for axes, (kind, title) in zip(figure.subplots(1, 2), CURVES.items(), strict=True):
        for entry in board.methods[:_MOST_CURVES]:
            draw_curve(axes, board.songs.labels, entry.scores, kind, label=entry.name)
        for entry, dashes in zip(board.chance, (":", "-", "-.", "--"), strict=False):
            style = {"color": "grey", "linestyle": dashes, "linewidth": 1}
            draw_curve(axes, board.songs.labels, entry.scores, kind, label=entry.name, **style)
        axes.set_title(title)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, frameon=False)
    return data_url(figure)


def analysis_figure(analysis: Analysis) -> str:
    figure = new_figure(12, 3)
    positions, lengths, bands = figure.subplots(1, 3)
    positions.stairs(analysis.positions, np.linspace(0, 1, POSITION_BINS + 1), fill=True, color=ANOMALY_COLOUR)
    positions.set(title="Where anomalies lie", xlabel="position in the song", ylabel="anomalous frames")
    seconds = analysis.lengths_seconds
    lengths.hist(seconds, np.geomspace(seconds.min() / 1.5, seconds.max() * 1.5, 30).tolist(), color=ANOMALY_COLOUR)
    lengths.set(title="How long they last", xlabel="seconds", ylabel="anomalies", xscale="log")
    _draw_spreads(bands, analysis.normal, analysis.anomalous)
    bands.set_title("Mean and deviation of each feature")
    return data_url(figure)


def shift_figure(songs: Sequence[tuple[str, float, LabelledSong]]) -> str:
    figure = new_figure(12, 2.6)
    panels = figure.subplots(1, len(songs), sharey=True, squeeze=False)[0]
    for axes, letter, (kind, shift, song) in zip(panels, "abcd", songs, strict=False):
        frames, labels = song.recording.features(song.features), song.labels()
        _draw_spreads(axes, *((part.mean(axis=0), part.std(axis=0)) for part in (frames[labels == v] for v in (0, 1))))
        axes.set_title(f"({letter}) {kind}: {shift:.2f}")
    return data_url(figure)


def _draw_spreads(axes: Axes, *spreads: Spread) -> None:
    for (mean, deviation), name, colour in zip(
        spreads, ("normal", "anomalous"), ("black", ANOMALY_COLOUR), strict=True
    ):
        axes.plot(mean, color=colour, label=name, marker="." if len(mean) < 20 else None)
        axes.fill_between(
            np.arange(len(mean)), mean - deviation, mean + deviation, color=colour, alpha=0.15, linewidth=0
        )
    axes.set_xlabel("feature (mel band)")
    axes.legend(fontsize=8, frameon=False)

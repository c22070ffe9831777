"""The figures of a leaderboard."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from ..experiments.figure import draw_curve
from ..metrics.curves import CurveKind
from ..metrics.per_song import MAX_FALSE_POSITIVE_RATE, song_scores
from .board import SIGNIFICANCE, Board, Entry
from .drawing import ANOMALY_COLOUR, legend_below, new_axes, short

MOST_CURVES = 10  # each has a colour of its own
MOST_RANKS = 25


def curves_figure(board: Board, kind: CurveKind) -> Figure:
    """Of a large board's songs, an even sample of those with anomalies and of the others."""
    figure, axes = new_axes()
    with_anomalies_first = np.argsort([not song.any() for song in board.songs.labels], kind="stable")
    chosen = with_anomalies_first[:: board.frame_step]

    def draw(entry: Entry, **style: Any) -> None:
        labels, scores = ([songs[index] for index in chosen] for songs in (board.songs.labels, entry.scores))
        draw_curve(axes, labels, scores, kind, label=entry.name, **style)

    for entry in board.methods[:MOST_CURVES]:
        draw(entry, linewidth=1.2)
    for entry, dashes in zip(board.chance, (":", "-", "-.", "--"), strict=False):
        draw(entry, color="grey", linestyle=dashes, linewidth=0.8)
    return legend_below(figure, axes)


def ranks_figure(board: Board) -> Figure:
    """A critical-difference diagram, from the tests in the table of pairs."""
    from pandas import DataFrame
    from scikit_posthocs import critical_difference_diagram  # takes two seconds

    rows = board.ranked
    p_values = np.ones((len(rows), len(rows)))
    for pair in board.pairs:
        p_values[pair.first, pair.second] = p_values[pair.second, pair.first] = pair.p_value
    best = sorted(range(len(rows)), key=lambda index: rows[index].values["mean_rank"])[:MOST_RANKS]
    figure, axes = new_axes()
    drawn = critical_difference_diagram(
        {index: rows[index].values["mean_rank"] for index in best},
        DataFrame(p_values).loc[best, best],
        alpha=SIGNIFICANCE,
        ax=axes,
        left_only=True,
        label_fmt_left="{label}",
        label_props={"fontsize": 7},
        elbow_props={"color": "#57606a", "linewidth": 0.6},
        marker_props={"s": 8},
        text_h_margin=0.1,
    )
    for label in drawn["labels"]:
        row = rows[int(label.get_text())]
        label.set(text=f"{short(row.name, 48)}  {row.values['mean_rank']:.1f}", color="black")
    figure.set_figheight(0.5 - 0.13 * axes.get_ylim()[0])
    return figure


def song_roc_figure(board: Board) -> Figure:
    figure, axes = new_axes()
    for entry in sorted(board.methods, key=lambda entry: -entry.values["song_auc"])[:MOST_CURVES]:
        axes.plot(*roc_curve(*song_scores(board.songs.labels, entry.scores))[:2], label=entry.name)
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.axvspan(0, MAX_FALSE_POSITIVE_RATE, color="grey", alpha=0.1)
    axes.set(xlabel="false-positive rate (partial AUC shaded)", ylabel="true-positive rate")
    return legend_below(figure, axes)


def song_scores_figure(board: Board, entry: Entry) -> Figure:
    figure, axes = new_axes()
    anomalous, means = song_scores(board.songs.labels, entry.scores)
    kinds: dict[str, Any] = {"label": ["without an anomaly", "with one"], "color": ["grey", ANOMALY_COLOUR]}
    axes.hist([means[~anomalous], means[anomalous]], 20, **kinds)
    axes.set(xlabel="mean score", ylabel="songs or clips")
    axes.legend()
    return figure


def controlled_figure(board: Board, changes: Sequence[Mapping[str, Any]], hop_seconds: float, by: str) -> Figure:
    """The share of the changed frames that each method flags when it flags 1% of the others."""
    figure, axes = new_axes()
    labels, place = board.songs.labels, {key: index for index, key in enumerate(board.songs.keys)}
    for entry in board.methods[:MOST_CURVES]:
        threshold = np.quantile(np.concatenate(entry.scores)[np.concatenate(labels) == 0], 0.99)
        flags: dict[float, list[bool]] = defaultdict(list)
        for change in changes:
            song, first = place[change["key"]], int(change["start_seconds"] / hop_seconds)
            span = slice(first, first + int(change["seconds"] / hop_seconds) + 1)
            flags[change[by]] += (entry.scores[song][span][labels[song][span] == 1] > threshold).tolist()
        values = sorted(value for value in flags if flags[value])
        axes.plot([f"{value:g}" for value in values], [np.mean(flags[v]) for v in values], "o-", label=entry.name)
    axes.set(xlabel=by, ylabel="found at 1% false alarms", ylim=(0, 1.02))
    return legend_below(figure, axes)


def loss_figure(losses: Mapping[str, Mapping[str, Any]]) -> Figure:
    """`losses` has each curve's points as sacred logs them, one for each epoch."""
    figure, axes = new_axes(2.0)
    for name, points in losses.items():
        values, style = points["values"], "--" if "val" in name else "-"
        axes.plot(range(1, len(values) + 1), values, style, marker="." if len(values) < 30 else "", label=name)
    axes.set(xlabel="epoch", ylabel="loss")
    axes.locator_params("x", integer=True)
    return legend_below(figure, axes)

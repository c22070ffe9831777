"""The chapters for runs that have no leaderboard: searches, onset detectors and genres."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import dendrogram

from ..experiments.store.stored import StoredRun
from ..methods.budget import Budget
from .blocks import Chapter, Picture, Section
from .drawing import new_axes, short
from .tables import TITLES, plain_table

_COLUMNS = {
    "best_ts_f1_score": "adjusted_f1",
    "best_ts_f1_score_classic": "classic_f1",
    "best_f1_score": "point_f1",
    "auc": "roc_auc",
}


def search_chapter(run: StoredRun, name: str) -> Chapter:
    info, metric = run.json("info"), run.json("config")["params"]["validation_metric"]
    title = TITLES.get(_column(metric), metric)
    points = run.json("search")["validation_scores"]
    results = {"chosen points": info["final_scores"], **{f"chance: {one}": row for one, row in info["chance"].items()}}
    rows = [{"row": one, **{_column(key): value for key, value in row.items()}} for one, row in results.items()]
    rival = max(info["chance"], key=lambda chance: info["chance"][chance][metric])
    answer = [
        f"In {title}, the chosen points score {info['final_scores'][metric]:.3f}. "
        f"The best chance row is {rival}, with {info['chance'][rival][metric]:.3f}.",
        f"The data: {info['dataset']['summary']}.",
        f"A point is one choice of settings. The best on all the data is {info['best_on_all_songs']}.",
        f"Budget: {Budget.among(run.json('config'))}.",
        *(f"{path} never changed the scores." for path in info.get("without_effect", [])),
    ]
    caption = f"Means over {len(info['folds'])} folds, each tested on data that its point was not chosen on."
    by_parameter: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        for parameter, value in re.findall(r"([\w.]+)=(.*?)(?= [\w.]+=|$)", point["point"]):
            by_parameter[parameter][value].append(point["all"])
    pictures = [
        Picture(
            f"by-{parameter}",
            f"The {title} by {parameter}. A dot is a point, and a bar is the mean of those with that value.",
            partial(_parameter_figure, values, parameter, title),
        )
        for parameter, values in by_parameter.items()
    ]
    best_first = [
        {"point": one["point"], _column(metric): one["all"]} for one in sorted(points, key=lambda one: -one["all"])
    ]
    sections = [
        Section("The result to report", tables=[plain_table("result", caption, rows, len(info["chance"]))]),
        Section(
            "By parameter",
            "These figures are on all the data. The best of them was chosen on that data, so it is too high to report.",
            [plain_table("points", f"Every point's {title}, on all the data.", best_first)],
            pictures,
        ),
    ]
    return Chapter(name, run.entry["experiment"]["name"], sections, answer)


def _column(metric: str) -> str:
    """A search names a metric by its function, and a leaderboard by its column."""
    return _COLUMNS.get(metric, metric)


def _parameter_figure(scores: Mapping[str, Sequence[float]], parameter: str, metric: str) -> Figure:
    figure, axes = new_axes(2.4)
    for place, values in enumerate(scores.values()):
        axes.plot([place] * len(values), values, ".", color="tab:blue", alpha=0.6, rasterized=len(values) > 200)
        axes.hlines(fmean(values), place - 0.25, place + 0.25, color="black")
    axes.set_xticks(range(len(scores)), [short(value, 24) for value in scores], rotation=90 if len(scores) > 12 else 0)
    axes.set(xlabel=parameter, ylabel=metric)
    return figure


def onsets_chapter(run: StoredRun, name: str) -> Chapter:
    info = run.json("info")
    titles = {"f_measure": "F", "median_f_measure": "median F by file"}
    keys = ("precision", "recall", *titles, "doubled", "merged")
    rows = [
        {"method": method, **{titles.get(key, key): row[key] for key in keys if key in row}}
        for method, row in info["totals"].items()
    ]
    pictures = [
        Picture(f"songs-{number}", f"The songs' figures under {method}.", partial(_onsets_figure, songs))
        for number, (method, songs) in enumerate(run.json("onsets")["per_song"].items(), 1)
    ]
    note = (
        "An onset is the start of a note. F is the harmonic mean of precision and recall. Doubled counts the onsets "
        "that were found twice, and merged those that share one detection."
    )
    found = " and ".join(f"{row['F']:.3f} for {row['method']}" for row in rows)
    section = Section("Onsets found", note, [plain_table("onsets", f"{info['summary']}.", rows)], pictures)
    return Chapter(name, run.entry["experiment"]["name"], [section], [f"F is {found}.", f"{info['summary']}."])


def _onsets_figure(songs: Sequence[Mapping[str, float]]) -> Figure:
    figure, axes = new_axes(2.4)
    names = {"f_measure": "F", "precision": "precision", "recall": "recall"}
    axes.hist([[song[name] for song in songs] for name in names], 20, range=(0, 1), label=list(names.values()))
    axes.set(ylabel="songs")
    axes.legend()
    return figure


def genres_chapter(run: StoredRun, name: str) -> Chapter:
    fusion, cut = run.json("genres"), run.json("config")["cut"]
    rows = [{"number": n, "genre": one, "fused as": fusion["fused"][one]} for n, one in enumerate(fusion["genres"])]
    pictures = [
        Picture("confusion", "How often each genre is taken for another, by number.", partial(_confusion, fusion)),
        Picture("tree", "Genres that join below the dotted line are fused.", partial(_tree, fusion, cut)),
    ]
    section = Section("Fused genres", "", [plain_table("genres", "Each genre and its group.", rows)], pictures)
    return Chapter(name, run.entry["experiment"]["name"], [section], [run.json("info")["summary"]])


def _confusion(fusion: Mapping[str, Any]) -> Figure:
    figure, axes = new_axes(3.2)
    figure.colorbar(axes.imshow(fusion["confusion"], cmap="Greys", vmin=0, vmax=1, interpolation="none"))
    axes.set(xlabel="predicted genre", ylabel="true genre")
    axes.locator_params(integer=True)
    return figure


def _tree(fusion: Mapping[str, Any], cut: float) -> Figure:
    figure, axes = new_axes(3.2)
    dendrogram(np.array(fusion["tree"]), color_threshold=cut, ax=axes)
    axes.axhline(cut, color="grey", linestyle=":")
    axes.set(xlabel="genre", ylabel="cosine distance")
    return figure


CHAPTERS = {"grid-search": search_chapter, "onsets": onsets_chapter, "genres": genres_chapter}

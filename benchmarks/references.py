"""Make the reference results that ship with the package.

    python -m benchmarks.references [open] [corpus] [open-zoo] [corpus-zoo]

Use an empty STEPMANIA_RUNS. It resumes. The corpus needs STEPMANIA_CORPUS, with Songs/ and sources.tsv.
"""

import csv
import json
import sys
from typing import Any

import numpy as np
from scipy.stats import kendalltau, spearmanr
from tabulate import tabulate

import timesead_stepmania as sm
from timesead_stepmania.dataset.corpus import open_corpus
from timesead_stepmania.dataset.settings import REFERENCE_MANIFEST, DatasetSettings
from timesead_stepmania.experiments.reference import FOLDER, FORMAT_VERSION, results_file
from timesead_stepmania.experiments.store.stored import select_runs
from timesead_stepmania.experiments.table import COLUMNS
from timesead_stepmania.report.board import Board, Entry
from timesead_stepmania.report.leaderboard import leaderboards
from timesead_stepmania.report.naming import settings_key
from timesead_stepmania.storage import runs_folder

from .timing import CORPUS

DATASETS = {"open": {"edition": "open"}, "corpus": {"songs": CORPUS / "Songs", "manifest": "reference"}}
STUDIES = [
    {"presets": "each_song", "methods": "lstm_prediction_filonov,tcn_prediction_munir,knn,eif,iforest,kmeans"},
    {"methods": "tempo_shift_causal,librosa_tempogram,librosa_plp,librosa_beat_track"},
    {"methods": "kmeans,iforest", "features": "rhythm"},
    {"presets": "paper"},
]
ZOOS = {"open": {"features": "flux"}, "corpus": {}}


def write_manifest() -> None:
    record = json.loads(open_corpus(CORPUS / "Songs", DatasetSettings()).manifest())
    with (CORPUS / "sources.tsv").open(encoding="utf-8") as file:
        sources = dict(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    for song in record["songs"]:
        song["source"] = f"https://github.com/{sources['Songs/' + song['name']]}"
    del record["settings"]["features"]
    write(REFERENCE_MANIFEST.name, record, "songs")


def write_results(board: Board) -> None:
    reference = board.newest.json("dataset")["reference"]
    rows = [
        {
            "name": entry.name,
            "settings": settings_key(entry.runs[0]),
            "budget": str(entry.budget),
            "cost": {name: round(entry.cost[name], 1) for name in ("train_seconds", "score_seconds", "peak_mib")},
            **figures(entry),
            "p_value": round(float(entry.p_value or 0), 5),
            "by_song": [None if np.isnan(auc) else round(auc, 4) for auc in entry.by_song.tolist()],
        }
        for entry in board.methods
    ]
    songs = [reference["names"][key] for key in board.songs.keys]
    chance = [{"name": entry.name, **figures(entry)} for entry in board.chance]
    record = {"format_version": FORMAT_VERSION, "songs": songs, "chance": chance, "rows": rows}
    write(results_file(reference["results"], board.songs.score_every).name, record, "rows")


def figures(entry: Entry) -> dict[str, Any]:
    return {
        "values": {name: round(entry.values[name], 5) for name in (*COLUMNS, "vus_pr") if name in entry.values},
        "intervals": {name: np.round(ends, 4).tolist() for name, ends in entry.intervals.items()},
    }


def write(name: str, record: dict[str, Any], listed: str) -> None:
    """With a line for each of the `listed` items, so that a change can be read."""
    lines = ",\n".join(json.dumps(item, ensure_ascii=False) for item in record.pop(listed))
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / name).write_text(f'{json.dumps(record, ensure_ascii=False)[:-1]}, "{listed}": [\n{lines}\n]}}\n', "utf-8")


def print_tables() -> None:
    edition, corpus = (
        {row["name"]: row for row in json.loads((FOLDER / f"{name}-1.json").read_bytes())["rows"]} for name in DATASETS
    )
    columns = ("average_precision", "within_song_auc")

    def cells(row: dict[str, Any]) -> list[str]:
        texts = ["{:.3f} [{:.2f}, {:.2f}]".format(row["values"][name], *row["intervals"][name]) for name in columns]
        return [texts[0] + (" *" if row["p_value"] < 0.05 else ""), texts[1]]

    header = ["Method", *(f"{name}: {COLUMNS[column]}" for name in ("Open edition", "Corpus") for column in columns)]
    print(tabulate([[name, *cells(edition[name]), *cells(corpus[name])] for name in edition], header, "github"))
    for column in columns:
        pair = [[rows[name]["values"][column] for name in edition] for rows in (edition, corpus)]
        print(f"{COLUMNS[column]}: Spearman {spearmanr(*pair)[0]:.2f}, Kendall {kendalltau(*pair)[0]:.2f}")


def main(names: list[str]) -> None:
    for name in names:
        dataset, _, zoo = name.partition("-")
        if name == "corpus":
            write_manifest()
        studies = [{"presets": "zoo", "methods": "all", **ZOOS[dataset]}] if zoo else STUDIES
        tables = [sm.benchmark(**study, **DATASETS[dataset]) for study in studies]
        (board,) = leaderboards(select_runs([runs_folder() / run for table in tables for run in table.run.dropna()]))
        write_results(board)
    print_tables()


if __name__ == "__main__":
    main(sys.argv[1:])

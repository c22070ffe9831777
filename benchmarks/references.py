"""Make the reference results that ship with the package, and read them as rows of a table."""

import csv
import json
from typing import Any

import numpy as np

import timesead_stepmania as sm
from timesead_stepmania.dataset.corpus import open_corpus
from timesead_stepmania.dataset.settings import REFERENCE_MANIFEST, DatasetSettings
from timesead_stepmania.experiments.presets import find_preset, read_preset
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
ZOO = {"presets": "zoo", "methods": "all"}
ZOO_FEATURES = {"open": "flux", "corpus": "mel"}
ZOO_SCORE_EVERY = read_preset(find_preset("zoo"))["score_every"]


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
            "train_windows": entry.budget and entry.budget.train_windows,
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


def make(dataset: str, *, zoo: bool) -> None:
    """The corpus needs `sources.tsv` beside its songs."""
    if dataset == "corpus" and not zoo:
        write_manifest()
    studies = [ZOO | {"features": ZOO_FEATURES[dataset]}] if zoo else STUDIES
    tables = [sm.benchmark(**study, **DATASETS[dataset]) for study in studies]
    (board,) = leaderboards(select_runs([runs_folder() / run for table in tables for run in table.run.dropna()]))
    write_results(board)


def shipped_rows(dataset: str, *, zoo: bool = False) -> list[dict[str, Any]]:
    """With the columns of `sm.benchmark`'s table."""
    record = json.loads(results_file(f"{dataset}-1", ZOO_SCORE_EVERY if zoo else 1).read_bytes())
    return [
        {"method": row["name"], "p_value": row.get("p_value"), "train_windows": row.get("train_windows")}
        | row["values"]
        | row.get("cost", {})
        | {f"{name}_{end}": ends[end == "high"] for name, ends in row["intervals"].items() for end in ("low", "high")}
        for row in record["rows"] + record["chance"]
    ]

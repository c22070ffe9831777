"""The results that ship with the package, for the open edition and the reference corpus."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tabulate import tabulate

from ..dataset.corpus import Corpus
from ..dataset.settings import REFERENCE_MANIFEST, DatasetSettings
from ..editions.pieces import VERSION
from ..features import feature_set
from ..features.declaration import HOP_SAMPLES
from .table import COLUMNS, Row

FOLDER = REFERENCE_MANIFEST.parent
FORMAT_VERSION = 1


def reference_record(corpus: Corpus) -> dict[str, Any] | None:
    """For a run's record: which shipped results its songs and labels have, and each test song's name there."""
    settings = corpus.settings
    own = {name: getattr(settings, name) for name in ("features", "split_seed", "edition", "manifest", "partial")}
    if settings != DatasetSettings(**own) or feature_set(settings.features).hop_samples != HOP_SAMPLES:
        return None
    if settings.edition == "open":
        return {"results": f"open-{VERSION}", "names": {song.key: song.folder.name for song in corpus.test}}
    if settings.manifest == str(REFERENCE_MANIFEST):
        return {"results": "corpus-1", "names": {song.key: corpus.matching.names[song.name] for song in corpus.test}}
    return None


def results_file(name: str, score_every: int) -> Path:
    return FOLDER / (f"{name}.json" if score_every == 1 else f"{name}-every-{score_every}.json")


def reference_rows(record: Mapping[str, Any] | None, score_every: int) -> list[dict[str, Any]]:
    """Each has `by_song`, the AUC within each of the run's songs by its key. Pooled figures need every song."""
    if not (record and (path := results_file(record["results"], score_every)).exists()):
        return []
    results, rows = json.loads(path.read_bytes()), []
    for row in results["rows"]:
        row = row | {"name": f"{row['name']} [reference]"}
        aucs = dict(zip(results["songs"], row["by_song"], strict=True))
        by_song = {key: aucs[name] for key, name in record["names"].items() if aucs.get(name) is not None}
        if set(record["names"].values()) == aucs.keys():
            rows.append(row | {"by_song": by_song})
        elif by_song:
            mean = {"within_song_auc": sum(by_song.values()) / len(by_song)}
            kept = {key: row[key] for key in ("name", "settings", "budget", "train_windows")}
            rows.append(kept | {"values": mean, "by_song": by_song})
    return rows


def placing(record: Mapping[str, Any] | None, score_every: int, own: Mapping[str, Row]) -> str:
    """The `own` rows among the shipped ones, as a table; empty if none are shipped."""
    if not (shipped := {row["name"]: row["values"] for row in reference_rows(record, score_every)}):
        return ""
    columns = [column for column in ("average_precision", "within_song_auc") if column in next(iter(shipped.values()))]
    rows = sorted({**own, **shipped}.items(), key=lambda row: -row[1][columns[0]])
    table = [[place, name, *map(row.get, columns)] for place, (name, row) in enumerate(rows, 1)]
    text = tabulate(table, ["place", "", *(COLUMNS[column] for column in columns)], floatfmt=".3f")
    return f"Among the reference results, which ship with the package:\n\n{text}\n\n"

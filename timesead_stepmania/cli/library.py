"""The commands that look at songs."""

import argparse
import json
from pathlib import Path
from typing import Any

from ..errors import StepManiaError
from .options import add_library, open_library, paths_and_settings


def add_commands(commands: Any) -> None:
    inspect = commands.add_parser("inspect", help="show one song's tempo map and anomalies")
    scan = commands.add_parser("scan", help="list a library: usable, skipped, duplicates, anomaly share")
    analyze = commands.add_parser("analyze", help="test a library for the usual flaws of anomaly benchmarks")
    analyze.add_argument("--out", type=Path, metavar="FILE", help="the page with the figures (default: in the runs)")
    for command, handler in ((inspect, _inspect), (scan, _scan), (analyze, _analyze)):
        add_library(command)
        command.add_argument("--json", action="store_true", help="print JSON")
        command.set_defaults(handler=handler)

    freeze = commands.add_parser("freeze", help="write a manifest from which others can rebuild a dataset")
    add_library(freeze)
    freeze.add_argument("--out", type=Path, required=True, metavar="FILE")
    freeze.set_defaults(handler=_freeze)

    export = commands.add_parser("export", help="write a dataset for TSB-AD or TimeEval, or as .npz")
    add_library(export)
    export.add_argument("--format", required=True, choices=("tsb-ad", "timeeval", "npz"))
    export.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    export.set_defaults(handler=_export)

    fetch = commands.add_parser("fetch", help="download a public pack, or any zip with a checksum")
    fetch.add_argument("source", nargs="?", metavar="NAME|URL", help="without one, lists the named packs")
    fetch.add_argument("--checksum", metavar="sha256:HEX")
    fetch.add_argument("--out", type=Path, default=Path("packs"), metavar="DIR", help="default: packs")
    fetch.set_defaults(handler=_fetch)

    cache = commands.add_parser("cache", help="show the feature cache's size, or clear it")
    cache.add_argument("action", nargs="?", choices=("size", "clear"), default="size")
    cache.set_defaults(handler=_cache)


def _inspect(options: argparse.Namespace) -> None:
    from ..dataset.inspection import inspect_song
    from ..dataset.settings import LABEL_SETS, DatasetSettings
    from ..report.listings import song_text

    paths, settings = paths_and_settings(options)
    if len(paths) != 1:
        raise StepManiaError("inspect takes one song's folder.")
    label_sets = [settings["labels"]] if "labels" in settings else LABEL_SETS
    record = inspect_song(Path(paths[0]), [DatasetSettings.from_options(settings | {"labels": n}) for n in label_sets])
    print(json.dumps(record) if options.json else song_text(record))


def _scan(options: argparse.Namespace) -> None:
    from ..report.listings import library_record, library_text

    record = library_record(open_library(options, quiet=True, allow_empty=True))
    print(json.dumps(record) if options.json else library_text(record))
    if not record["songs"]:
        raise StepManiaError("No usable songs. A song is a folder with an .ssc or .sm file and its audio.")


def _analyze(options: argparse.Namespace) -> None:
    corpus = open_library(options)
    from ..report.analysis import analyse
    from ..report.writing import write_analysis
    from ..storage import runs_folder

    analysis = analyse(corpus)
    page = write_analysis(
        analysis, options.out or runs_folder(corpus.paths) / f"analysis-{corpus.settings.labels}.html"
    )
    print(json.dumps(analysis.record()) if options.json else f"{analysis.text()}\n\nFigures: {page}")


def _freeze(options: argparse.Namespace) -> None:
    from ..outputs import write_outputs
    from ..storage import read_text

    corpus = open_library(options)
    if corpus.settings.controlled:
        raise StepManiaError("Freeze the plain songs. With their manifest, controlled=True gives everyone the same.")
    write_outputs({options.out: corpus.manifest()}, lambda path: '"audio_sha256": ' in read_text(path))
    print(f"{corpus.summary()}\nFingerprint {corpus.fingerprint}. Rebuild it with manifest={options.out}")


def _export(options: argparse.Namespace) -> None:
    from ..dataset.exports import export

    corpus = open_library(options)
    export(corpus, options.format, options.out)
    print(f"{corpus.summary()}\nWritten to {options.out}. Features derive from the music: mind its licence.")


def _fetch(options: argparse.Namespace) -> None:
    from ..songs.fetch import PUBLIC_PACKS, download, find_pack

    if not options.source:
        print("\n".join(f"{name}\n  {pack.url}\n  {pack.terms}" for name, pack in PUBLIC_PACKS.items()))
        return
    pack = find_pack(options.source, options.checksum)
    print(f"Terms: {pack.terms}", flush=True)
    print(f"Saved {download(pack, options.out)}. Give it as songs=PATH; it need not be unpacked.")


def _cache(options: argparse.Namespace) -> None:
    from ..features import cache

    verb, (files, size) = ("Removed ", cache.clear()) if options.action == "clear" else ("", cache.usage())
    print(f"{verb}{files:,} files, {size / 1e6:,.1f} MB in {cache.entries_folder()}")

"""The commands that train."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

SACRED = {
    "run": "train and score one method: run with method=kmeans songs=PATH",
    "benchmark": "several methods, one table: benchmark with paper songs=PATH",
    "grid-search": "tune a method: grid-search with experiments/FILE.yml songs=PATH",
    "onsets": "train an onset detector on steps or annotations: onsets with model=cnn songs=PATH",
    "genres": "fuse the genres that sound alike: genres with songs=PATH",
}


def add_commands(commands: Any) -> None:
    demo = commands.add_parser("demo", help="run the benchmark on a small synthetic pack")
    demo.add_argument("--songs", type=Path, metavar="DIR", help="where to write the pack (default: in the cache)")
    demo.set_defaults(handler=_demo)
    for name, summary in SACRED.items():
        commands.add_parser(name, help=summary)  # for the list only: sacred reads their arguments
    commands.add_parser("methods", help="list the methods and feature sets").set_defaults(handler=_methods)


def run_sacred(name: str, arguments: Sequence[str]) -> None:
    home = f"studies.{name}.experiment" if name in ("onsets", "genres") else f"experiments.{name.replace('-', '_')}"
    module = import_module(f"..{home}", __package__)
    run = module.experiment.run_arguments(arguments)
    if name == "benchmark" and run and not run.unobserved:
        from ..report.writing import write_report

        print(f"Report: {write_report([run.folder], run.folder.parent / 'report.html')}")


def _demo(options: argparse.Namespace) -> None:
    from ..songs.synthetic import write_demo_pack
    from ..storage import cache_folder

    pack = write_demo_pack(options.songs or cache_folder() / "demo")
    print(f"Synthetic songs are in {pack}. Their results show that the pipeline works, and nothing about real music.")
    run_sacred("benchmark", ["with", "paper", "demo", f"songs={str(pack)!r}"])


def _methods(_: argparse.Namespace) -> None:
    from tabulate import tabulate

    from ..features import FEATURE_SETS
    from ..methods.registry import METHODS

    print(tabulate([[method.name, method.family] for method in METHODS.values()], ["method", "family"]))
    print(f"\nFeature sets: {', '.join(FEATURE_SETS)}")

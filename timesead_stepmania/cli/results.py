"""The commands that work on stored runs."""

import argparse
import os
from pathlib import Path
from typing import Any

from ..errors import StepManiaError
from ..storage import runs_folder


def add_commands(commands: Any) -> None:
    report = commands.add_parser("report", help="write an HTML page and tables from stored runs")
    report.add_argument("runs", nargs="*", type=Path, metavar="RUN", help="runs, or folders of them (default: all)")
    report.add_argument("--out", type=Path, metavar="FILE", help="default: report.html in the runs folder")
    report.add_argument(
        "--metric", action="append", default=[], metavar="NAME", help="add a column: one of ours, or module.function"
    )
    report.add_argument(
        "--columns", default="", metavar="NAMES", help="the leaderboard's, such as roc_auc,vus_pr, or all"
    )
    report.add_argument("--export", type=Path, metavar="DIR", help="write every table and figure there, as files")
    report.add_argument("--song", action="append", default=[], metavar="NAME", help="export this song's figure too")
    report.add_argument("--exact", action="store_true", help="thin no statistic, however long that takes")
    report.set_defaults(handler=_report)

    sync = commands.add_parser("sync", help="copy stored runs into MongoDB")
    sync.add_argument("runs", nargs="*", type=Path, metavar="RUN", help="runs, or folders of them (default: all)")
    sync.add_argument("-m", "--mongo_db", metavar="URL", help="default: STEPMANIA_MONGO_URL")
    sync.set_defaults(handler=_sync)

    omniboard = commands.add_parser("omniboard", help="browse the runs in a local Omniboard")
    omniboard.add_argument("--services", type=Path, metavar="DIR", help="default: STEPMANIA_SERVICES or .services")
    omniboard.add_argument("--port", type=int, default=9217)
    omniboard.add_argument("--mongo-port", type=int, help="default: 27217")
    omniboard.add_argument("--outside", action="store_true", help="show the MongoDB in STEPMANIA_MONGO_URL instead")
    omniboard.add_argument("--install-only", action="store_true")
    omniboard.set_defaults(handler=_omniboard)


def _report(options: argparse.Namespace) -> None:
    from ..experiments.layers import as_names
    from ..report.writing import write_report

    paths, page = options.runs or [runs_folder()], options.out or runs_folder() / "report.html"
    choices = {"columns": as_names(options.columns), "export": options.export, "songs": options.song}
    page = write_report(paths, page, options.metric, exact=options.exact, **choices)
    print("The leaderboards are beside it as .csv, .md and .tex, with .pairs.csv and .changes.csv.")
    if options.export:
        print(f"Every table and figure is in {options.export}.")
    print(f"Report: {page}")


def _sync(options: argparse.Namespace) -> None:
    from ..experiments.store.address import URL_VARIABLE, MongoAddress
    from ..experiments.store.mongo import sync
    from ..experiments.store.stored import select_runs

    if not (url := options.mongo_db or os.environ.get(URL_VARIABLE)):
        raise StepManiaError(f"Name the database with {URL_VARIABLE} or -m.")
    address = MongoAddress.parse(url)
    address.require_writable()
    runs = select_runs(options.runs or [runs_folder()])
    count = sync(runs, address)
    print(f"MongoDB at {address} holds {'all' if count == len(runs) else f'{count} of the'} {len(runs)} runs.")
    if count < len(runs):
        print("The others are damaged, as named above, or were deleted from that database and so stay away.")


def _omniboard(options: argparse.Namespace) -> None:
    from ..experiments.store.address import URL_VARIABLE, MongoAddress
    from ..experiments.store.omniboard import serve, serve_outside
    from ..experiments.store.services import install_mongod, install_omniboard

    folder = (options.services or Path(os.environ.get("STEPMANIA_SERVICES") or ".services")).absolute()
    if not options.outside:
        omniboard, mongod = install_omniboard(folder), install_mongod(folder)
        if not options.install_only:
            serve(folder, mongod, omniboard, runs_folder(), port=options.port, mongo_port=options.mongo_port or 27217)
        return
    if options.mongo_port or not os.environ.get(URL_VARIABLE):
        raise StepManiaError(f"--outside takes the whole address from {URL_VARIABLE}: set it, and no --mongo-port.")
    address = MongoAddress.parse(os.environ[URL_VARIABLE])
    address.require_writable()
    omniboard = install_omniboard(folder)
    if not options.install_only:
        serve_outside(folder, omniboard, address, port=options.port)

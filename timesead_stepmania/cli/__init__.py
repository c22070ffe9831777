"""The `timesead-stepmania` command. Each subcommand imports what it needs when it runs, to keep start-up quick."""

import argparse
import io
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from itertools import pairwise

from .. import __version__
from ..compiled import redirect_numba_cache
from ..errors import StepManiaError
from ..lazy_imports import defer_timeseads_imports
from ..processes import tune_own_process
from . import experiments, library, listening, results

_CREDENTIALS = re.compile(r"(?<=://)\S+@")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> None:  # type: ignore[override]
        super().error(_CREDENTIALS.sub("***@", message))


class _CurrentStderr(logging.Handler):
    """Looks the stream up each time, because sacred replaces it to store a run's output."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        tune_own_process()
        defer_timeseads_imports()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    parser = _Parser(prog="timesead-stepmania", description="StepMania songs as an anomaly detection benchmark.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (experiments, library, listening, results):
        group.add_commands(commands)

    logger = logging.getLogger("timesead_stepmania")
    logger.handlers, logger.propagate = [_CurrentStderr()], False
    logger.setLevel(logging.INFO)
    redirect_numba_cache()
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe's encoding lacks most titles' letters
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how Slurm ends a job
    try:
        _require_urls_in_place(arguments)
        if arguments and arguments[0] in experiments.SACRED:
            experiments.run_sacred(arguments[0], arguments[1:])
        else:
            options = parser.parse_args(arguments)
            options.handler(options)
        sys.stdout.flush()
    except StepManiaError as error:
        print(f"error: {_CREDENTIALS.sub('***@', str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:  # a full or read-only disk, wherever it shows
        print(f"error: {error.filename or 'Cannot go on'}: {error.strerror or error}.", file=sys.stderr)
        return 1
    return 0


def _require_urls_in_place(arguments: list[str]) -> None:
    """Anywhere else, a URL would be shown or stored with its password."""
    for before, argument in pairwise(["", *arguments]):
        is_option = before in ("-m", "--mongo_db") or argument.startswith(("-m", "--mongo_db="))
        if re.search(r"mongodb(\+srv)?:/", argument) and not is_option:
            raise StepManiaError("A MongoDB URL belongs after -m, or in STEPMANIA_MONGO_URL.")

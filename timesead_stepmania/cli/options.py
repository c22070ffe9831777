"""`PATH... NAME=VALUE...`: how the commands that read a library take their songs and dataset settings."""

import argparse
import ast
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..dataset.corpus import Corpus


def add_library(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "words",
        nargs="+",
        metavar="PATH|NAME=VALUE",
        help="Songs folders, packs, songs or zips; then dataset settings as for `run`, such as labels=paper",
    )


def paths_and_settings(options: argparse.Namespace) -> tuple[list[str], dict[str, Any]]:
    paths, settings = [], {}
    for word in options.words:
        name, equals, value = word.partition("=")
        if os.path.exists(word) or not (word == "with" or (equals and name.isidentifier())):
            paths.append(word)
        elif name == "songs":
            paths.append(value)
        elif equals:
            settings[name] = _literal(value)
    return paths, settings


def open_library(options: argparse.Namespace, **how: bool) -> "Corpus":
    from ..dataset.corpus import open_corpus
    from ..dataset.settings import DatasetSettings

    paths, settings = paths_and_settings(options)
    return open_corpus(paths, DatasetSettings.from_options(settings), **how)


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text

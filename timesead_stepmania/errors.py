"""The errors that a user can put right. The command line prints them without a traceback."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class StepManiaError(ValueError):
    """Input or a setting that cannot be used; the message names it and the cause."""


class SongError(StepManiaError):
    """One song cannot be used. A library skips it and goes on."""


def require_known(kind: str, name: object, known: Iterable[str]) -> None:
    """Raise unless `name` is among `known`, suggesting the nearest valid one."""
    choices = sorted(known)
    if name in choices:
        return
    nearest = get_close_matches(str(name), choices, n=1, cutoff=0.4)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = ", ".join(choices[:60]) + (f" and {len(choices) - 60} more" if choices[60:] else "")
    raise StepManiaError(f"Unknown {kind} {name!r}.{hint} Choose from: {listed or 'nothing'}.")


def require_positive(settings: Mapping[str, Any], *names: str, kind: Any = int) -> None:
    """None passes."""
    for name in names:
        value = settings[name]
        if value is not None and (isinstance(value, bool) or not (isinstance(value, kind) and value > 0)):
            wanted = "whole number of at least 1" if kind is int else "number above 0"
            raise StepManiaError(f"{name} must be a {wanted}, not {value!r}.")


def require_unused(settings: Mapping[str, Any], defaults: Mapping[str, Any], names: Iterable[str], why: str) -> None:
    """Raise if one of these settings, which can have no effect, was changed."""
    for name in names:
        if settings[name] != defaults[name]:
            raise StepManiaError(f"{name}={settings[name]} would have no effect: {why}.")

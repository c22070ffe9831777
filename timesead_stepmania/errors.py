"""The errors that a user can put right. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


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
    raise StepManiaError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices) or 'nothing'}.")

"""A leaderboard in a few sentences: what beats chance and by how much, on which songs, at which budget."""

from collections import Counter

from .board import Board, Entry
from .leaderboard import FEWEST_SONGS_TO_RESAMPLE
from .tables import TITLES, budget_of
from .terms import LABELS

_MOST_NAMED = 6
_OTHER_METRICS = ("within_song_auc", "adjusted_f1", "point_f1", "classic_f1")


def answer(board: Board) -> list[str]:
    differ = len({entry.budget for entry in board.methods}) > 1
    each = " The leaderboard's CSV file gives each method's." if differ or board.references else ""
    return [*_verdict(board), _songs(board), f"Budget: {budget_of(board)}.{each}"]


def _verdict(board: Board) -> list[str]:
    metric, best = board.ranked_by, board.methods[0]
    rival = _best(board.chance, metric)
    title, level = TITLES[metric], rival.values[metric]
    chance = f"The best chance row is {rival.name.removeprefix('chance: ')}, with {level:.3f}."

    def figures(entries: list[Entry], mark: str = "") -> str:
        named = [
            f"{mark}{one.name}: {one.values[metric]:.3f}, a lead of {one.values[metric] - level:+.3f}"
            for one in entries
        ]
        more = [f"and {len(named) - _MOST_NAMED} more"] if named[_MOST_NAMED:] else []
        return "\n".join(named[:_MOST_NAMED] + more)

    if best.p_value is None:
        why = f"Fewer than {FEWEST_SONGS_TO_RESAMPLE} different songs have anomalies, so there is no test."
        why = "Every figure is a mean over the machines." if board.is_by_machine else why
        return [f"The best in {title} is {figures([best])}.", f"{chance} {why}"]
    here = " run here" if board.references else ""
    if not (winners := [entry for entry in board.methods if entry.beats_chance]):
        none = f"No method{here} is significantly better than the best chance row in {title}."
        return [none, f"{chance} The best method{here} is {figures([best])}."]
    lost = [
        TITLES[name]
        for name in _OTHER_METRICS
        if all(name in entry.values for entry in board.entries)
        and _best(board.chance, name).values[name] >= _best(winners, name).values[name]
    ]
    return [
        f"Better than every chance row in {title}: {len(winners)} of {len(board.methods)} methods{here}.",
        figures(winners, "• "),
        chance + (f" A chance row does as well as these, or better, in {', '.join(lost)}." if lost else ""),
    ]


def _best(entries: list[Entry], metric: str) -> Entry:
    return max(entries, key=lambda entry: entry.values[metric])


def _songs(board: Board) -> str:
    config, packs = board.newest.json("config"), Counter(board.songs.packs).most_common()
    named = [f"{pack} ({count})" for pack, count in packs[:_MOST_NAMED] if pack]
    others = f" and {len(packs[_MOST_NAMED:])} more packs" if packs[_MOST_NAMED:] else ""
    tested = f"Tested on {len(board.songs.keys):,} {'series' if config['dataset'] else 'songs'}"
    tested += f", from {', '.join(named)}{others}." if named else "."
    return tested if config["dataset"] else f"{tested} {LABELS[config['labels']]}"

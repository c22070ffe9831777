"""What a report is made of. The page and the exported files are both written from these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from matplotlib.figure import Figure


class Column(NamedTuple):
    key: str
    title: str
    shown: bool = True  # until the reader chooses
    is_text: bool = False
    meaning: str = ""


class Cell(NamedTuple):
    value: Any  # in full, for CSV
    text: str
    detail: str = ""  # in small print, such as an interval
    is_best: bool = False


def cell_of(value: Any, form: str = "") -> Cell:
    """None and NaN leave it empty."""
    return Cell(None, "") if value is None or value != value else Cell(value, format(value, form))


def with_best(cells: Sequence[Cell], choose: Callable[..., Any] = max) -> list[Cell]:
    """Those that read the same as the best count as best too."""
    best = choose((cell for cell in cells if cell.text), key=lambda cell: cell.value, default=None)
    return [cell._replace(is_best=True) if best and cell.text == best.text else cell for cell in cells]


@dataclass(frozen=True)
class Table:
    name: str  # for its files
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    chance_rows: int = 0  # so many of the last
    records: Sequence[dict[str, Any]] | None = None  # for CSV, where it has more than the cells
    compared: Sequence[str] = ()  # methods, of which a reader can pick two to find their row
    song_numbers: Sequence[int] = ()  # for each row, its song's place on the leaderboard
    dataset: str = ""  # goes before the caption in files, which have no heading above them
    rows_left_out: int = 0

    @property
    def full_caption(self) -> str:
        return f"{self.dataset}. {self.caption}" if self.dataset else self.caption

    def first_rows(self, count: int) -> Self:
        if (extra := len(self.rows) - count) <= 0:
            return self
        kept = {"rows": self.rows[:count], "records": self.records and self.records[:count]}
        return replace(self, **kept, chance_rows=max(self.chance_rows - extra, 0), rows_left_out=extra)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    draw: Callable[[], Figure]
    files: dict[str, bytes] = field(default_factory=dict)  # once drawn, for both the page and an export


@dataclass(frozen=True)
class Section:
    title: str
    note: str = ""
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    items: Sequence[str] = ()
    board: int | None = None  # the leaderboard whose songs can be viewed here


@dataclass(frozen=True)
class Chapter:
    name: str  # its anchor, and the start of its files' names
    title: str
    sections: Sequence[Section]
    answer: Sequence[str] = field(default_factory=list)  # sentences for the top of the page

"""Chapters to one HTML page that works offline."""

import base64
import gzip
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from .blocks import Chapter
from .drawing import vector_files
from .formats import latex_lines, markdown_lines, table_csv
from .terms import terms_in

MOST_BYTES = 14_500_000

_MOST_CHAPTERS = 50
_MOST_PICTURES, _MOST_PICTURES_IN_A_SECTION = 48, 8
_MOST_CELLS = 150_000
_MOST_ITEMS = 50
_ROOM_FOR_VIEWS = 5_000_000


def page_text(title: str, chapters: Sequence[Chapter], views: Callable[[float], Any] | None = None) -> str:
    """`views` gives the songs' views in about so many bytes. They and the tables are thinned until the page fits."""
    shown, left_out = chapters[:_MOST_CHAPTERS], len(chapters[_MOST_CHAPTERS:])
    pictures = _pictures(shown)
    scripts = [(files(__package__) / "report.js").read_text("utf-8")]
    if views:
        from plotly.offline import get_plotlyjs

        scripts.insert(0, get_plotlyjs())
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals |= {"terms_in": terms_in, "most_items": _MOST_ITEMS}
    fixed = {"title": title, "chapters_left_out": left_out, "pictures": pictures, "scripts": scripts}
    fixed["script_hashes"] = " ".join(f"'sha256-{_base64(hashlib.sha256(one.encode()).digest())}'" for one in scripts)
    for attempt in range(20):
        share = 0.7**attempt
        thinned = _within_cells(shown, _MOST_CELLS * share)
        data = {"tables": _downloads(thinned), "boards": views(_ROOM_FOR_VIEWS * share) if views else []}
        packed = _base64(gzip.compress(json.dumps(data, separators=(",", ":")).encode(), 6, mtime=0))
        text = environment.get_template("report.html").render(fixed, chapters=thinned, **data, packed=packed)
        if len(text.encode(errors="replace")) <= MOST_BYTES:
            break
    return text


def _pictures(chapters: Sequence[Chapter]) -> dict[str, dict[str, str]]:
    """As data URLs, by file name and suffix. Drawing is slow, so the chapters share a fixed number."""
    drawn = {}
    for chapter in chapters[:_MOST_PICTURES]:
        wanted = [picture for one in chapter.sections for picture in one.pictures[:_MOST_PICTURES_IN_A_SECTION]]
        for picture in wanted[: max(_MOST_PICTURES // len(chapters), 1)]:
            contents = vector_files(picture)
            drawn[f"{chapter.name}-{picture.name}"] = {
                "svg": f"data:image/svg+xml;base64,{_base64(contents['.svg'])}",
                "pdf": f"data:application/pdf;base64,{_base64(contents['.pdf'])}",
            }
    return drawn


def _within_cells(chapters: Sequence[Chapter], cells: float) -> list[Chapter]:
    """Only the longest tables lose rows."""
    tables = [table for chapter in chapters for section in chapter.sections for table in section.tables]
    rows = max((len(table.rows) for table in tables), default=0)
    while sum(min(len(table.rows), rows) * len(table.columns) for table in tables) > cells:
        rows = rows * 9 // 10
    return [
        replace(
            chapter,
            sections=[
                replace(one, tables=[table.first_rows(rows) for table in one.tables]) for one in chapter.sections
            ],
        )
        for chapter in chapters
    ]


def _downloads(chapters: Sequence[Chapter]) -> dict[str, Any]:
    return {
        f"{chapter.name}-{table.name}": {
            "csv": [[table_csv(table).removesuffix("\n"), [], "", ""]],
            "md": markdown_lines(table),
            "tex": latex_lines(table),
        }
        for chapter in chapters
        for section in chapter.sections
        for table in section.tables
    }


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()

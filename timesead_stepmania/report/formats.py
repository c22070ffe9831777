"""A table as CSV, Markdown and LaTeX. Names are other people's text, and stay text in each."""

import csv
import html
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .blocks import Cell, Column, Table

_LATEX_SIGNS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*-`!?"},  # TeX would take them for options, or join them to ligatures
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}
_LATEX_LETTERS = re.compile("[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")  # all that pdflatex sets without a package
_LINES_ON_A_PAGE = 48
_CHARACTERS_IN_AN_EM = 1.9


class Line(NamedTuple):
    """Kept apart by column, so that the page can join those that its reader has chosen."""

    before: str
    cells: Sequence[str] = ()
    between: str = ""
    after: str = ""


def joined(lines: Sequence[Line], columns: Sequence[Column]) -> str:
    def text(line: Line) -> str:
        shown = (cell for cell, column in zip(line.cells, columns, strict=False) if column.shown)
        return f"{line.before}{line.between.join(shown)}{line.after}\n"

    return "".join(map(text, lines))


def table_texts(table: Table) -> dict[str, str]:
    """By suffix. CSV has every column."""
    return {
        ".csv": table_csv(table),
        ".md": joined(markdown_lines(table), table.columns),
        ".tex": joined(latex_lines(table), table.columns),
    }


def table_csv(table: Table) -> str:
    if table.records is not None:
        return records_csv(table.records)
    keys = [column.key for column in table.columns]
    return records_csv([{key: cell.value for key, cell in zip(keys, row, strict=True)} for row in table.rows])


def records_csv(records: Sequence[dict[str, Any]]) -> str:
    names = list(dict.fromkeys(name for record in records for name in record))
    rows: list[list[Any]] = [names, *([record.get(name) for name in names] for record in records)]
    csv.writer(text := io.StringIO()).writerows([*map(spreadsheet_text, row)] for row in rows)
    return text.getvalue()


def spreadsheet_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def markdown_lines(table: Table) -> list[Line]:
    def text(cell: Cell, column: Column) -> str:
        plain = _markdown(cell.text) if column.is_text else cell.text
        return f"{f'**{plain}**' if cell.is_best else plain} {cell.detail}".strip()

    rows = [
        [_markdown(column.title) for column in table.columns],
        [":--" if column.is_text else "--:" for column in table.columns],
        *([*map(text, row, table.columns)] for row in table.rows),
    ]
    return [Line(f"{_markdown(table.full_caption)}\n"), *(Line("| ", row, " | ", " |") for row in rows), Line("")]


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]|$~]|\b_|_\b", r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))


def latex_lines(table: Table) -> list[Line]:
    """One float for each page that the rows need. The default columns fit the 345 pt of the class `article`."""
    text_ems = 17 if sum(column.is_text and column.shown for column in table.columns) < 2 else 8
    widths = [text_ems if column.is_text else 5 for column in table.columns]
    header = [
        _wrapped(column.title, width, "b", is_text=column.is_text)
        for column, width in zip(table.columns, widths, strict=True)
    ]
    first_chance, lines = len(table.rows) - table.chance_rows, [Line(r"% Needs \usepackage{booktabs,graphicx}.")]
    for page, indices in enumerate(_pages(table, text_ems)):
        caption = _latex(table.full_caption) if page == 0 else "Continued."
        lines += [
            Line(r"\clearpage" if page else ""),
            Line(rf"\begin{{table}}[htbp]\centering\caption{{{caption}}}\smallskip"),
            Line(r"\footnotesize\setlength{\tabcolsep}{4pt}\sbox0{%"),
            Line(r"\begin{tabular}{@{}", ["l" if column.is_text else "r" for column in table.columns], "", "@{}}"),
            Line("\\toprule\n", header, " & ", " \\\\\n\\midrule"),
        ]
        for index in indices:
            cells = [*map(_latex_cell, table.rows[index], table.columns, widths)]
            lines.append(Line("\\midrule\n" if index == first_chance != indices[0] else "", cells, " & ", r" \\"))
        lines += [
            Line("\\bottomrule\n\\end{tabular}}%"),
            Line(r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi"),
            Line(r"\end{table}"),
        ]
    return lines


def _pages(table: Table, text_ems: int) -> Iterator[range]:
    first, used = 0, math.ceil(len(table.full_caption) / 55)
    for index, row in enumerate(table.rows):
        longest = max(len(cell.text) for cell in row)
        height = max(math.ceil(longest / text_ems / (_CHARACTERS_IN_AN_EM - 0.3)), 1 + any(cell.detail for cell in row))
        if (used := used + height) > _LINES_ON_A_PAGE and index > first:
            yield range(first, index)
            first, used = index, height
    yield range(first, len(table.rows))


def _latex_cell(cell: Cell, column: Column, ems: int) -> str:
    if column.is_text:
        return _wrapped(cell.text, ems, "t", is_text=True)
    text = _latex_number(cell.text)
    text = rf"\textbf{{{text}}}" if cell.is_best else text
    detail = _latex_number(cell.detail)
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\\{{\tiny {detail}}}\end{{tabular}}" if detail else text


def _latex_number(text: str) -> str:
    return text.replace("%", r"\%").replace("±", r"$\pm$").replace("-", "$-$").replace("<", "$<$")


def _wrapped(text: str, ems: int, anchor: str, *, is_text: bool) -> str:
    if len(text) <= ems * _CHARACTERS_IN_AN_EM:
        return _latex(text)
    # A long name has no spaces to break at.
    pieces = re.sub(rf"[_./=-](?=\S)|[^\s_./=-]{{{2 * ems}}}", "\\g<0>\0", text).split("\0")
    body = r"\allowbreak{}".join(map(_latex, pieces))
    return rf"\parbox[{anchor}]{{{ems}em}}{{\ragged{'right' if is_text else 'left'}\strut {body}\strut}}"


def _latex(text: str) -> str:
    return "".join(map(_latex_character, unicodedata.normalize("NFC", re.sub(r"\s+", " ", text))))


def _latex_character(character: str) -> str:
    if character in _LATEX_SIGNS or _LATEX_LETTERS.match(character):
        return _LATEX_SIGNS.get(character, character)
    if not character.isprintable():
        return ""
    # XeLaTeX and LuaLaTeX take any script, but pdflatex would stop.
    nearest = re.sub(r"[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", character)) or "?"
    return rf"\ifdefined\Umathchar {character}\else {nearest}\fi{{}}"

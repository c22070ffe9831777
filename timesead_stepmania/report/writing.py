"""The files of `report` and `analyze`."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..errors import StepManiaError, require_known
from ..outputs import write_outputs
from ..storage import read_text
from . import tables
from .analysis import Analysis
from .analysis_section import analysis_section
from .blocks import Chapter, Picture
from .contents import MOST_ILLUSTRATED_BOARDS, Contents, read_contents
from .drawing import vector_files
from .explorer import song_views
from .formats import records_csv, table_texts
from .page import page_text
from .song_views import scores_figure, song_figure

Files = dict[Path, str | bytes]


def write_report(
    paths: Sequence[Path],
    page: Path,
    extra_metrics: Sequence[str] = (),
    *,
    columns: Sequence[str] = (),
    export: Path | None = None,
    songs: Sequence[str] = (),
    exact: bool = False,
) -> Path:
    """Also writes the leaderboards beside `page`, and every table and figure in the folder `export`."""
    _require_html(page)
    if songs and export is None:
        raise StepManiaError("--song needs --export FOLDER, for its figure.")
    contents = read_contents(paths, extra_metrics, columns, exact=exact)
    files = {page.with_suffix(suffix): text for suffix, text in _beside(contents).items()}
    if export is not None:
        files |= _song_files(contents, songs, export) | _exported(contents.chapters, export)
    viewed = contents.boards[:MOST_ILLUSTRATED_BOARDS], contents.corpora[:MOST_ILLUSTRATED_BOARDS]
    views = partial(song_views, *viewed, page.absolute().parent) if contents.boards else None
    write_outputs(files | {page: page_text("StepMania benchmark report", contents.chapters, views)}, _is_version_1)
    return page.absolute()


def write_analysis(analysis: Analysis, page: Path) -> Path:
    _require_html(page)
    chapter = Chapter("analysis", analysis.summary, [analysis_section(analysis)])
    write_outputs({page: page_text("StepMania dataset analysis", [chapter])}, _is_version_1)
    return page.absolute()


def _beside(contents: Contents) -> dict[str, str | bytes]:
    """By suffix, each with all the leaderboards."""
    boards, texts = contents.boards, [*map(table_texts, contents.leaderboards)]
    return {
        ".csv": records_csv(tables.table_rows(boards)),
        **{suffix: "".join(text[suffix] for text in texts) for suffix in (".md", ".tex")},
        ".pairs.csv": records_csv([row for board in boards for row in tables.pair_rows(board)]),
        ".changes.csv": records_csv([row for board in boards for row in tables.change_rows(board)]),
    }


def _exported(chapters: Sequence[Chapter], folder: Path) -> Files:
    return {
        folder / f"{chapter.name}-{block.name}{suffix}": content
        for chapter in chapters
        for section in chapter.sections
        for blocks, files_of in ((section.tables, table_texts), (section.pictures, vector_files))
        for block in blocks
        for suffix, content in files_of(block).items()  # type: ignore[arg-type]
    }


def _song_files(contents: Contents, names: Sequence[str], folder: Path) -> Files:
    """A song is named as `Pack/Song`, or by its folder alone."""
    known = {short for board in contents.boards for name in board.songs.names for short in _spellings(name)}
    for name in names:
        require_known("test song", name, known)
    files: Files = {}
    for number, (board, corpus) in enumerate(zip(contents.boards, contents.corpora, strict=True), 1):
        at_hand = {song.key: song for song in corpus.test} if corpus else {}
        for index, name in enumerate(board.songs.names):
            if _spellings(name).isdisjoint(names):
                continue
            scores, song = (
                {entry.name: entry.scores[index] for entry in board.methods},
                at_hand.get(board.songs.keys[index]),
            )
            draw = partial(scores_figure, board.songs.labels[index], board.methods[0].scores[index], board.hop_seconds)
            picture = Picture("", "", partial(song_figure, song, scores) if song else draw)
            stem = f"board{number}-song{index + 1}-{re.sub(r'[^A-Za-z0-9]+', '-', name)[-80:].strip('-')}"
            files |= {folder / f"{stem}{suffix}": content for suffix, content in vector_files(picture).items()}
    return files


def _spellings(name: str) -> set[str]:
    return {name, name.rpartition("/")[2]}


def _require_html(page: Path) -> None:
    if page.suffix.lower() not in (".html", ".htm"):
        raise StepManiaError(f"The page's name must end in .html, unlike {page}.")


def _is_version_1(path: Path) -> bool:
    """Whether the first release wrote this page or table. It wrote the page last."""
    page = path if path.suffix.lower() in (".html", ".htm") else path.with_suffix(".html")
    if not (page.is_file() and re.search("<title>StepMania (benchmark report|dataset analysis)<", read_text(page))):
        return False
    is_table = re.match(r"dataset,method,|.*\. Budget: |\s*\Z", read_text(path))
    return path == page or (bool(is_table) and path.stat().st_mtime < page.stat().st_mtime + 2)

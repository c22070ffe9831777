"""A leaderboard's chapter: which tables and figures it has, in which order."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..dataset.corpus import Corpus
from ..errors import StepManiaError
from ..experiments.figure import CURVES
from ..experiments.machine_tables import machine_table
from ..metrics import BY_NAME
from ..studies.genres import fusion as genres
from . import figures, tables
from .analysis import analyse
from .analysis_section import analysis_section
from .answer import answer
from .blocks import Chapter, Picture, Section, Table
from .board import Board

_KINDS_OF_CHANGE = (
    "Each figure is the mean ROC AUC of a change's frames against the normal frames of its song; guessing gives 0.5. "
    "A step jumps to another tempo and holds it, a ramp slides one way, and rubato swings both ways. "
    "The size is the distance from the main tempo."
)


def board_chapter(board: Board, place: int, leaderboard: Table, corpus: Corpus | str | None) -> Chapter:
    """`corpus` is its songs, or why they are not at hand, or None for a chapter of tables alone."""
    songs = Section("Songs", "", [tables.songs_table(board)], board=place)
    sections = [Section("Leaderboard", tables=[leaderboard]), songs, *_comparisons(board)]
    sections += _machines(board) if board.is_by_machine else [] if corpus is None else _curves(board)
    sections += [*_losses(board), Section("Time and memory", tables=[tables.cost_table(board)])]
    if isinstance(corpus, Corpus) and board.frame_step > 1:
        note = (
            "To save time, this and the genres are left out. `report --exact` adds them, and `analyze` gives it alone."
        )
        sections.append(Section("Analysis of the dataset", note))
    elif isinstance(corpus, Corpus):
        sections += [_by_genre(board, corpus), analysis_section(analyse(corpus))]
    elif corpus and not board.is_by_machine:
        note = f"The analysis and the spectrograms need the songs, which are not at hand: {corpus}"
        sections.append(Section("Analysis of the dataset", note))
    if skipped := board.newest.json("dataset").get("skipped"):
        items = [f"{song['name']}: {song['cause']}" for song in skipped]
        sections.append(Section(f"Skipped songs: {len(skipped)}", items=items))
    sections = [replace(one, tables=[replace(table, dataset=board.title) for table in one.tables]) for one in sections]
    return Chapter(f"board{place + 1}", board.title, sections, answer(board))


def _comparisons(board: Board) -> Iterator[Section]:
    if board.pairs:
        caption = (
            "A critical-difference diagram. Each row is at its mean rank by within-song AUC, and 1 is best. "
            "A bar joins rows that Wilcoxon's test cannot tell apart."
        )
        caption += f" The best {figures.MOST_RANKS} are drawn." if len(board.ranked) > figures.MOST_RANKS else ""
        note = "Two methods can differ even where their intervals overlap, since a song that is hard is hard for both."
        ranks = Picture("ranks", caption, partial(figures.ranks_figure, board))
        yield Section("Pairs of methods", note, [tables.pairs_table(board)], [ranks])
    if board.by_change:
        by_aspect = [tables.change_table(board, aspect) for aspect in board.by_change]
        yield Section("By the kind, size and length of the change", _KINDS_OF_CHANGE, by_aspect)


def _machines(board: Board) -> list[Section]:
    by_method = [
        tables.plain_table(
            f"machines-{number}", f"{entry.name}.", machine_table(entry.runs[0].json("info")["machines"])
        )
        for number, entry in enumerate(board.methods, 1)
    ]
    return [Section("By machine", "Each type has its own model. pAUC is the AUC up to 10% false alarms.", by_method)]


def _curves(board: Board) -> list[Section]:
    best = f"the best {figures.MOST_CURVES} methods" if len(board.methods) > figures.MOST_CURVES else "each method"
    best += f", on one song in {board.frame_step}" if board.frame_step > 1 else ""
    curves = [
        Picture(f"curves-{kind}", f"The {title} curves of {best}.", partial(figures.curves_figure, board, kind))
        for kind, title in CURVES.items()
    ]
    note = "Point-wise curves count frames, and adjusted range curves count passages. Higher is better."
    sections = [Section("Precision and recall", note, pictures=curves)]
    sections.append(Section("By pack", tables=[_by_pack(board, "average_precision")]))
    if board.hop_seconds and (changes := board.newest.json("dataset").get("controlled_changes")):
        draw = partial(figures.controlled_figure, board, changes, board.hop_seconds)
        pictures = [Picture(f"found-by-{by}", f"By {by}.", partial(draw, by)) for by in ("ratio", "seconds")]
        sections.append(Section("Synthetic tempo changes, by ratio and length", pictures=pictures))
    if "song_auc" in board.methods[0].values:
        first = board.methods[0]
        pictures = [
            Picture("song-roc", "ROC curves of the mean scores.", partial(figures.song_roc_figure, board)),
            Picture("song-scores", f"Those of {first.name}.", partial(figures.song_scores_figure, board, first)),
        ]
        by_pack = [_by_pack(board, metric) for metric in ("song_auc", "song_partial_auc")]
        sections.append(Section("One score for each song or clip", "", by_pack, pictures))
    return sections


def _by_pack(board: Board, metric: str) -> Table:
    return tables.parts_table(board, board.by_part(board.songs.packs, BY_NAME[metric]), "pack", metric)


def _losses(board: Board) -> Iterator[Section]:
    pictures = []
    for number, entry in enumerate(board.methods, 1):
        if losses := {name: points for name, points in entry.runs[0].json("metrics").items() if "loss" in name}:
            pictures.append(Picture(f"loss-{number}", f"{entry.name}.", partial(figures.loss_figure, losses)))
    if pictures:
        note = "Dashed curves are on held-out training songs. One that still falls could gain from more epochs."
        yield Section("Loss curves", note, pictures=pictures)


def _by_genre(board: Board, corpus: Corpus) -> Section:
    title, tags = "By fused genre", {song.key: genres.genre_of(song) for song in corpus.test}
    if (tagged := sum(map(bool, tags.values()))) < len(tags) / 2:
        return Section(title, f"Too few songs are tagged: {tagged} of the {len(tags)} test songs have a #GENRE.")
    try:
        songs = genres.tagged_songs(corpus)
    except StepManiaError as error:
        return Section(title, str(error))
    groups = [corpus.groups[song.key] for song in songs]
    fused = genres.fuse_genres(genres.mar_features(songs), [*map(genres.genre_of, songs)], groups).fused
    parts = board.by_part(
        [fused.get(tags[key], "rare or untagged") for key in board.songs.keys], BY_NAME["average_precision"]
    )
    return Section(
        title, "Genres that sound alike count as one.", [tables.parts_table(board, parts, "genre", "average_precision")]
    )

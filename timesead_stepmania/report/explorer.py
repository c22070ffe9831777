"""What the page needs to draw each song, thinned to fit a number of bytes. Audio is linked, and never copied."""

import base64
import io
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from matplotlib import colormaps
from PIL import Image

from ..dataset.corpus import Corpus
from ..dataset.labelled_song import LabelledSong
from ..dataset.labels import ranges_of
from ..features.declaration import FRAME_RATE
from .board import Board, Entry

_STEPS = (1, 2, 4, 8, 16)  # frames to a point
_MOST_SONGS = 1000  # each takes some 10 ms
_MOST_POINTS = 8000
_PICTURE_ROWS = 64
_BYTES_FOR_A_PICTURE_COLUMN, _BYTES_FOR_A_CURVE, _BYTES_FOR_A_SONG = 9, 20, 500
_PALETTE = colormaps["magma"](np.arange(256), bytes=True)[:, :3]


def song_views(boards: Sequence[Board], corpora: Sequence[Corpus | None], folder: Path, room: float) -> list[Any]:
    """For each board. `folder` is the page's, and `room` the bytes that they may take, roughly."""

    def size(step: int) -> float:
        return sum(
            math.ceil(len(song) / step) * (len(_drawn(board)) + _BYTES_FOR_A_PICTURE_COLUMN * (corpus is not None))
            + len(_drawn(board)) * _BYTES_FOR_A_CURVE
            + _BYTES_FOR_A_SONG
            for board, corpus in zip(boards, corpora, strict=True)
            for song in board.songs.labels
        )

    count = sum(len(board.songs.keys) for board in boards)
    most_share = min(_MOST_SONGS / max(count, 1), 1)
    step = next((step for step in _STEPS if size(step) * most_share <= room), _STEPS[-1])
    share = min(room / max(size(step), 1), most_share)
    return [_board_views(board, corpus, folder, step, share) for board, corpus in zip(boards, corpora, strict=True)]


def _drawn(board: Board) -> list[Entry]:
    return board.methods + [entry for entry in board.chance if entry.name == "chance: quietness"]


def _board_views(board: Board, corpus: Corpus | None, folder: Path, step: int, share: float) -> dict[str, Any]:
    # Evenly from the best method's best song to its worst, so that the views flatter nobody.
    order = np.argsort(-board.methods[0].by_song, kind="stable")
    kept = order[np.linspace(0, len(order) - 1, math.ceil(len(order) * share)).round().astype(int)].tolist()
    at_hand = {song.key: song for song in corpus.test} if corpus else {}
    hop, views = board.hop_seconds, {}
    for index in kept:
        labels = board.songs.labels[index]
        own_step = max(step, math.ceil(len(labels) / _MOST_POINTS))
        views[index] = {
            "name": board.songs.names[index],
            "end": len(labels) * (hop or 1),
            "spacing": own_step * (hop or 1),
            "labels": np.multiply(ranges_of(labels), hop or 1).round(3).tolist(),
            "scores": [_curve(entry.scores[index], own_step) for entry in _drawn(board)],
        }
        if song := at_hand.get(board.songs.keys[index]):
            views[index] |= _music(song, folder, views[index]["spacing"])
    notes = [f"A point is the highest score of {step} frames."] if step > 1 else []
    if len(kept) < len(order):
        notes.append(
            f"To keep the page small, {len(kept):,} of the {len(order):,} songs have a view, evenly from the best "
            "method's best to its worst. `report --export FOLDER --song NAME` draws any other."
        )
    return {
        "unit": "seconds" if hop else "frame",
        "methods": [{"name": entry.name, "threshold": _threshold(board, entry)} for entry in _drawn(board)],
        "songs": views,
        "first": kept[len(kept) // 2] if kept else None,
        "note": " ".join(notes),
    }


def _threshold(board: Board, entry: Entry) -> float | None:
    """The first seed's, like the scores. Each machine has its own, and only their mean is stored."""
    values = entry.run.json("info")["scores"] if entry.run else entry.values
    return None if board.is_by_machine else values.get("adjusted_threshold")


def _curve(scores: np.ndarray, step: int) -> list[Any]:
    """The lowest and the highest point, and a byte for each point's place between them."""
    points = np.maximum.reduceat(scores, np.arange(0, len(scores), step)).astype(float)
    low, high = points.min(), points.max()
    levels = np.rint((points - low) / ((high - low) or 1) * 255).astype(np.uint8)
    return [float(f"{low:.7g}"), float(f"{high:.7g}"), base64.b64encode(levels.data).decode()]


def _music(song: LabelledSong, folder: Path, spacing: float) -> dict[str, Any]:
    mel = song.recording.features("mel")
    columns = max(round(len(mel) / max(spacing * FRAME_RATE, 1)), 1)
    levels = Image.fromarray(np.ascontiguousarray(mel.T[::-1])).resize((columns, _PICTURE_ROWS), Image.Resampling.BOX)
    colours = _PALETTE[(np.asarray(levels) * 255).astype(np.uint8)]
    Image.fromarray(colours).save(picture := io.BytesIO(), "WEBP", quality=40, method=2)
    starts, bpms = np.transpose(song.sheet.tempo.segments)
    is_playable = song.store.archive is None and song.controlled_changes is None
    return {
        "title": f"{song.sheet.title} by {song.sheet.artist}{', synthetic' if song.is_synthetic else ''}",
        "picture": f"data:image/webp;base64,{base64.b64encode(picture.getvalue()).decode()}",
        "tempo": [(starts - song.facts.lead_in_seconds).clip(min=0).round(3).tolist(), bpms.round(2).tolist()],
        "audio": _link(song.audio, folder) if is_playable else None,
    }


def _link(file: Path, folder: Path) -> str:
    """Relative, so that a page which is passed on does not tell the folders above both, such as a user's name."""
    try:
        return "./" + quote(os.fsencode(Path(os.path.relpath(file, folder)).as_posix()))
    except ValueError:  # on another drive
        return file.as_uri()

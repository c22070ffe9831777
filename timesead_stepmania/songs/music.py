"""Choose a song's audio file as the game does, except that a preview clip is never taken for the song."""

import os
import re
import unicodedata
from pathlib import Path

from ..errors import SongError
from .audio import declared_seconds
from .library import SongFolder
from .simfile import Sheet

AUDIO_SUFFIXES = (".mp3", ".oga", ".ogg", ".wav", ".opus", ".flac", ".m4a", ".mp4")
_CLIP_NAME = re.compile(r"^intro|preview|sample")


def find_audio(folder: SongFolder, sheet: Sheet) -> tuple[Path, list[str]]:
    """The song's audio, with a remark if #MUSIC did not name it."""
    if named := find_named(folder, sheet.music):
        return named, []
    if not sheet.music:
        missing = "#MUSIC is empty"
    elif _target(folder, sheet.music).is_relative_to(folder.boundary):
        missing = f"{sheet.music} not found"
    else:
        missing = f"{sheet.music} lies outside the library"
    if sheet.music_from_charts:
        raise SongError(f"the charts' own #MUSIC is not usable: {missing}")

    names = [name for name in folder.files if name.lower().endswith(AUDIO_SUFFIXES)]
    if not names:
        raise SongError(f"{missing} and the folder has no other audio file")
    own_words = fold(f"{sheet.title} {sheet.music} {folder.path.name}")
    songs = [name for name in names if not _is_clip(fold(name), fold(sheet.preview), own_words)]
    if not songs:
        raise SongError(f"{missing} and the folder has only a preview clip ({names[0]})")
    # An .mp4 is usually a background video, so it comes last.
    songs.sort(key=lambda name: name.lower().endswith(".mp4"))
    stem = fold(Path(sheet.music.replace("\\", "/")).stem)
    songs = [name for name in songs if fold(Path(name).stem) == stem] or songs
    if len(songs) > 1:
        seconds = {name: declared_seconds(folder.store, folder.path / name) for name in songs}
        songs = [name for name in songs if seconds[name] >= 0.8 * max(seconds.values())]
    others = f", the first of {len(songs)} candidates" if len(songs) > 1 else ""
    return folder.path / songs[0], [f"{missing}; {songs[0]} is used{others}"]


def find_named(folder: SongFolder, music: str) -> Path | None:
    """The file that a #MUSIC value names, ignoring case; None if it is missing or outside the library."""
    if music in folder.files:
        return folder.path / music
    target = _target(folder, music)
    if not target.is_relative_to(folder.boundary) or folder.path.is_relative_to(target):
        return None
    found = Path(os.path.commonpath([target, folder.path]))
    *inner, last = target.relative_to(found).parts
    for depth, part in enumerate([*inner, last]):
        listing = folder.store.list(found)
        names = listing.folders if depth < len(inner) else listing.files
        name = part if part in names else next((name for name in names if fold(name) == fold(part)), None)
        if name is None:
            return None
        found /= name
    return found


def _target(folder: SongFolder, music: str) -> Path:
    return Path(os.path.normpath(folder.path / music.replace("\\", "/")))


def fold(name: str) -> str:
    # macOS stores accented names decomposed.
    return unicodedata.normalize("NFC", name).casefold()


def _is_clip(name: str, preview: str, own_words: str) -> bool:
    hint = _CLIP_NAME.search(name)
    return name == preview or (hint is not None and hint[0] not in own_words)

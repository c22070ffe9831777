"""A dataset frozen to checksums, settings, split, labels and credits, from which others can rebuild it."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from ..errors import StepManiaError
from ..features import feature_set
from ..storage import write_text
from .labelled_song import LabelledSong
from .settings import DatasetSettings

FORMAT_VERSION = 1

# The manifest lists what these chose, so they are recorded but not applied again.
_NAME_FILTERS = ("packs", "song_list", "manifest")


@dataclass(frozen=True)
class FrozenSong:
    name: str
    title: str
    artist: str
    credit: str
    audio_sha256: str
    side: str
    group: str
    frames: int
    anomalies: list[list[int]]


@dataclass(frozen=True)
class Manifest:
    path: Path
    frozen_settings: dict[str, Any]
    features_version: int
    songs: list[FrozenSong]

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            record = json.loads(path.expanduser().read_bytes())
            if record["format_version"] != FORMAT_VERSION:
                raise ValueError(f"its format version is {record['format_version']}; upgrade timesead-stepmania")
            songs = [FrozenSong(**song) for song in record["songs"]]
            return cls(path, dict(record["settings"]), record["features_version"], songs)
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else getattr(error, "strerror", error)
            raise StepManiaError(f"Cannot use {path} as a manifest: {cause}.") from None

    def settings(self, given: DatasetSettings) -> DatasetSettings:
        """The frozen settings. A given one that is neither the default nor the frozen value is an error."""
        # Controlled anomalies are made from the frozen songs afterwards.
        own = {name: value for name, value in asdict(given).items() if name.startswith("controlled")}
        if self.frozen_settings.get("controlled"):
            raise StepManiaError(f"{self.path} lists stretched songs. Freeze the plain ones, and add controlled=True.")
        own |= dict.fromkeys(_NAME_FILTERS) | {"manifest": str(self.path)}
        frozen = DatasetSettings.from_options(self.frozen_settings | own)
        defaults = asdict(DatasetSettings(labels=given.labels)) | {"labels": DatasetSettings.labels}
        for name, value in asdict(given).items():
            if name != "manifest" and value not in (defaults[name], getattr(frozen, name)):
                raise StepManiaError(
                    f"{self.path} fixes {name} at {getattr(frozen, name)!r}; leave out {name}={value}."
                )
        if self.features_version != feature_set(frozen.features).version:
            raise StepManiaError(f"{self.path} was made with another version of the {frozen.features} features.")
        return frozen

    def select(self, songs: list[LabelledSong]) -> tuple[list[LabelledSong], list[LabelledSong], dict[str, str]]:
        """Training songs, test songs and copy groups exactly as frozen, or an error that lists what differs."""
        by_audio = defaultdict(list)
        for song in songs:
            by_audio[song.recording.checksum].append(song)
        folder_names = {song.folder.name for song in songs}
        sides: dict[bool, list[LabelledSong]] = {True: [], False: []}
        groups, differences = {}, []
        for frozen in self.songs:
            candidates = by_audio[frozen.audio_sha256]
            equal = [
                s for s in candidates if (s.frames, [*map(list, s.anomalies)]) == (frozen.frames, frozen.anomalies)
            ]
            if equal:
                song = min(equal, key=lambda song: song.name != frozen.name)
                candidates.remove(song)
                sides[frozen.side == "train"].append(song)
                groups[song.key] = frozen.group
            elif candidates:
                differences.append(f"{frozen.name}: same audio, but its timing gives other labels")
            else:
                found = frozen.name.rpartition("/")[2] in folder_names
                differences.append(f"{frozen.name}: {'its audio differs' if found else 'missing or unusable'}")
        if differences:
            raise StepManiaError("\n  ".join([f"{len(differences)} songs differ from {self.path}:", *differences]))
        return sides[True], sides[False], groups


def write_manifest(
    path: Path, settings: DatasetSettings, sides: dict[str, list[LabelledSong]], groups: dict[str, str]
) -> None:
    songs = [
        FrozenSong(
            name=song.name,
            title=song.sheet.title,
            artist=song.sheet.artist,
            credit=song.sheet.credit,
            audio_sha256=song.recording.checksum,
            side=side,
            group=groups[song.key],
            frames=song.frames,
            anomalies=[list(anomaly) for anomaly in song.anomalies],
        )
        for side, side_songs in sides.items()
        for song in side_songs
    ]
    record = {
        "format_version": FORMAT_VERSION,
        "settings": asdict(settings) | {"song_list": None, "manifest": None},  # local paths
        "features_version": feature_set(settings.features).version,
        "songs": [asdict(song) for song in songs],
    }
    write_text(path, json.dumps(record, ensure_ascii=False, indent=1) + "\n")

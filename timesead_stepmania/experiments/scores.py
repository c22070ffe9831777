"""A run's stored scores: all that any metric, table or test needs, without the audio or the model."""

import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from ..errors import StepManiaError
from ..methods.thinning import thinned

FORMAT_VERSION = 2  # version 1 has no score_every
FILE_NAME = "scores.npz"


@dataclass(frozen=True)
class Scores:
    """One entry for each test song."""

    names: list[str]
    packs: list[str]
    keys: list[str]  # stand for audio and labels
    groups: list[str]  # shared by copies of a song
    labels: list[np.ndarray]
    scores: list[np.ndarray]
    quietness: list[np.ndarray]  # empty for data that is not audio
    score_every: int = 1

    def write(self, file: BinaryIO) -> None:
        np.savez(
            file,
            format_version=FORMAT_VERSION,
            score_every=self.score_every,
            names=self.names,
            packs=self.packs,
            keys=self.keys,
            groups=self.groups,
            lengths=[len(song) for song in self.labels],
            labels=np.concatenate(self.labels).astype(np.int8),
            scores=np.concatenate(self.scores),
            quietness=np.concatenate(self.quietness or [np.zeros(0)]).astype(np.float32),
        )

    @classmethod
    def read(cls, run_folder: str | Path) -> Self:
        path = Path(run_folder, FILE_NAME)
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                if stored["format_version"] > FORMAT_VERSION:
                    raise ValueError("it was written by a newer release")
                texts = {name: stored[name].tolist() for name in ("names", "packs", "keys", "groups")}
                flat = {name: stored[name] for name in ("labels", "scores", "quietness")}
                every = 1 if stored["format_version"] == 1 else int(stored["score_every"])
                cuts = np.cumsum(stored["lengths"])[:-1]
        except (OSError, ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile) as error:
            raise StepManiaError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
        arrays: dict[str, Any] = {name: np.split(array, cuts) if len(array) else [] for name, array in flat.items()}
        return cls(**texts, **arrays, score_every=every)

    def in_key_order(self) -> Self:
        """The same for any split seed, so that runs on the same test songs line up."""
        order = sorted(range(len(self.keys)), key=self.keys.__getitem__)
        lists = {name: values for name, values in vars(self).items() if isinstance(values, list) and values}
        ordered: dict[str, Any] = {name: [values[index] for index in order] for name, values in lists.items()}
        return replace(self, **ordered)

    def chance(self) -> dict[str, list[np.ndarray]]:
        """Scores that know nothing about tempo. A method has found something only if it beats them all."""
        generators = (np.random.default_rng(zlib.crc32(key.encode())) for key in self.keys)
        rows = {
            "random": [generator.random(len(song)) for generator, song in zip(generators, self.labels, strict=True)],
            "flag everything": [np.ones(len(song)) for song in self.labels],
            "position in the song": [np.arange(len(song)) / len(song) for song in self.labels],
        }
        rows |= {"quietness": self.quietness} if self.quietness else {}
        return {name: [thinned(song, self.score_every) for song in songs] for name, songs in rows.items()}

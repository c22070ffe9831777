"""The data of an experiment: a StepMania library, or any other TimeSeAD dataset, in one shape."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from timesead.data import BaseTSDataset
from timesead.data.transforms import DatasetSource
from timesead.utils.utils import objspec2constructor

from ..dataset.changes import changes_of
from ..dataset.corpus import open_corpus
from ..dataset.pipelines import Selection, build_pipeline
from ..dataset.stepmania import MachineClips, RecordingsDataset, StepManiaDataset
from ..errors import StepManiaError
from ..features import feature_set
from ..features.declaration import HOP_SAMPLES
from ..methods.output import quietly
from ..methods.recipe import TrainingData
from ..metrics.machines import clips_by_machine
from ..nested import digest, merged
from .reference import reference_record
from .scores import Scores
from .spec import DataSpec, holds_machines


@dataclass(frozen=True)
class Data:
    training: TrainingData
    test: BaseTSDataset
    names: list[str]
    packs: list[str]
    keys: list[str]
    groups: list[str]
    fingerprint: str
    summary: str
    features: str  # empty for data that is not audio
    record: dict[str, Any]  # what was used and what was not, to store with the run

    @property
    def checksum(self) -> str:
        """Beside the fingerprint, the names that are stored with the scores, and an edition's audio as it was built."""
        sides = (side for side in (self.training.series, self.test) if isinstance(side, RecordingsDataset))
        recordings = (recording for side in sides for recording in side.recordings)
        return digest([self.fingerprint, self.names, self.packs, [one.checksum for one in recordings]])

    @property
    def input_checksums(self) -> list[str]:
        """For each test series, whatever its labels."""
        return [one.checksum for one in self.test.recordings] if isinstance(self.test, RecordingsDataset) else self.keys

    def by_model(self) -> dict[str, tuple[TrainingData, list[int]]]:
        """What each model trains on, and which test series it scores: all, unless there are types of machine."""
        train, groups = self.training.series, self.training.groups
        if not (isinstance(train, MachineClips) and isinstance(self.test, MachineClips)):
            return {"": (self.training, list(range(len(self.test))))}
        models = {}
        for name in sorted({machine.type for machine in self.test.machines}):
            own, tested = (
                [i for i, one in enumerate(side.machines) if one.type == name] for side in (train, self.test)
            )
            models[name] = TrainingData(Selection(train, own), groups and [groups[index] for index in own]), tested
        return models

    def labels(self) -> list[np.ndarray]:
        return [self.test[index][1][0].numpy() for index in range(len(self.test))]

    def with_scores(self, scores: list[np.ndarray], score_every: int) -> Scores:
        quietness = []
        if isinstance(self.test, RecordingsDataset):
            mel_frames = feature_set(self.features).hop_samples / HOP_SAMPLES
            for recording, frames in zip(self.test.recordings, self.test.seq_len, strict=True):
                level = recording.features("mel").mean(axis=1)
                quietness.append(-np.interp(np.arange(frames) * mel_frames, np.arange(len(level)), level).astype("f4"))
        return Scores(self.names, self.packs, self.keys, self.groups, self.labels(), scores, quietness, score_every)


def open_data(spec: DataSpec, *, quiet: bool = False) -> Data:
    return _open_other(spec.dataset, spec.settings.features) if spec.dataset else _open_library(spec, quiet)


def _open_library(spec: DataSpec, quiet: bool) -> Data:
    corpus = open_corpus(spec.songs, spec.settings, quiet=quiet)
    corpus.require_both_sides()
    return Data(
        training=TrainingData(StepManiaDataset(corpus), [corpus.groups[song.key] for song in corpus.train]),
        test=StepManiaDataset(corpus, training=False),
        names=[song.name for song in corpus.test],
        packs=[song.pack for song in corpus.test],
        keys=[song.key for song in corpus.test],
        groups=[corpus.groups[song.key] for song in corpus.test],
        fingerprint=corpus.fingerprint,
        summary=corpus.summary(),
        features=corpus.settings.features,
        record={
            "settings": vars(corpus.settings),
            "frames": _frames_record(corpus.settings.features),
            "train": [song.name for song in corpus.train],
            "test": [song.name for song in corpus.test],
            "controlled_changes": [
                {"key": song.key, **asdict(change)} for song in corpus.test for change in song.controlled_changes or ()
            ],
            "changes": [change for song in corpus.test for change in changes_of(song, corpus.settings)],
            "reference": reference_record(corpus),
            "skipped": [asdict(song) for song in corpus.skipped],
            "left_out": [asdict(song) for song in corpus.left_out],
        },
    )


def _frames_record(name: str) -> dict[str, float]:
    features = feature_set(name)
    return {"hop_seconds": features.hop_seconds, "version": features.version}


def _open_other(spec: Mapping[str, Any], features: str) -> Data:
    train, test = (_other_side(spec, features, training) for training in (True, False))
    train_keys, keys = _keys(train), _keys(test)
    if not train_keys or not keys:
        raise StepManiaError(f"{spec['name']} has no series to {'test' if train_keys else 'train'} on.")
    names = getattr(test, "series_names", None) or [f"series {index}" for index in range(len(test))]
    identity: tuple[Any, ...] = (train_keys, keys)
    if isinstance(train, MachineClips) and isinstance(test, MachineClips):
        _require_usable_machines(train, test)
        identity += (train.machines, test.machines, test.domains)
    return Data(
        training=TrainingData(train, train_keys if spec["split_axis"] == "batch" else None),
        test=test,
        names=names,
        packs=[name.rpartition("/")[0] for name in names],
        keys=keys,
        groups=keys,
        fingerprint=hashlib.sha256(repr(identity).encode()).hexdigest()[:16],
        summary=f"{spec['name']}: {len(train)} series to train on, {len(test)} to test",
        features=test.features if isinstance(test, RecordingsDataset) else "",
        record={
            "test": names,
            "frames": _frames_record(test.features) if isinstance(test, RecordingsDataset) else None,
            "skipped": [asdict(one) for side in (train, test) for one in getattr(side, "skipped", [])],
        },
    )


def _require_usable_machines(train: MachineClips, test: MachineClips) -> None:
    trained = {machine.type for machine in train.machines}
    for machine, clips in clips_by_machine(test.machines).items():
        if machine.type not in trained:
            raise StepManiaError(f"{machine.type} has test clips, but none to train on.")
        if len(conditions := {bool(test[index][1][0].any()) for index in clips}) < 2:
            raise StepManiaError(f"{machine} has no {'normal' if True in conditions else 'anomalous'} test clips.")


def _other_side(spec: Mapping[str, Any], features: str, training: bool) -> BaseTSDataset:
    # A dataset that has no such argument then says so, instead of being scored under the wrong name.
    arguments = {
        **({"features": features} if features != "mel" or holds_machines(spec) else {}),
        **merged(spec.get("ds_args") or {}),
        "training": training,
    }
    try:
        dataset = objspec2constructor({"class": spec["name"], "args": arguments}, base_module="timesead.data")()
    except (ImportError, AttributeError, TypeError, OSError, RuntimeError) as error:
        raise StepManiaError(f"Cannot open the dataset {spec['name']}: {error}. For songs, give songs=PATH.") from None
    pipeline = dataset.get_default_pipeline() if spec.get("use_dataset_pipeline", True) else {}
    if not pipeline:
        return dataset
    with quietly():
        return Selection(build_pipeline(pipeline, DatasetSource(dataset)), range(len(dataset)))


def _keys(dataset: BaseTSDataset) -> list[str]:
    keys = []
    for index in range(len(dataset)):
        (frames,), (labels,) = dataset[index]
        keys.append(hashlib.sha256(frames.numpy().tobytes() + labels.numpy().tobytes()).hexdigest()[:16])
    return keys

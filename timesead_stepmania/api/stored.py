"""Stored runs, for programs."""

import functools
import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import StepManiaError, require_known
from ..experiments.scores import Scores
from ..experiments.spec import DATA_DEFAULTS
from ..experiments.store.stored import DETECTOR_FILE, FEATURES_FILE, StoredRun, stored_runs, whole_runs
from ..features import FeatureName, feature_set
from ..features.recording import LiveSource
from ..nested import leaves
from ..songs.samples import Audio
from ..storage import runs_folder
from .listening import source_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from ..methods.recipe import Recipe

_FIRST_COLUMNS = ("name", "method", "features", "labels", "seed")


class Run:
    """One method, trained and scored on one dataset. `run`, `evaluate` and `load_run` give these.

    Attributes
    ----------
    folder : Path
        Where it is stored.
    name : str
        Its row in tables, with any marks.
    config : dict
        Its resolved settings.
    metrics : dict of str to float
        The table's columns, such as `average_precision`, `adjusted_f1` and `roc_auc`, each from 0 to 1.
    chance : dict of str to dict
        The same for each chance row.
    song_names : list of str
        Of the test songs, in `StepManiaDataset`'s order.
    scores, labels : list of np.ndarray [shape=(frames,)]
        For each test song. A higher score is more anomalous, and a label is 0 or 1.
    """

    def __init__(self, stored: StoredRun) -> None:
        info, songs = stored.json("info"), Scores.read(stored.folder)
        self._stored = stored
        self.folder: Path = stored.folder
        self.name: str = info["row_name"]
        self.config: dict[str, Any] = stored.json("config")
        self.metrics: dict[str, float] = info["scores"]
        self.chance: dict[str, dict[str, float]] = info["chance"]
        self.song_names: list[str] = songs.names
        self.scores: list[np.ndarray] = songs.scores
        self.labels: list[np.ndarray] = songs.labels

    def __repr__(self) -> str:
        return f"<Run {self.name}: average precision {self.metrics['average_precision']:.3f}, in {self.folder}>"

    @property
    def frame_rate(self) -> float:
        """Frames a second. Frame i is at `i / frame_rate` seconds."""
        return 1 / float(self._frames["hop_seconds"])

    @functools.cached_property
    def detector(self) -> Any:
        """The fitted TimeSeAD detector, on the CPU. Loading it can run code: use only runs that you trust."""
        from ..methods.pickles import load_model  # imports torch

        if not (self.folder / DETECTOR_FILE).exists():
            if self.config.get("fit") == "song":
                raise StepManiaError(f"{self.folder} has no one detector: it fitted one on each song.")
            causes = dict(self._stored.json("info").get("not_stored", []))
            cause = "its scores were made elsewhere" if self.config["method"] == "outside" else "it was deleted"
            raise StepManiaError(f"{self.folder} has no {DETECTOR_FILE}: {causes.get(DETECTOR_FILE, cause)}.")
        return load_model(self.folder / DETECTOR_FILE)

    def score_audio(self, audio: Audio, sample_rate: float | None = None) -> np.ndarray:
        """Score any audio with the run's own features and fitted detector. Loading those can run code.

        Parameters
        ----------
        audio : path, np.ndarray, or (samples, sample_rate)
            As for `detect`.
        sample_rate : float, optional
            Of the samples, in Hz.

        Returns
        -------
        np.ndarray [shape=(frames,)]
            One score for each frame, at `frame_rate`.

        Examples
        --------
        >>> import timesead_stepmania as sm
        >>> run = sm.run("kmeans", songs="Songs")  # doctest: +ELLIPSIS
        curated labels...
        >>> run.score_audio("Songs/Synthetic Demo/Speeds Up/song.ogg").shape
        (1388,)
        """
        return self._score(source_of(audio, sample_rate))

    def plot(self, song_name: str) -> "Figure":
        """Draw one test song: its spectrogram, charted and heard tempo, labels and this run's scores.

        Where the songs are no longer at hand, the figure has the scores and labels alone.

        Parameters
        ----------
        song_name : str
            One of `song_names`, or its folder's name alone.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import timesead_stepmania as sm
        >>> run = sm.run("kmeans", songs="Songs")  # doctest: +ELLIPSIS
        curated labels...
        >>> run.plot("Speeds Up").savefig("song.png")
        """
        from ..report.song_views import reopen, scores_figure, song_figure

        short = [name.rpartition("/")[2] for name in self.song_names]
        names = short if song_name not in self.song_names and short.count(song_name) == 1 else self.song_names
        require_known("test song", song_name, names)
        index = names.index(song_name)
        try:
            songs = {song.key: song for song in reopen(self._stored).test}
        except StepManiaError:
            frames = self._stored.json("dataset")["frames"]
            return scores_figure(self.labels[index], self.scores[index], frames and frames["hop_seconds"])
        return song_figure(songs[Scores.read(self.folder).keys[index]], {self.name: self.scores[index]})

    @functools.cached_property
    def _frames(self) -> dict[str, Any]:
        if not (frames := self._stored.json("dataset")["frames"]):
            raise StepManiaError(f"{self.folder} is a run on {self.config['dataset']['name']}, which is not audio.")
        return dict(frames)

    def _score(self, source: LiveSource) -> np.ndarray:
        import torch

        from ..features.users import frames_of
        from ..methods.finishing import Finishing
        from ..methods.output import quietly
        from ..methods.pickles import load_function
        from ..methods.scoring import Scoring

        detector = None if self.config.get("fit") == "song" else self.detector
        name, version = self.config.get("features", "mel"), self._frames["version"]
        if FeatureName.parse(name).is_users:
            samples = np.concatenate(list(source.blocks()))
            frames = frames_of(load_function(self.folder / FEATURES_FILE), name, samples, "the audio")
        elif version in (None, feature_set(name).version):
            frames = source.features(name)
        else:
            raise StepManiaError(f"{self.folder} was trained on another version of the {name} features.")
        method = self._stored.json("method")
        stated = {"seed": self.config["seed"], "every": self.config.get("score_every", 1), **method["test_batches"]}
        scoring = Scoring(self.name, method["test_pipeline"], **stated)
        song = torch.from_numpy(np.ascontiguousarray(frames, np.float32))
        with quietly(io.StringIO()):
            scores = self._recipe().score_after_fitting(song) if detector is None else scoring.score(detector, song)
        return Finishing(**method.get("finishing", {}))(scores)

    def _recipe(self) -> "Recipe":
        """Made again from the record, so the method must be importable by its name."""
        from ..experiments.layers import Layer
        from ..experiments.resolving import resolve

        if "method_object" in self.config:
            raise StepManiaError(f"{self.folder} fitted an object on each song, and its record cannot rebuild that.")
        stated = {name: value for name, value in self.config.items() if name not in DATA_DEFAULTS}
        return resolve([Layer(stated | {"device": "cpu"})]).recipe()


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Open a finished run of any release. That runs none of its code.

    Parameters
    ----------
    folder : path
        The run's own folder, such as `runs/20270104-181913-c7d747bebf`.

    Returns
    -------
    Run

    Examples
    --------
    >>> import timesead_stepmania as sm
    >>> folder = sm.run("kmeans", songs="Songs").folder  # doctest: +ELLIPSIS
    curated labels...
    >>> len(sm.load_run(folder).scores)
    5
    """
    stored = StoredRun.read(Path(folder).expanduser().absolute())
    if stored.meta["kind"] != "run":
        raise StepManiaError(f"{folder} is a {stored.meta['kind']}, not one run. `load_runs` lists the runs.")
    if stored.status != "COMPLETED":
        raise StepManiaError(f"{folder} has no scores: it is {stored.status.lower()}.")
    stored.require_whole()
    return Run(stored)


def load_runs(folder: str | os.PathLike[str] | None = None) -> "DataFrame":
    """List the finished runs, oldest first. A damaged one is named and passed over.

    Parameters
    ----------
    folder : path, optional
        By default `STEPMANIA_RUNS`, or else `runs`.

    Returns
    -------
    pandas.DataFrame
        A row for each run: `name`, `method`, `features`, `labels`, `seed`, the metrics, `train_seconds`,
        `score_seconds`, `peak_mib`, `grid_point`, `folder`, and every other setting under its dotted name.

    Examples
    --------
    >>> import timesead_stepmania as sm
    >>> run = sm.run("kmeans", songs="Songs", detector_params={"k": 3})  # doctest: +ELLIPSIS
    curated labels...
    >>> int(sm.load_runs()["detector_params.k"].iloc[-1])
    3
    """
    from pandas import DataFrame

    found = stored_runs(runs_folder() if folder is None else Path(folder).expanduser().absolute())
    rows = []
    for run in whole_runs([run for run in found if run.meta["kind"] == "run" and run.status == "COMPLETED"]):
        info, config = run.json("info"), run.json("config")
        row = {"name": info["row_name"], **{name: config.get(name) for name in _FIRST_COLUMNS[1:]}}
        row |= {**info["scores"], **info["cost"], "grid_point": bool(run.meta.get("grid_point"))}
        rows.append(
            row | {"folder": str(run.folder), "fingerprint": info["dataset"]["fingerprint"], **dict(leaves(config))}
        )
    return DataFrame(rows, columns=None if rows else _FIRST_COLUMNS)

"""The one path from a spec to results: train, score each song once, store the scores, evaluate."""

import io
import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from ..errors import StepManiaError
from ..methods.direct import whole_songs
from ..methods.output import quietly
from ..methods.pickles import dump_model, load_model
from ..methods.recipe import Recipe, TrainingData
from ..methods.registry import UNIT_RANGE_METHODS
from ..objects import described_error
from ..provenance import Code
from .data import Data, open_data
from .devices import card_in_use, require_device
from .memory import peak_mib
from .progress import Progress, Status, status_file
from .results import record_data, record_results
from .sharing import Timed
from .song_scoring import score_all, shared_folder, songs_to_score
from .spec import RunSpec
from .store.files import LiveRun, add_json_artifact, artifact
from .store.stored import DETECTOR_FILE, FEATURES_FILE, NETWORK_FILE

_MOST_OUTPUT_CHARACTERS = 5000

logger = logging.getLogger(__name__)


def execute(spec: RunSpec, code: Code, run: LiveRun) -> float:
    """Returns the best adjusted F1."""
    require_device(spec.device)
    recipe, data = spec.recipe(), open_data(spec.data, quiet=bool(run.meta_info["parent"]))
    if run.meta_info.get("inputs", inputs := [data.checksum, code.checksum()]) != inputs:
        raise StepManiaError("The songs or the code here differ from those that the command began with.")
    record_data(run, spec, data)
    scoring = recipe.scoring
    batches = {"batch_dim": scoring.batch_dim, "batch_size": scoring.batch_size, "later_windows": scoring.later_windows}
    finish = spec.finishing()
    testing = {"test_pipeline": scoring.pipeline, "test_batches": batches, "finishing": vars(finish)}
    add_json_artifact(run, "method", {**spec.sections, **testing})
    if function := getattr(spec.data.settings.features, "pickled", None):
        _require_unit_range(spec, data)
        with artifact(run, FEATURES_FILE) as file:
            file.write(function)
    print(f"Budget: {spec.budget}")

    parent = run.meta_info["parent"] and run.folder.with_name(run.meta_info["parent"])
    with (
        _threads(spec),
        _running(spec, code, run),
        Progress(parent and status_file(parent, run.meta_info["key"])) as progress,
    ):
        shared = shared_folder(spec, code, recipe, parent, run.folder.name)
        by_song, cost, detector = _fit_and_score(run, spec, recipe, data, code, progress, shared)
        scores = data.with_scores([*map(finish, by_song)], spec.budget.score_every)
    run.info |= recipe.findings | card_in_use(spec.device)
    result = record_results(run, spec, data, scores, cost | {"peak_mib": peak_mib()})
    if detector is not None:
        _store_model(run, DETECTOR_FILE, detector, code)
    for name, cause in run.info.get("not_stored", []):
        logger.warning("The scores are stored, but not %s: %s", name, cause)
    return result


def help_to_score(spec: RunSpec, code: Code, shared: Path, inputs: list[str]) -> None:
    """For a worker that would be idle while another one's run goes on."""
    recipe, data = spec.recipe(), open_data(spec.data, quiet=True)
    if inputs == [data.checksum, code.checksum()]:
        with _threads(spec), quietly():
            detector = None if spec.fit == "song" else load_model(shared / DETECTOR_FILE)
            songs_to_score(recipe, data, range(len(data.test)), detector, shared).help()


def _threads(spec: RunSpec) -> AbstractContextManager[Any]:
    torch.set_num_threads(spec.threads)
    limits: AbstractContextManager[Any] = threadpool_limits(spec.threads)
    return limits


def _fit_and_score(
    run: LiveRun, spec: RunSpec, recipe: Recipe, data: Data, code: Code, progress: Progress, shared: Path | None
) -> tuple[list[np.ndarray], dict[str, float], Any]:
    """Each song's scores, the cost, and the detector if there is just one. Fitting on a song counts as scoring it."""
    models = data.by_model() if spec.fit == "library" else {"": (None, list(range(len(data.test))))}
    by_song, train_seconds, detector = dict[int, Timed](), 0.0, None
    for model, (training, tested) in models.items():
        if training is not None:
            started, prefix = time.perf_counter(), f"{model}_" if len(models) > 1 else ""
            progress.status = lambda: Status("training", recipe.trained_share)
            network = _network(run, recipe, training, code, prefix) if recipe.has_network else None
            progress.status = lambda: Status("fitting its detector")
            detector = recipe.fit_detector(training, network)
            train_seconds += time.perf_counter() - started
        songs = songs_to_score(recipe, data, tested, detector, shared if len(models) == 1 else None)
        by_song |= zip(tested, score_all(songs, detector, progress), strict=True)
    if len(models) > 1:
        cause = "each type of machine had its own; give one type's folder to keep it"
        run.info["not_stored"], detector = [[DETECTOR_FILE, cause]], None
    scores, seconds = zip(*(by_song[index] for index in sorted(by_song)), strict=True)
    return list(scores), {"train_seconds": train_seconds, "score_seconds": sum(seconds)}, detector


def _require_unit_range(spec: RunSpec, data: Data) -> None:
    for frames in whole_songs(data.training) if spec.method.name in UNIT_RANGE_METHODS else ():
        if frames.min() < 0 or frames.max() > 1:
            raise StepManiaError(
                f"{spec.method.name} can only rebuild values from 0 to 1, but {spec.data.settings.features} gives "
                f"{frames.min():.3g} to {frames.max():.3g}. Scale them in that function."
            )


@contextmanager
def _running(spec: RunSpec, code: Code, run: LiveRun) -> Iterator[None]:
    """Keeps a user's output for the command that started the run, and names the method in its exceptions."""
    output = io.StringIO()
    try:
        with quietly(output if spec.runs_users_code(code) else None):
            yield
    except (StepManiaError, BrokenPipeError):
        raise
    except Exception as error:  # a bad value for a method's setting shows only in this way
        cause = f"{spec.method.title} failed with {described_error(error)}"
        raise StepManiaError(f"{cause}\nThe whole traceback is in run.json.") from error
    finally:
        if printed := output.getvalue():
            run.info["output"] = printed[-_MOST_OUTPUT_CHARACTERS:]


def _network(run: LiveRun, recipe: Recipe, training: TrainingData, code: Code, prefix: str) -> torch.nn.Module:
    """`prefix` names one of several networks in the log. Those are not stored."""
    network: torch.nn.Module
    if trained_by := run.meta_info.get("network_from"):  # a grid point that differs in its detector only
        network = load_model(Path(run.folder.parent, trained_by, NETWORK_FILE), recipe.device)
        return network

    def log_scalar(name: str, value: float) -> None:
        # Omniboard draws all metrics on one axis, where the timings would swamp the losses.
        if name not in ("train_time", "val_time"):
            run.log_scalar(prefix + name, value)

    network = recipe.train(training, log_scalar)
    if not prefix:
        _store_model(run, NETWORK_FILE, network, code)
    return network


def _store_model(run: LiveRun, name: str, model: Any, code: Code) -> None:
    try:
        stored = dump_model(model, code.loaded_modules())
    except Exception as error:  # it holds an open file, a lock or the like
        run.info.setdefault("not_stored", []).append([name, str(error)])
        return
    with artifact(run, name) as file:
        file.write(stored)

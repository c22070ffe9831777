"""Fitted detectors and networks as files. They name our classes without their modules, which are free to move."""

import io
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
import torch

from .. import stored_class
from ..compiled import redirect_numba_cache
from ..errors import StepManiaError
from ..objects import allow_imports_from_here, pickled_whole

# Where the classes lie that a stored model can hold. A name that was once stored must stay in one of these.
HOMES = tuple(
    f"timesead_stepmania.{module}"
    for module in (
        *(f"methods.zoo.repairs.{name}" for name in ("baselines", "extended_forest", "generative", "other")),
        *(f"methods.zoo.repairs.{name}" for name in ("prediction", "reconstruction")),
        *(f"methods.adapters.{name}" for name in ("estimators", "networks", "songs")),
        *("methods.whole_song", "tempo.detectors", "tempo.tracking"),
        *(f"methods.zoo.shortcuts.{name}" for name in ("iforest", "kmeans", "lstm_ae", "sis_vae")),
        *(f"methods.zoo.shortcuts.{name}" for name in ("tadgan", "tcn", "timesnet")),
        *("studies.sound.networks", "studies.onsets.detector", "studies.onsets.cnn", "studies.onsets.esn"),
    )
)
# Version 1 named modules. Its class names still hold, but for one that two modules shared.
_RENAMED_SINCE_VERSION_1 = {("reconstruction", "_LastStep"): "_LastDecoded", ("tcn", "_LastStep"): "_LastPredicted"}


def find_class(name: str) -> Any:
    for home in HOMES:
        if found := getattr(import_module(home), name, None):
            return found
    raise AttributeError(f"it holds a {name}, which only a newer release of timesead-stepmania has")


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and value.__module__ in HOMES and "." not in value.__qualname__:
            return stored_class, (value.__name__,)
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except ModuleNotFoundError:
            if not module.startswith("timesead_stepmania."):
                raise
            return find_class(_RENAMED_SINCE_VERSION_1.get((module.rpartition(".")[2], name), name))


_PICKLE: Any = SimpleNamespace(__name__=__name__, Pickler=_Pickler, Unpickler=_Unpickler)


def dump_model(model: Any, users_modules: Iterable[ModuleType] = ()) -> bytes:
    with pickled_whole(users_modules):
        torch.save(model, file := io.BytesIO(), _PICKLE, pickle_protocol=4)
    return file.getvalue()


def load_model(path: str | Path, device: str = "cpu") -> Any:
    """A `detector.pt` or `network.pt` of any release. It is a pickle, and can run code: load only what you trust."""
    with _loading(path):
        return torch.load(path, device, _PICKLE, weights_only=False)


def load_function(path: Path) -> Any:
    """A user's features, as a run stored them."""
    with _loading(path):
        return pickle.loads(path.read_bytes())


@contextmanager
def _loading(path: str | Path) -> Iterator[None]:
    allow_imports_from_here()  # version 1 named a user's classes instead of holding them
    redirect_numba_cache()
    try:
        yield
    except Exception as error:  # unpickling runs the stored classes' own code
        raise StepManiaError(f"Cannot load {path}: {getattr(error, 'strerror', None) or error}.") from error

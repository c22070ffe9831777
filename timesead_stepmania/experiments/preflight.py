"""Check the runs of a benchmark or a search, and fill the feature cache, before any of them trains."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..nested import leaves
from .data import Data, open_data
from .settings import DATA_DEFAULTS
from .train_and_score import make_recipe, require_device


def checked_data(configs: Sequence[Mapping[str, Any]], *, local: bool) -> list[tuple[Data, bool]]:
    """For each run, its data and whether it trains a network. Raises for the first that could not start."""
    recipes = {shape: make_recipe(config) for shape, config in {_shape(config): config for config in configs}.items()}
    opened: dict[str, Data] = {}
    checked: dict[str, tuple[Data, bool]] = {}
    for config in configs:
        if (shape := _shape(config)) in checked:
            continue
        if local:
            require_device(config["device"])
        source = repr([config[name] for name in DATA_DEFAULTS])
        if source not in opened:
            opened[source] = open_data(config, quiet=bool(opened))
        recipes[shape].check(opened[source].training)
        checked[shape] = opened[source], recipes[shape].has_network
    return [checked[_shape(config)] for config in configs]


def _shape(config: Mapping[str, Any]) -> str:
    """Runs that differ only in the numbers of their model, loss, optimiser or detector pass or fail together."""
    numeric = ("model_params", "loss_params", "training", "detector_params")
    return repr(
        [path if path.startswith(numeric) and not isinstance(v, str) else (path, v) for path, v in leaves(config)]
    )

"""A training experiment in TimeSeAD's form for any detector class, with or without a network to train first.

It is run by `loader.load_experiment`, which supplies the imported names; do not import it.
"""

from typing import Any

import torch
from timesead.optim.trainer import EarlyStoppingHook
from timesead.utils.utils import objspec2constructor
from timesead_experiments.utils import (
    data_ingredient,
    get_dataloader,
    load_dataset,
    make_experiment,
    train_model,
    training_ingredient,
)

experiment = make_experiment(ingredients=[data_ingredient, training_ingredient])


def get_training_pipeline() -> dict[str, Any]:
    return {"window": {"class": "WindowTransform", "args": {"window_size": 50}}}


get_test_pipeline = get_training_pipeline

experiment.add_config(model=None, model_params={}, detector=None, detector_params={})
data_ingredient.add_config(pipeline=get_training_pipeline(), split=(0.0, 1.0))
training_ingredient.add_config(trainer_hooks=[("post_validation", EarlyStoppingHook)])


def get_datasets() -> tuple[Any, Any]:
    return None, get_dataloader(load_dataset()[1])


@experiment.capture
def get_anomaly_detector(model: Any, val_loader: Any, _config: dict[str, Any], save_detector: bool) -> torch.nn.Module:
    networks = [] if model is None else [model]
    detector: Any = objspec2constructor(_config["detector"])(*networks, **_config["detector_params"])
    detector.to(_config["training"]["device"]).fit(val_loader)
    return detector


@experiment.main
def main(model: Any, model_params: dict[str, Any], training: Any, _run: Any, train_detector: bool) -> dict[str, Any]:
    if model is None:
        return {"model": None}
    train_ds, val_ds = load_dataset()
    network = objspec2constructor(model)(train_ds.num_features, train_ds.seq_len, **model_params)
    trainer = train_model(_run, network, train_ds, val_ds)
    return {"model": trainer.hooks["post_validation"][-1].load_best_model(trainer, network, training["epochs"])}

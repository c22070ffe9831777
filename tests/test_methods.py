import importlib.util
import io
from pathlib import Path

import numpy as np
import pytest
import torch

from timesead_stepmania import StepManiaError
from timesead_stepmania.methods.budget import Budget
from timesead_stepmania.methods.recipe import Recipe, TrainingData
from timesead_stepmania.methods.registry import METHODS, find_method
from timesead_stepmania.methods.scoring import score_series

from .test_windows import Series


def series(lengths, features):
    torch.manual_seed(0)
    made = Series(lengths)
    made[:], made.num_features = [((torch.rand(n, features),), (torch.zeros(n, dtype=int),)) for n in lengths], features
    return made


def trained(name, settings=None, features=20, budget=None, log=lambda *_: None):
    recipe = Recipe(METHODS[name], settings or {}, budget or Budget(33, 1, 2), seed=0, device="cpu")
    data = TrainingData(series([520, 530, 540], features), "abc")
    return recipe, recipe.fit_detector(data, recipe.train(data, log))


def test_every_training_experiment_of_timesead_is_a_method():
    root = Path(importlib.util.find_spec("timesead_experiments").origin).parent
    modules = {".".join(path.relative_to(root).with_suffix("").parts) for path in root.glob("*/**/train_*.py")}
    assert len(modules) == 44
    assert {find_method(module).experiment for module in modules} == modules


@pytest.mark.parametrize("name", METHODS)
def test_contract(name):
    features = 128 if METHODS[name].family == "tempo" else 20
    # On noise, MAD-GAN would use all of its thousand steps for every batch.
    settings = {"madgan": {"detector_params": {"max_iter": 2}}, "timesnet": {"model_params": {"d_model": 8, "d_ff": 8}}}
    recipe, detector = trained(name, settings.get(name), features)
    song, other, blip = torch.rand(135, features), torch.rand(110, features), torch.rand(1, features)
    first = score_series(recipe, detector, song, seed=0)
    for frames in (other, blip):
        scores = score_series(recipe, detector, frames, seed=0)
        assert scores.shape == (len(frames),)
        assert np.isfinite(scores).all()
    stored = io.BytesIO()
    torch.save(detector, stored)
    reloaded = torch.load(io.BytesIO(stored.getvalue()), weights_only=False)
    np.testing.assert_array_equal(score_series(recipe, reloaded, song, seed=0), first)


@pytest.mark.parametrize(
    "name", ["wmd_ad", "lstm_ae", "tcn_prediction_he", "tcn_prediction_munir", "lstm_prediction_malhotra", "mtad_gat"]
)
def test_a_score_belongs_to_its_own_frame(name):
    recipe, detector = trained(name, budget=Budget(200, 1, 2) if name != "mtad_gat" else None)
    song = torch.rand(200, 20)
    song[150] = 30
    assert score_series(recipe, detector, song, seed=0).argmax() == 150


def test_the_training_stride_does_not_thin_the_scores():
    recipe, detector = trained("kmeans", {"pipeline": {"window": {"args": {"window_size": 5, "step_size": 7}}}})
    assert len(set(score_series(recipe, detector, torch.rand(100, 20), seed=0))) == 96


def test_experiments_do_not_leak_settings():
    before = Recipe(METHODS["tcn_prediction_he"], {}, Budget(), seed=0, device="cpu").config
    assert "TADGANTrainer" in repr(Recipe(METHODS["tadgan"], {}, Budget(), seed=0, device="cpu").config)
    after = Recipe(METHODS["tcn_prediction_he"], {}, Budget(), seed=0, device="cpu").config
    assert after == before
    assert list(after["pipeline"]) == ["prediction", "window"]


def test_early_stopping_goes_back_to_the_best_epoch():
    def run(epochs):
        losses = []
        settings = {"training": {"optimizer": {"args": {"lr": 0.3}}}}
        _, detector = trained(
            "lstm_max_ae", settings, budget=Budget(64, epochs, 2), log=lambda *point: losses.append(point)
        )
        return [value for name, value in losses if name == "val_loss_0"], detector.state_dict()

    losses, weights = run(6)
    assert np.argmin(losses) < 5
    torch.testing.assert_close(weights, run(int(np.argmin(losses)) + 1)[1])


def test_the_device_reaches_the_networks_only():
    recipes = [Recipe(METHODS[name], {}, Budget(), seed=0, device="cuda:1") for name in ("tadgan", "iforest")]
    assert [recipe.config["training"]["device"] for recipe in recipes] == ["cuda:1", "cpu"]


def test_divergence_is_an_error():
    with pytest.raises(StepManiaError, match="diverged"):
        trained("tcn_prediction_munir", {"training": {"optimizer": {"args": {"lr": 1e30}}}}, budget=Budget(500, 2, 2))


@pytest.mark.parametrize(
    ("name", "settings", "hint"),
    [
        ("kmeans", {"detector_params": {"kk": 3}}, "detector_params.k"),
        ("lstm_ae", {"model_params": {"hidden_dimension": [3]}}, "model_params.hidden_dimensions"),
        ("lstm_ae", {"training": {"optimizer": {"args": {"lrr": 1}}}}, "training.optimizer.args.lr"),
        ("lstm_ae", {"pipeline": {"window": {"args": {"size": 1}}}}, "pipeline.window.args.step_size"),
        ("lstm_ae", {"pipeline": {"windw": {"args": {"window_size": 1}}}}, "pipeline.window"),
    ],
)
def test_misspelt_settings_are_named(name, settings, hint):
    with pytest.raises(StepManiaError, match=f"Did you mean '{hint}'"):
        Recipe(METHODS[name], settings, Budget(), seed=0, device="cpu")

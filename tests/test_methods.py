import importlib.util
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from timesead_stepmania import StepManiaError
from timesead_stepmania.dataset.pipelines import window_step
from timesead_stepmania.experiments.layers import Layer
from timesead_stepmania.experiments.resolving import resolve
from timesead_stepmania.methods.budget import Budget
from timesead_stepmania.methods.pickles import dump_model
from timesead_stepmania.methods.recipe import TrainingData
from timesead_stepmania.methods.registry import METHODS, find_method
from timesead_stepmania.methods.zoo.repairs import REPAIRED_CLASSES

from .test_windows import Series

SAMPLERS = ("donut", "gmm_vae", "lstm_vae_park", "madgan", "omni_anomaly", "sis_vae")


def series(lengths, features):
    torch.manual_seed(0)
    made = Series(lengths)
    made[:], made.num_features = [((torch.rand(n, features),), (torch.zeros(n, dtype=int),)) for n in lengths], features
    return made


def spec_of(name, settings=None, budget=None, **others):
    return resolve([Layer({"method": name, **vars(budget or Budget(33, 1, 2)), **(settings or {}), **others})])


def trained(name, settings=None, features=20, budget=None, log=lambda *_: None):
    recipe = spec_of(name, settings, budget).recipe()
    data = TrainingData(series([520, 530, 540], features), "abc")
    return recipe, recipe.fit_detector(data, recipe.train(data, log) if recipe.has_network else None)


def score_series(recipe, detector, frames):
    return recipe.scoring.score(detector, frames)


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
    first = score_series(recipe, detector, song)
    for frames in (other, blip):
        scores = score_series(recipe, detector, frames)
        assert scores.shape == (len(frames),)
        assert np.isfinite(scores).all()
    if name not in SAMPLERS:
        in_other_batches = replace(recipe.scoring, batch_size=7).score(detector, song)
        np.testing.assert_allclose(in_other_batches, first, atol=0.02 * first.std() + 1e-6)
        # Frames 119, 124 and 129 are scored, and lie past all but the longest windows.
        sparse, tolerance = replace(recipe.scoring, every=5).score(detector, song), 0.02 * first.std() + 1e-6
        if not METHODS[name].batch_moves_scores:
            np.testing.assert_allclose(sparse[119:130:5], first[119:130:5], atol=tolerance)
        assert len(set(sparse[117:122])) == 1
    windows = recipe.parts(TrainingData(series([520, 530], features), "ab"))[0].sink_transform
    assert (window_step(windows) is None) == (recipe.train_windows is None)
    stored = dump_model(detector)
    assert b"timesead_stepmania." not in stored  # none of our module paths
    reloaded = torch.load(io.BytesIO(stored), weights_only=False)
    np.testing.assert_array_equal(score_series(recipe, reloaded, song), first)


@pytest.mark.parametrize(
    "name", ["wmd_ad", "lstm_ae", "tcn_prediction_he", "tcn_prediction_munir", "lstm_prediction_malhotra", "mtad_gat"]
)
def test_a_score_belongs_to_its_own_frame(name):
    recipe, detector = trained(name, budget=Budget(200, 1, 2) if name != "mtad_gat" else None)
    song = torch.rand(200, 20)
    song[150] = 30
    assert score_series(recipe, detector, song).argmax() == 150


def test_the_training_stride_does_not_thin_the_scores():
    recipe, detector = trained("kmeans", {"pipeline": {"window": {"args": {"window_size": 5, "step_size": 7}}}})
    assert len(set(score_series(recipe, detector, torch.rand(100, 20)))) == 96


def test_experiments_do_not_leak_settings():
    before = spec_of("tcn_prediction_he").sections
    assert "TADGANTrainer" in repr(trained("tadgan", features=2)[0].sections)
    after = spec_of("tcn_prediction_he").sections
    assert after == before
    assert list(after["pipeline"]) == ["prediction", "window"]


@pytest.mark.parametrize("name", ["lstm_max_ae", "dcase_ae"])
def test_early_stopping_goes_back_to_the_best_epoch(name):
    def run(epochs):
        losses = []
        settings = {"training": {"optimizer": {"args": {"lr": 0.3}}}}
        _, detector = trained(name, settings, budget=Budget(64, epochs, 2), log=lambda *point: losses.append(point))
        return [value for metric, value in losses if metric == "val_loss_0"], detector.state_dict()

    losses, weights = run(6)
    assert np.argmin(losses) < 5
    torch.testing.assert_close(weights, run(int(np.argmin(losses)) + 1)[1])


def test_the_device_reaches_the_networks_only():
    recipes = [spec_of(name, device="cuda:1").recipe() for name in ("tadgan", "iforest")]
    assert [recipe._experiment[1].config["training"]["device"] for recipe in recipes] == ["cuda:1", "cpu"]


def test_a_repair_that_would_not_apply_is_an_error(monkeypatch):
    monkeypatch.setitem(REPAIRED_CLASSES, "kmeans", {"RenamedUpstream": "baselines:PCADetector"})
    with pytest.raises(StepManiaError, match="does not import RenamedUpstream"):
        trained("kmeans")


@pytest.mark.parametrize("name", ["tempo_shift", "dcase_ae"])
def test_our_own_methods_do_not_pass_through_the_loader(name, monkeypatch):
    monkeypatch.delattr("timesead_stepmania.methods.zoo.recipe.load_experiment")
    assert len(score_series(*trained(name, features=128), torch.rand(90, 128))) == 90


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
        spec_of(name, settings)

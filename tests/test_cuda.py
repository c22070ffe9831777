"""These need a CUDA card. `test_devices.py` has what can be checked without one."""

import numpy as np
import pytest
import torch

import timesead_stepmania as sm
from timesead_stepmania.methods.budget import Budget
from timesead_stepmania.methods.pickles import dump_model, load_model
from timesead_stepmania.methods.recipe import TrainingData

from .helpers import runs_of
from .test_devices import NETWORKS, OwnNetwork
from .test_methods import SAMPLERS, series, spec_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_trains_on_the_card_and_scores_as_on_the_cpu(name, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # its rounding changes which peaks ETSformer picks
    settings = {"detector_params": {"max_iter": 2}} if name == "madgan" else None
    recipe = spec_of(name, settings, Budget(64, 1, 4), device="cuda").recipe()
    data, song = TrainingData(series([520, 530, 540], 128), "abc"), torch.rand(130, 128) * torch.rand(130, 1)
    detector = recipe.fit_detector(data, recipe.train(data, lambda *_: None) if recipe.has_network else None)
    assert all(tensor.is_cuda for tensor in (*detector.parameters(), detector.dummy))
    assert len(recipe.scoring.score(detector, torch.rand(5000, 128))) == 5000
    on_card = recipe.scoring.score(detector, song)
    (tmp_path / "a.pt").write_bytes(dump_model(detector))
    on_cpu = recipe.scoring.score(load_model(tmp_path / "a.pt"), song)
    if name in SAMPLERS:  # the card draws other random numbers
        assert on_card.mean() == pytest.approx(on_cpu.mean(), rel=0.05, abs=on_cpu.std())
    else:
        np.testing.assert_allclose(on_card, on_cpu, atol=0.02 * on_cpu.std(), rtol=1e-3)


def test_a_benchmark_runs_on_the_card_and_says_so(demo, runs):
    methods = ["kmeans", "lstm_ae", "tempo_shift", OwnNetwork]
    assert len(sm.benchmark(methods, songs=demo, device="auto", train_windows=256, epochs=1)) >= 4
    for run in runs_of(runs):
        on_card = run.json("config")["method"] not in ("kmeans", "tempo_shift")
        assert (run.json("config")["device"], "card" in run.json("info")) == ("cuda" if on_card else "cpu", on_card)
        loaded = sm.load_run(run.folder)
        assert np.isfinite(loaded.score_audio(demo / "Speeds Up" / "song.ogg")).all()


def test_fitting_on_each_song_and_thinning_run_on_the_card(demo):
    run = sm.run("tcn_prediction_munir", demo, presets="each_song", score_every=4, device="cuda")
    on_cpu = sm.run("tcn_prediction_munir", demo, presets="each_song", score_every=4)
    assert run.config["device"] == "cuda"
    assert run.metrics["within_song_auc"] == pytest.approx(on_cpu.metrics["within_song_auc"], abs=0.05)

import copy

import numpy as np
import pytest
import torch
from timesead.models.generative import TADGAN, SISVAEAnomalyDetector
from timesead.models.layers.inception import InceptionBlockV1
from timesead.models.reconstruction import LSTMAEAnomalyDetector

from timesead_stepmania.methods.budget import Budget
from timesead_stepmania.methods.zoo.repairs.generative import WeightedCriticLoss
from timesead_stepmania.methods.zoo.shortcuts import FASTER_CLASSES
from timesead_stepmania.methods.zoo.shortcuts.sis_vae import BranchingSISVAEDetector
from timesead_stepmania.methods.zoo.shortcuts.tadgan import QuickCriticTadGAN
from timesead_stepmania.methods.zoo.shortcuts.timesnet import MergedKernelTimesNet

from .test_methods import score_series, trained


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("iforest", {}),
        ("kmeans", {}),
        ("kmeans", {"pipeline": {"window": {"args": {"window_size": 1}}}}),
        ("lstm_ae", {}),
        ("lstm_ae", {"model_params": {"hidden_dimensions": [12, 8]}}),
        ("sis_vae", {"pipeline": {"window": {"args": {"window_size": 12}}}}),
        ("tadgan", {"pipeline": {"window": {"args": {"window_size": 21}}}, "model_params": {"disc_dropout": 0.0}}),
        ("tcn_prediction_he", {}),
        ("tcn_prediction_he", {"pipeline": {"window": {"args": {"window_size": 5}}}}),
        ("tcn_prediction_he", {"model_params": {"kernel_sizes": [5, 2, 3, 4, 3], "last_n_layers_to_cat": 2}}),
    ],
)
def test_scores_equal_timeseads(monkeypatch, name, settings):
    song = torch.rand(4300, 20)
    if name == "sis_vae":  # without its noise; the next tests have it
        monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
        monkeypatch.setattr(torch.Tensor, "normal_", lambda tensor, **_: tensor.zero_())
    ours = score_series(*trained(name, settings, budget=Budget(256, 1, 1)), song)
    monkeypatch.delitem(FASTER_CLASSES, name)
    theirs = score_series(*trained(name, settings, budget=Budget(256, 1, 1)), song)
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


def test_threads_change_no_sampled_score_but_the_seed_does():
    recipe, detector = trained(
        "sis_vae", {"pipeline": {"window": {"args": {"window_size": 8}}}}, budget=Budget(64, 1, 16)
    )
    song = torch.rand(2000, 20)
    alone = score_series(recipe, detector, song)
    try:
        torch.set_num_threads(3)
        np.testing.assert_array_equal(score_series(recipe, detector, song), alone)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)
    recipe.seed += 1
    assert (score_series(recipe, detector, song) != alone).mean() > 0.9


def test_lstm_ae_scores_equal_timeseads():
    _, ours = trained("lstm_ae")
    theirs = LSTMAEAnomalyDetector(ours.model.autoencoder, 20)
    theirs.mean, theirs.precision = ours.mean, ours.precision
    windows = (torch.rand(50, 9, 20),)
    torch.testing.assert_close(ours(windows), theirs(windows))


def test_sis_vae_scores_have_timeseads_distribution():
    settings = {"pipeline": {"window": {"args": {"window_size": 20}}}}
    model = trained("sis_vae", settings, budget=Budget(512, 2, 1))[1].model
    repeats = (torch.rand(20, 1, 20).expand(-1, 600, -1),)
    ours, theirs = BranchingSISVAEDetector(model, 8)(repeats), SISVAEAnomalyDetector(model, 8)(repeats)
    assert abs(ours.mean() - theirs.mean()) < 4 * theirs.std() * (2 / 600) ** 0.5
    assert float(ours.std()) == pytest.approx(float(theirs.std()), rel=0.15)


@pytest.mark.parametrize("shape", [(1, 50), (3, 4), (25, 2), (12, 12)])
def test_timesnets_merged_kernels_give_timeseads_values_and_gradients(shape):
    theirs = InceptionBlockV1(3, 4, 8).double()
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours = copy.deepcopy(theirs)
    ours.__class__ = type(MergedKernelTimesNet(10, 2, d_model=2, d_ff=2).model[0][0].conv[0])
    images = torch.randn(2, 3, *shape, dtype=torch.double)
    outputs = [block(images) for block in (ours, theirs)]
    sum(output.square().sum() for output in outputs).backward()
    assert type(ours) is not type(theirs)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*([one.grad for one in block.parameters()] for block in (ours, theirs)))


def test_tadgans_critic_learns_from_timeseads_gradients():
    def gradients(kind):
        torch.manual_seed(0)
        gan, real = kind(6, 30, disc_dropout=0.0).double().gan, torch.rand(8, 30, 6, dtype=torch.double)
        loss = WeightedCriticLoss(gan, 10)(gan((torch.randn(8, 20, dtype=torch.double), real)), (real,))
        return torch.autograd.grad(loss, [*gan.parameters()])

    torch.testing.assert_close(gradients(QuickCriticTadGAN), gradients(TADGAN))


def test_tadgans_critic_drops_the_stated_share_and_only_in_training():
    dropout, ones = QuickCriticTadGAN(6, 30, disc_dropout=0.2).discriminatorx.dropout, torch.ones(100_000)
    values, counts = dropout(ones).unique(return_counts=True)
    assert values.tolist() == [0, 1.25]
    assert counts[0] / len(ones) == pytest.approx(0.2, abs=0.005)
    assert dropout.eval()(ones).equal(ones)

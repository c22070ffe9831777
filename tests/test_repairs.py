"""Each test shows a fault with TimeSeAD's own class, and its absence with ours."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from timesead.data.transforms import DatasetSource, ReconstructionTargetTransform
from timesead.models import baselines as stock_baselines
from timesead.models import generative as stock_generative
from timesead.models.common import WassersteinDiscriminatorLoss
from timesead.models.other.thoc import THOC
from timesead.models.reconstruction.genad import RandomMaskTransform
from torch.utils.data import DataLoader

from timesead_stepmania import StepManiaError
from timesead_stepmania.methods.zoo.repairs import REPAIRED_CLASSES, REPAIRED_DEFAULTS, baselines, generative, other
from timesead_stepmania.methods.zoo.repairs.extended_forest import ExtendedForest
from timesead_stepmania.methods.zoo.repairs.reconstruction import InputMaskTransform
from timesead_stepmania.methods.zoo.shortcuts import FASTER_CLASSES

from .test_methods import series, trained


@pytest.mark.parametrize(
    ("name", "repair", "error", "message"),
    [
        ("lstm_ae", "LSTMAEAnomalyDetector", TypeError, "num_features"),
        ("lstm_prediction_malhotra", "LSTMPredictionAnomalyDetector", TypeError, "num_features"),
        ("lstm_prediction_malhotra", None, TypeError, "ELU.forward"),
        ("lstm_prediction_filonov", None, TypeError, "ELU.forward"),
        ("tcn_ae", "TCNAE", RuntimeError, "inplace"),
        ("ncad", "NCADTrainer", RuntimeError, "from"),
        ("ncad", None, StepManiaError, "timesead.models.ncad"),
        ("eif", "EIFAD", ImportError, "treeple"),
    ],
)
def test_crashes(monkeypatch, name, repair, error, message):
    """`test_methods.test_contract` trains the same methods with the repair."""
    monkeypatch.delitem(FASTER_CLASSES, name, raising=False)
    monkeypatch.delitem(*((REPAIRED_CLASSES[name], repair) if repair else (REPAIRED_DEFAULTS, name)))
    with pytest.raises(error, match=message):
        trained(name)


def fitted(detector):
    detector.fit(DataLoader(series([500], 2)))
    return detector


def last_frames(*values):
    return (torch.tensor([[[0.5, 0.5], pair] for pair in values]),)


@pytest.mark.parametrize(
    ("stock", "repaired"),
    [
        (stock_baselines.OOSAnomalyDetector, baselines.OOSDetector),
        (stock_baselines.IQRAnomalyDetector, baselines.IQRDetector),
    ],
)
def test_thresholds_have_two_sides(stock, repaired):
    inputs = last_frames([0.5, 0.5], [-5.0, -5.0], [6.0, 6.0])
    inside, low, _ = fitted(stock())(inputs)
    assert low == 0 < inside
    inside, low, high = fitted(repaired())(inputs).tolist()
    assert inside == 0
    assert low == pytest.approx(high, abs=0.1)


def test_malhotras_scores_do_not_depend_on_the_batches(monkeypatch):
    recipe, detector = trained("lstm_prediction_malhotra", features=2)
    song = torch.rand(100, 2)

    def by_batch_size():
        return [replace(recipe.scoring, batch_size=size).score(detector, song) for size in (1, 7, 100)]

    np.testing.assert_allclose(by_batch_size(), by_batch_size()[::-1], rtol=1e-3)
    monkeypatch.delattr(type(detector), "_append_window_errors")
    assert not np.allclose(by_batch_size(), by_batch_size()[::-1], rtol=0.1)


def test_thoc_remembers_its_own_window_and_no_other():
    def heard(kind):
        windows = torch.rand(3, 9, 2, requires_grad=True)
        kind(2, 8)(windows)[0][-1, -1].sum().backward()
        return windows.grad.abs().sum(dim=-1) > 0

    assert heard(THOC).nonzero().tolist() == [[0, 8], [1, 8], [2, 8]]
    assert heard(other.AlongTimeTHOC).nonzero().tolist() == [[2, step] for step in range(9)]


def test_wmd_can_watch_feature_0():
    inputs = last_frames([0.5, 99.0])
    assert fitted(stock_baselines.WMDAnomalyDetector(feature_index=0))(inputs) > 100
    assert fitted(baselines.WMDDetector(feature_index=0))(inputs) < 1


def test_kernel_pca_fits_a_sample(monkeypatch):
    monkeypatch.setattr(baselines, "KERNEL_PCA_FRAMES", 50)
    assert len(fitted(stock_baselines.PCAAnomalyDetector(1, "kernel")).model.X_fit_) == 500
    assert len(fitted(baselines.PCADetector(1, pca_method="kernel", kernel="rbf")).model.X_fit_) == 50


def test_tadgan_learns_from_its_reconstruction():
    windows = torch.rand(4, 20, 3)
    outputs = stock_generative.TADGAN(3, 20)((torch.randn(4, 20), windows))

    def gradient(loss):
        return torch.autograd.grad(loss(outputs, (windows,)), outputs[-1], allow_unused=True, retain_graph=True)[0]

    assert gradient(stock_generative.TADGANGeneratorLoss(1)) is None
    torch.testing.assert_close(gradient(generative.TadGANGeneratorLoss(1)), 2 * (outputs[-1] - windows) / 240)


def test_tadgans_gradient_penalty_has_a_weight():
    model, real = stock_generative.TADGAN(3, 20), torch.rand(4, 20, 3)
    outputs = (torch.rand(4, 20, 3, requires_grad=True), torch.zeros(4), torch.zeros(4))

    def penalty(kind, weight):
        torch.manual_seed(0)
        return kind(model.gan, weight)(outputs, (real,)).item()

    assert penalty(WassersteinDiscriminatorLoss, 5) == penalty(WassersteinDiscriminatorLoss, 10) > 0
    assert penalty(generative.WeightedCriticLoss, 5) == pytest.approx(5 * penalty(WassersteinDiscriminatorLoss, 10))
    networks = [trained("tadgan", {"loss_params": {"gradient_penalty": n}}, 2)[1].model for n in (5, 10)]
    assert not torch.equal(*(network.discriminatorx.conv1.weight for network in networks))


def test_tadgan_scores_are_z_scores():
    model, windows = stock_generative.TADGAN(3, 20).eval(), torch.rand(64, 20, 3)

    def mean_square(detector):
        detector.fit([((windows,), (windows,))])
        return float(detector((windows,)).square().mean())

    assert mean_square(stock_generative.TADGANAnomalyDetector(model, alpha=1)) != pytest.approx(63 / 64, rel=0.1)
    for alpha in (0, 1):
        assert mean_square(generative.TadGANDetector(model, alpha)) == pytest.approx(63 / 64, rel=1e-3)


def test_madgans_discriminator_judges_each_window():
    model, windows = stock_generative.MADGAN(3).eval(), torch.rand(10, 4, 3) * 50
    assert stock_generative.MADGANAnomalyDetector(model, 1, lambder=0)((windows,)).std() == 0
    expected = -torch.sigmoid(model.discriminator(windows)[-1]).log().flatten()
    torch.testing.assert_close(generative.MADGANDetector(model, 1, lambder=0)((windows,)), expected)


def test_genads_mask_spares_the_target():
    def input_and_target(kind):
        (masked, _), (target,) = kind(ReconstructionTargetTransform(DatasetSource(series([50], 20)), True))[0]
        return masked, target

    assert torch.equal(*input_and_target(RandomMaskTransform))
    assert not torch.equal(*input_and_target(InputMaskTransform))


def test_the_extended_forest_isolates_what_lies_off_a_diagonal():
    np.random.seed(0)
    along = np.random.uniform(-1, 1, (600, 1))
    normal, odd = along * [1, 1] + np.random.normal(0, 0.03, (600, 2)), np.random.uniform(0.4, 0.8, (50, 1)) * [1, -1]
    forest = ExtendedForest(100, 256, None)
    forest.fit(normal)
    scores = forest.decision_function(np.vstack([normal, odd]))
    assert roc_auc_score([0] * 600 + [1] * 50, scores) > 0.97
    assert 0.4 < scores[:600].mean() < 0.55  # Liu et al.: about 0.5 for ordinary points

"""No GPU is needed here: `simulated_card.py` enforces where tensors lie, but runs no CUDA code."""

import io
import zipfile
from concurrent.futures import wait
from threading import Barrier
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from timesead.data.transforms import DatasetSource, PipelineDataset, WindowTransform

from timesead_stepmania import StepManiaError
from timesead_stepmania.dataset.windows import BatchedDataset, FastWindowTransform, window_loader
from timesead_stepmania.experiments import workers
from timesead_stepmania.methods import scoring
from timesead_stepmania.methods.budget import Budget
from timesead_stepmania.methods.pickles import dump_model, load_model
from timesead_stepmania.methods.recipe import TrainingData
from timesead_stepmania.methods.registry import METHODS

from .helpers import refusal
from .simulated_card import SimulatedCard, is_on_card
from .test_methods import series, spec_of, trained

NETWORKS = [name for name, method in METHODS.items() if method.family not in ("baseline", "tempo")]
QUICK = {"madgan": {"detector_params": {"max_iter": 2}}, "timesnet": {"model_params": {"d_model": 8, "d_ff": 8}}}


def test_the_simulation_refuses_what_a_card_refuses():
    with SimulatedCard():
        there, here = torch.nn.Linear(2, 2).to("cuda")(torch.ones(2, device="cuda")).detach(), torch.ones(2)
        assert (there.device.type, (there * torch.tensor(2)).cpu().device.type) == ("cuda", "cpu")
        for wrong in (lambda: there + here, there.numpy, lambda: torch.cat([here, there]), lambda: here[there > 0]):
            with pytest.raises((RuntimeError, TypeError), match="device"):
                wrong()


class OwnNetwork(torch.nn.Linear):
    def __init__(self, features):
        super().__init__(features, features)


@pytest.mark.parametrize("name", [*NETWORKS, f"{__name__}.OwnNetwork"])
def test_a_network_and_its_inputs_are_on_the_chosen_device(name, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2**30, 2**30))
    recipe = spec_of(name, QUICK.get(name), Budget(12, 1, 2), device="cuda").recipe()
    data = TrainingData(series([520, 530, 540], 20), "abc")
    with SimulatedCard():
        detector = recipe.fit_detector(data, recipe.train(data, lambda *_: None) if recipe.has_network else None)
        assert np.isfinite(recipe.scoring.score(detector, torch.rand(110, 20))).all()
    assert all(map(is_on_card, [*detector.parameters(), detector.dummy]))


@pytest.mark.parametrize(("free_bytes", "is_kept"), [(10**6, True), (10**4, False)])
def test_windows_are_cut_on_the_card_if_the_frames_fit(monkeypatch, free_bytes, is_kept):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free_bytes, 0))
    songs = series([40, 3, 55], 20)
    songs[:] = [(frames, (torch.arange(len(frames[0])),)) for frames, _ in songs]
    stock = PipelineDataset(WindowTransform(DatasetSource(songs), 7, 2))
    with SimulatedCard():
        dataset = BatchedDataset(FastWindowTransform(DatasetSource(songs), 7, 2), device="cuda")
        (windows,), (labels,) = next(iter(window_loader(dataset, batch_size=99)))
    assert (is_on_card(windows), is_on_card(labels)) == (is_kept, False)
    assert torch.equal(windows, torch.stack([stock[index][0][0] for index in range(len(stock))]))
    assert torch.equal(labels, torch.stack([stock[index][1][0] for index in range(len(stock))]))


def test_a_batch_that_does_not_fit_is_halved(monkeypatch):
    recipe, detector = trained("lstm_max_ae", features=2)
    song, forward = torch.rand(900, 2), detector.model.forward
    expected = recipe.scoring.score(detector, song)

    def small_card(inputs):
        if inputs[0].shape[1] > 130:
            raise torch.OutOfMemoryError
        return forward(inputs)

    monkeypatch.setattr(detector.model, "forward", small_card)
    monkeypatch.setattr(scoring, "batch_factor", lambda _: 32)
    np.testing.assert_allclose(recipe.scoring.score(detector, song), expected, rtol=1e-5)


def test_a_model_that_was_stored_from_a_card_opens_on_the_cpu(tmp_path):
    recipe, detector = trained("lstm_max_ae", features=2)
    with zipfile.ZipFile(io.BytesIO(dump_model(detector))) as cpu, zipfile.ZipFile(tmp_path / "a.pt", "w") as card:
        for name in cpu.namelist():  # torch stores each storage's device as text
            card.writestr(name, cpu.read(name).replace(b"\x8c\x03cpu", b"\x8c\x03mps"))
    with pytest.raises(StepManiaError, match="mps"):
        load_model(tmp_path / "a.pt", "mps:9")
    song = torch.rand(60, 2)
    assert (recipe.scoring.score(load_model(tmp_path / "a.pt"), song) == recipe.scoring.score(detector, song)).all()


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_auto_is_recorded_as_what_it_chose(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert [spec_of(name, device="auto").config()["device"] for name in ("lstm_ae", "kmeans")] == [chosen, "cpu"]


def test_auto_does_not_speak_for_a_cluster(demo):
    assert "not the cluster's" in refusal("benchmark", "with", f"songs={demo}", "device=auto", "scheduler=127.0.0.1:1")


def test_runs_at_the_same_time_are_spread_over_the_cards(monkeypatch):
    together = Barrier(4, timeout=20)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(workers, "run_isolated", lambda job, is_stopped, card=None: (together.wait(), card)[1])
    with workers.workers({"scheduler": None, "workers": 4}) as (submit, _):
        for devices, cards in ((["cuda"] * 4, "0 0 1 1"), (["cuda", "cpu", "cuda:1", "cuda"], "0 1 None None")):
            done = wait([submit(SimpleNamespace(device=device)) for device in devices]).done
            assert sorted(str(future.result()) for future in done) == cards.split()

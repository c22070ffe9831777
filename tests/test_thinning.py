"""`score_every`, and budgets of a method's own."""

from dataclasses import replace

import numpy as np
import pandas
import pytest
import torch
from hypothesis import given, strategies
from sklearn.ensemble import IsolationForest

import timesead_stepmania as sm
from timesead_stepmania.dataset.windows import BatchedDataset
from timesead_stepmania.experiments.scores import Scores
from timesead_stepmania.methods.thinning import thinned

from .helpers import refusal, runs_of, succeed
from .test_methods import trained


def test_a_worked_case():
    assert thinned(np.arange(10), 3).tolist() == [0, 0, 3, 3, 3, 6, 6, 6, 9, 9]


@given(strategies.integers(1, 200), strategies.integers(1, 300))
def test_each_frame_takes_a_nearest_scored_one(frames, every):
    taken, scored = thinned(np.arange(frames), every), np.arange(frames)[::-1][::every]
    assert set(taken) == set(scored)
    assert (abs(taken - np.arange(frames)) == abs(scored[:, None] - np.arange(frames)).min(axis=0)).all()


@pytest.mark.parametrize(
    ("method", "settings", "most_windows"),
    [
        ("dense_ae", {}, 40),
        (IsolationForest(n_estimators=10), {}, 40),
        ("mtad_gat", {"pipeline": {"prediction": {"args": {"window_size": 8}}}}, 80),
        ("tcn_prediction_munir", {"pipeline": {"prediction": {"args": {"prediction_horizon": 3}}}}, 120),
        ("lstm_prediction_malhotra", {}, 400),
    ],
)
def test_only_the_needed_windows_are_scored(method, settings, most_windows, monkeypatch):
    """The contract of test_methods.py compares the scores of every method."""
    recipe, detector = trained(method, settings)
    song, fetched, fetch = torch.rand(400, 20), [], BatchedDataset.__getitems__
    full = recipe.scoring.score(detector, song)
    monkeypatch.setattr(BatchedDataset, "__getitems__", lambda self, items: fetched.extend(items) or fetch(self, items))
    np.testing.assert_allclose(
        replace(recipe.scoring, every=10).score(detector, song)[70:-20], thinned(full, 10)[70:-20], rtol=1e-4
    )
    assert most_windows * 0.8 < len(fetched) <= most_windows


def test_all_rows_of_a_table_share_it_and_the_record_says_so(demo, runs):
    full = sm.run("tempo_shift", demo)
    sparse = sm.run("tempo_shift", demo, score_every=8)
    outside = sm.evaluate(full.scores, demo, name="outside", score_every=8)
    assert sparse.metrics == outside.metrics != full.metrics
    np.testing.assert_array_equal(sparse.scores[0], thinned(full.scores[0], 8))
    again = sparse.score_audio(sm.StepManiaDataset(demo, False).songs[0].audio)
    np.testing.assert_allclose(again, sparse.scores[0], atol=1e-4)
    for rows in Scores.read(sparse.folder).chance().values():
        assert len(set(rows[0])) <= len(rows[0]) // 8 + 1
    succeed("report")
    table = pandas.read_csv(runs / "report.csv").dropna(subset="run")
    assert table.dataset.str.endswith("[score_every=8]").tolist() == [True, True, False]
    assert "one frame in 8 is scored" in (runs / "report.tex").read_text()


@pytest.mark.parametrize("setting", ["score_every=0", "score_every=None", "score_every=2.5", "score_every=99999"])
def test_a_wrong_value_is_refused(demo, setting):
    assert "score_every" in refusal("run", "with", f"songs={demo}", setting)


def test_a_method_has_its_own_training_windows_but_not_its_own_thinning(demo, runs):
    command = ["benchmark", "with", "zoo", f"songs={demo}", "methods=kmeans,hmm"]
    assert "score_every" in refusal(*command, "method_params.hmm.score_every=2")
    printed = succeed(*command, "method_params.hmm.train_windows=50").out
    assert (
        "10,000 training windows for kmeans; at most 50 training windows for hmm. One frame in 32 is scored." in printed
    )
    assert sorted(run.json("config")["train_windows"] for run in runs_of(runs)) == [50, 10_000]

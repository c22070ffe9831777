import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
import yaml
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score
from timesead.data import BaseTSDataset

import timesead_stepmania as sm
from timesead_stepmania.experiments.folds import folds_by_song
from timesead_stepmania.experiments.grid import Grid
from timesead_stepmania.experiments.layers import Layer
from timesead_stepmania.experiments.presets import SHIPPED, read_preset
from timesead_stepmania.experiments.scores import Scores
from timesead_stepmania.methods.registry import METHODS, PAPER_METHODS
from timesead_stepmania.nested import leaves

from .helpers import ROOT, SMALL, needs_timeseads_artifacts, refusal, runs_of, start, succeed, wait_for

# In the layout of TimeSeAD's own files.
THEIRS = """\
params:
  training_experiment: other.train_lstm_ae_ocsvm
  validation_metric: average_precision
  evaluation_metrics:
    - best_ts_f1_score
  test_folds: 2
dataset:
  name: SMDDataset
training_param_updates:
  dataset:
    name: SMDDataset
  training:
    epochs: 1
training_param_grid:
  model_params:
    hidden_dimensions:
      - [8]
  dataset:
    pipeline:
      window:
        args:
          window_size: 10
          step_size:
            - 1
            - 5
  training:
    optimizer:
      args:
        lr: 1e-3
detector_param_grid:
  detector_params:
    kernel: rbf
    gamma: [0.01, 10]
"""


@pytest.fixture
def grid(tmp_path):
    def write(text=THEIRS, encoding="utf-8"):
        (tmp_path / "grid.yml").write_text(text, encoding)
        return tmp_path / "grid.yml"

    return write


def scripted(grid, **detector_params):
    params = {"training_experiment": "tests.detectors.Scripted", "validation_metric": "average_precision"}
    return grid(yaml.safe_dump({"params": params, "detector_param_grid": {"detector_params": detector_params}}))


def last_search(runs):
    return runs_of(runs, "grid-search", "COMPLETED")[-1].json("search")


def test_the_protocol(demo, runs, grid):
    succeed("grid-search", "with", grid(THEIRS.replace("\n", "\r\n"), "utf-8-sig"), f"songs={demo}", *SMALL)
    search, points = last_search(runs), runs_of(runs, status="COMPLETED")
    assert len(points) == 4
    assert sum((point.folder / "network.pt").exists() for point in points) == 2
    assert {point.json("method")["training"]["optimizer"]["args"]["lr"] for point in points} == {0.001}

    stored = {title: Scores.read(runs / run) for title, run in search["runs"]}
    songs = next(iter(stored.values()))
    assert all(len(set(one.scores[0])) > 0.9 * len(one.scores[0]) for one in stored.values())  # no stride
    folds = folds_by_song(songs.keys, songs.groups, [True] * 5, 2, 0).pieces

    def precision(scores, fold):
        chosen = [songs.keys.index(key) for key, _ in folds[fold]]
        return average_precision_score(
            *(np.concatenate([part[i] for i in chosen]) for part in (scores.labels, scores.scores))
        )

    chosen = [max(stored, key=lambda title: precision(stored[title], fold)) for fold in (0, 1)]
    assert [fold["chosen"] for fold in search["folds"]] == chosen
    expected = (precision(stored[chosen[0]], 1) + precision(stored[chosen[1]], 0)) / 2
    assert search["final_scores"]["average_precision"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("detector_param_grid", "detector_params_grid", "Did you mean 'detector_param_grid'"),
        ("test_folds", "testfolds", "Did you mean 'params.test_folds'"),
        ("test_folds: 2", "test_folds: 1", "at least 2"),
        ("gamma", "gama", "Did you mean 'detector_params.gamma'"),
        ("[0.01, 10]", "[]", "empty list"),
        ("window_size", "windowsize", "Did you mean 'pipeline.window.args.window_size'"),
        ("window_size: 10", "window_size: [10, -1]", "Cannot build the pipeline step 'window'"),
        ("average_precision", "avg_precision", "Did you mean 'average_precision'"),
        ("    kernel: rbf", "\tkernel: rbf", "line 32"),
        ("    kernel: rbf", "    gamma: 1", "gamma is given twice"),
        ("[0.01, 10]", str(list(range(6000))), "the limit is 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_stop_before_any_training(demo, runs, grid, old, new, message):
    assert message in refusal("grid-search", "with", grid(THEIRS.replace(old, new)), f"songs={demo}")
    assert runs_of(runs) == []


def test_a_dataset_configured_twice_must_agree(demo):
    twice = ["dataset.ds_args.labels=paper", "training_param_updates.dataset.ds_args.labels=curated"]
    assert "state it once" in refusal("grid-search", "with", "experiments/kmeans.yml", f"songs={demo}", *twice)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_a_valid_grid(demo, runs, name):
    result = succeed("grid-search", "with", f"experiments/{name}.yml", f"songs={demo}", "dry_run=True")
    assert result.out.count("to do") > 1
    assert list(runs.iterdir()) == []


@pytest.mark.parametrize("name", PAPER_METHODS)
def test_the_papers_best_point_is_in_its_grid(name):
    best = read_preset(SHIPPED / "presets/paper.yml")["method_params"][name]
    grid = Grid.of([Layer(read_preset(ROOT / f"experiments/{name}.yml"))])
    wanted = {path: str(value).strip("[]()") for path, value in leaves(best) if not path.endswith("step_size")}
    points = (dict(leaves(spec.sections)) for spec in grid.points().values())
    assert any(all(str(point[path]).strip("[]()") == value for path, value in wanted.items()) for point in points)


def test_points_that_fail_are_recorded_and_the_rest_go_on(demo, runs, grid):
    file = scripted(grid, act=["", "raise", "nan", "die", "hang", "hoard"])
    succeed("grid-search", "with", file, f"songs={demo}", "time_limit_seconds=15", "memory_limit_gb=1.2")
    errors = [failure["error"] for failure in last_search(runs)["failed"]]
    for error, cause in zip(errors, ["as scripted", "NaN", "killed", "time limit", "memory limit"], strict=True):
        assert cause in error
    assert sorted(run.entry["status"] for run in runs_of(runs)) == ["COMPLETED", *["FAILED"] * 5]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_search_resumes_with_the_same_numbers(own_demo, runs, grid, tmp_path, stop):
    (gate := tmp_path / "gate").touch()
    arguments = [
        "grid-search",
        "with",
        scripted(grid, band=[0, 1, 2, 3], gate=str(gate)),
        f"songs={own_demo}",
        "workers=1",
    ]
    with start(*arguments) as process:
        worker = int(
            wait_for(lambda: gate.with_suffix(".reached").exists() and gate.with_suffix(".reached").read_text())
        )
        process.send_signal(stop)
    wait_for(lambda: not psutil.pid_exists(worker) or psutil.Process(worker).status() == "zombie")
    assert [run.status for run in runs_of(runs)] == ["COMPLETED", "COMPLETED", "INTERRUPTED"]
    gate.unlink()

    assert "2 points are done already" in succeed(*arguments).out
    assert len(runs_of(runs, status="COMPLETED")) == 4
    succeed(*arguments, "-F", tmp_path / "fresh")
    assert last_search(runs)["validation_scores"] == last_search(tmp_path / "fresh")["validation_scores"]

    assert succeed(*arguments, "dry_run=True").out.count("to do") == 0
    assert succeed(*arguments, "dry_run=True", "seed=1").out.count("to do") == 4
    (own_demo / "Steady 104/song.sm").unlink()
    assert succeed(*arguments, "dry_run=True").out.count("to do") == 4


def test_dask_gives_the_local_results_after_ctrl_c_and_a_killed_worker(
    demo, runs, grid, cluster, tmp_path, monkeypatch
):
    (gate := tmp_path / "gate").touch()
    arguments = ["grid-search", "with", scripted(grid, band=[0, 1, 2, 3], gate=str(gate)), f"songs={demo}"]
    reached = gate.with_suffix(".reached")
    with start(*arguments, f"scheduler={cluster}") as search:
        point = wait_for(lambda: reached.exists() and reached.read_text())
        search.send_signal(signal.SIGINT)
        assert search.wait(30) == 130
    wait_for(lambda: not (psutil.pid_exists(int(point)) or runs_of(runs, status="RUNNING")), seconds=20)
    interrupted = len(runs_of(runs, status="INTERRUPTED"))
    reached.unlink()
    with start(*arguments, f"scheduler={cluster}") as search:
        point = wait_for(lambda: reached.exists() and reached.read_text())
        psutil.Process(int(point)).parent().parent().kill()  # above it: the fork server, then the worker
        wait_for(lambda: len(runs_of(runs, status="INTERRUPTED")) > interrupted)
        gate.unlink()
        assert search.wait(120) == 0, search.stdout.read()

    class Local(torch.nn.Linear):  # no worker could import these
        def __init__(self, features):
            super().__init__(features, features)

    methods = [Local, lambda frames: frames[:, 0], IsolationForest(n_estimators=5)]
    settings = {"labels": "paper", "train_windows": 200, "features": lambda samples, _: abs(samples[::512])}
    on_dask = sm.benchmark(methods, demo, scheduler=cluster, **settings)
    succeed(*arguments, "-F", tmp_path / "local")
    assert last_search(runs)["failed"] == []
    assert last_search(runs)["validation_scores"] == last_search(tmp_path / "local")["validation_scores"]
    monkeypatch.setenv("STEPMANIA_RUNS", str(tmp_path / "local"))
    locally = sm.benchmark(methods, demo, **settings)
    assert on_dask.average_precision.tolist() == locally.average_precision.tolist()


class Spikes(BaseTSDataset):
    """One long series, like TimeSeAD's server data."""

    seq_len, num_features = 2000, 2
    get_default_pipeline = staticmethod(lambda: {"cache": {"class": "CacheTransform", "args": {}}})
    get_feature_names = None

    def __init__(self, training):
        self.labels = (torch.arange(2000) % 200 > 189).long() * (not training)
        self.frames = (
            torch.rand(2000, 2, generator=torch.Generator().manual_seed(int(training))) + 5 * self.labels[:, None]
        )

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return (self.frames,), (self.labels,)


@pytest.mark.parametrize("folds", [2, 3])
def test_another_dataset_and_few_folds(runs, folds):
    settings = [f"dataset.name={__name__}.Spikes", "params.training_experiment=baselines.train_wmd_ad"]
    succeed("grid-search", "with", *settings, f"params.test_folds={folds}")
    assert last_search(runs)["final_scores"]["best_f1_score"] == 1


@needs_timeseads_artifacts
def test_our_dataset_in_timeseads_own_grid_search(demo, tmp_path):
    settings = [f"{side}.ds_args.path={demo}" for side in ("dataset", "training_param_updates.dataset")]
    file = SHIPPED / "presets/stock_timesead.yml"
    command = [sys.executable, "-m", "timesead_experiments.grid_search", "with", file, *settings, "params.test_folds=2"]
    # It starts a new Python for each step, and their collectors would spend a third of the time on the imports.
    (tmp_path / "sitecustomize.py").write_text("import atexit, gc; gc.disable(); atexit.register(gc.freeze)")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)]),
        "LOG_DIRECTORY": str(tmp_path),
        "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",
        "TMPDIR": str(tmp_path),
    }
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    scores = yaml.safe_load(Path(tmp_path, "grid_search/1/info.json").read_text())["final_scores"]
    assert 0.2 < scores["best_f1_score"] < 0.9

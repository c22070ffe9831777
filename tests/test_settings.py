"""A setting takes effect or is refused, and the record says what happened."""

import dataclasses
import json
import re
import shutil
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sacred.observers import RunObserver

from timesead_stepmania import StepManiaDataset, StepManiaError
from timesead_stepmania.experiments.grid import Grid
from timesead_stepmania.experiments.layers import Layer, typed_value
from timesead_stepmania.experiments.resolving import resolve
from timesead_stepmania.experiments.run import experiment
from timesead_stepmania.experiments.scores import Scores
from timesead_stepmania.methods.registry import METHODS

from .helpers import SMALL, cli, refusal, runs_of, succeed

OURS = "dataset.name=timesead_stepmania.StepManiaDataset"
DETECTOR = """
    import logging, threading, warnings
    import torch
    from timesead.models.common import AnomalyDetector

    class Mine(AnomalyDetector):
        def __init__(self, holds="", fails=False, unused=0):
            super().__init__()
            self.fails, self.square = fails, lambda level: level**2
            self.lock = threading.Lock() if holds == "lock" else None

        def fit(self, dataset):
            print("a print")
            warnings.warn("a warning")
            logging.getLogger(__name__).info("a log line")
            assert not self.fails, "as asked"

        def compute_online_anomaly_score(self, inputs):
            return self.square(inputs[0][:, -1].mean(dim=1))

        compute_offline_anomaly_score = None

        def format_online_targets(self, targets):
            return targets[0][:, -1]
"""


def frozen(demo, folder, *settings):
    succeed("freeze", demo, *settings, "--out", folder / "frozen.json")
    return f"manifest={folder / 'frozen.json'}"


def test_a_manifest_decides_the_labels_and_the_record_says_so(demo, runs, tmp_path):
    common = ["with", f"songs={demo}", frozen(demo, tmp_path, "labels=paper", "steady_test_share=0.3"), *SMALL]
    for command in ("run", "benchmark"):
        assert "fixes labels at 'paper'; leave out labels=curated" in refusal(command, *common, "labels=curated")
    assert "fixes steady_test_share" in refusal("scan", demo, common[2], "steady_test_share=0")
    with pytest.raises(StepManiaError, match="fixes labels"):
        StepManiaDataset(demo, labels="curated", manifest=tmp_path / "frozen.json")
    succeed("run", *common)
    (run,) = runs_of(runs)
    config = run.json("config")
    assert (run.entry["experiment"]["name"].rpartition(" / ")[0], config["tags"]) == (
        "kmeans / paper",
        ["kmeans", "paper"],
    )
    assert (config["labels"], config["tolerance"], config["steady_test_share"]) == ("paper", 0, 0.3)


@pytest.mark.parametrize("features", ["mfcc", "rhythm"])
def test_a_method_that_reads_one_feature_set(demo, runs, tmp_path, features):
    manifest = frozen(demo, tmp_path, f"features={features}")
    for setting in (f"features={features}", manifest):
        assert "reads mel only" in refusal("run", "with", "method=tempo_shift", f"songs={demo}", setting)
    succeed("benchmark", "with", "methods=tempo_shift,wmd_ad", f"songs={demo}", manifest)
    by_method = {run.json("config")["method"]: run for run in runs_of(runs)}
    assert [by_method[name].json("config")["features"] for name in ("tempo_shift", "wmd_ad")] == ["mel", features]
    assert [*map(len, Scores.read(by_method["tempo_shift"].folder).scores)] == StepManiaDataset(demo, False).seq_len


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"train"', '"TRAIN"', "not 'train' or 'test'"), ('"test"', '"train"', "trains on a song with anomalies")],
)
def test_a_manifest_with_a_wrong_side(demo, tmp_path, old, new, message):
    setting, path = frozen(demo, tmp_path), tmp_path / "frozen.json"
    path.write_text(path.read_text().replace(old, new, 1))
    assert message in refusal("scan", demo, setting)


def test_typed_values_win_over_a_grid_file(demo, runs, write):
    grid = """
        params: {training_experiment: wmd_ad}
        dataset: {ds_args: {labels: paper}}
        training_param_updates: {features: mfcc, seed: 5}
        training_param_grid: {seed: [1, 2]}
        detector_param_grid: {detector_params: {cum_method: [max, mean]}}
    """
    typed = {"labels": "curated", "features": "onset_spectra", "seed": 3}
    succeed("grid-search", "with", write("grid.yml", grid), f"songs={demo}", *(f"{n}={v}" for n, v in typed.items()))
    stored = runs_of(runs, "grid-search") + runs_of(runs)
    assert [{name: run.json("config")[name] for name in typed} for run in stored] == [typed] * 3
    assert len(Scores.read(stored[1].folder).names) == 5
    again = succeed("grid-search", "with", stored[0].folder / "config.json", "dry_run=True").out
    assert again.count("done ") == 2


def test_our_dataset_by_its_class_name(demo, runs):
    succeed("run", "with", OURS, f"dataset.ds_args.path={demo}", "labels=paper", *SMALL)
    assert len(Scores.read(runs_of(runs)[0].folder).names) == 7
    with pytest.raises(StepManiaError, match="has its settings already"):
        StepManiaDataset(StepManiaDataset(demo).corpus, labels="paper")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("grid-search experiments/lstm_ae.yml training_param_grid.training.epochs=[10,50]", "past the budget epochs=3"),
        ("grid-search experiments/sis_vae.yml detector_param_grid.detector_params.num_mc_samples=[2,8]", "budget"),
        ("grid-search experiments/kmeans.yml training_param_grid.training.optimizer.args.lr=[1,2]", "no effect"),
        ("grid-search experiments/kmeans.yml training_param_grid.training.device=['cpu','meta']", "the same run"),
        ("grid-search experiments/kmeans.yml params.padding=2", "no effect"),
        ("grid-search params.training_experiment=mine.Mine training_param_grid.training.optimizer.args.lr=[1,2]", "no"),
        ("run method=lstm_ae training.epochs=50", "past the budget"),
        ("run method=mine.Mine training.epochs=1", "no trainer is run"),
        ("run method=mine.Mine model_params.width=3", "no effect"),
        ("run method=mine.Mine detector=timesead.models.baselines.KMeansAD", "no effect"),
        ("run method=tempo_shift pipeline.window.args.window_size=9", "no effect"),
        ("run method=tadgan training.loss=torch.nn.L1Loss", "Unknown setting 'training.loss'"),
        ("run method=oos_ad detector_params.first_diffs=no", "True or False"),
        ("run method_params.iforest.detector_params.n_trees=3", "iforest is not run"),
        ("run controlled_seconds=4", "add controlled=True"),
        ("run split=[1,0]", "split must be"),
        (f"run {OURS} dataset.split_axis=time", "never cut in time"),
        (f"run {OURS} labels=paper dataset.ds_args.labels=curated", "state it once"),
        ("run songs=None dataset.name=tests.test_claims.Bursts labels=paper", "brings its own"),
        ("benchmark scheduler=tcp://127.0.0.1:1 workers=3", "a cluster has its own"),
        ("onsets model=cnn stacked=True", "the model is cnn"),
        ("onsets model=esn augment=False", "the model is esn"),
        ("onsets model=esn reservoir.second_units=9", "add stacked=True"),
        ("genres components=5", "add texts=DIR"),
    ],
)
def test_a_setting_without_effect_is_refused(demo, runs, write, words, message):
    write("mine.py", DETECTOR)
    command, *settings = words.split()
    assert message in refusal(command, "with", f"songs={demo}", *settings)
    assert list(runs.iterdir()) == []


def test_epochs_can_be_searched_within_the_budget_and_a_later_budget_caps_a_file():
    searched = {"params": {"training_experiment": "lstm_ae"}, "training_param_grid": {"training": {"epochs": [10, 50]}}}
    points = Grid.of([Layer(searched), Layer({"epochs": None})]).points()
    assert [spec.sections["training"]["epochs"] for spec in points.values()] == [10, 50]
    file = Layer({"method": "lstm_ae", "training": {"epochs": 100}})
    assert resolve([file, Layer({"epochs": 2})]).sections["training"]["epochs"] == 2


def test_no_winner_is_named_among_equal_runs(demo, write):
    write("mine.py", DETECTOR)
    search = ["grid-search", "with", "params.training_experiment=mine.Mine", f"songs={demo}"]
    search += ["detector_param_grid.detector_params.unused=[1,2]"]
    result = cli(*search)
    assert (result.code, "Best on" in result.out) == (1, False)
    assert "All points gave the same scores" in result.err
    output = succeed(*search, "training_param_grid.dataset.pipeline.window.args.window_size=[1,50]").out
    assert re.findall(r"(\S+) never changed the scores", output) == ["detector_params.unused"]


@pytest.mark.parametrize("command", ["run", "benchmark"])
def test_a_users_detector(demo, runs, write, command, monkeypatch):
    # pytest would collect the warning instead of showing it.
    monkeypatch.setattr(warnings, "showwarning", lambda *a: print(warnings.formatwarning(*a[:4], ""), file=sys.stderr))
    source = write("mine.py", DETECTOR)
    named = "method=mine.Mine" if command == "run" else "methods=mine.Mine"
    result = succeed(command, "with", named, f"songs={demo}", "labels=curated", "epochs=1")
    (run,) = runs_of(runs)
    for shown in (result.out + result.err, (run.folder / "cout.txt").read_text()):
        assert [shown.count(text) for text in ("a print", "UserWarning: a warning", "a log line", "it/s")] == [
            1,
            1,
            1,
            0,
        ]
    assert "Budget: at most 10,000 training windows" in result.out
    succeed("report")
    records = result.out + (runs / "report.md").read_text() + (run.folder / "method.json").read_text()
    assert not re.search("epoch|loss|EarlyStopping|Monte Carlo", records)
    assert run.json("config")["epochs"] is None
    ((name, copy),) = run.entry["experiment"]["sources"]
    assert (name, (runs / copy).parents[1], (runs / copy).read_text()) == ("mine.py", run.folder, source.read_text())

    source.unlink()
    del sys.modules["mine"]
    assert torch.load(run.folder / "detector.pt", weights_only=False).square(3) == 9


def test_a_users_detector_that_fails_or_cannot_be_stored(demo, runs, write):
    write("mine.py", DETECTOR)
    common = ["run", "with", "method=mine.Mine", f"songs={demo}"]
    assert 'assert not self.fails, "as asked"' in refusal(*common, "detector_params.fails=true")
    assert "not detector.pt" in succeed(*common, "detector_params.holds=lock").err
    failed, kept = runs_of(runs)
    assert "a print" in (failed.folder / "cout.txt").read_text()
    assert len(Scores.read(kept.folder).scores) == 5


@pytest.mark.parametrize(
    ("settings", "row"),
    [
        ({"method": "iforest", "features": "rhythm"}, "iforest (rhythm, sees the future, used labels)"),
        ({"method": "iforest", "features": "plp"}, "iforest (plp, sees the future)"),
        ({"method": "tests.detectors.Scripted"}, "tests.detectors.Scripted (sees the future)"),
        ({"method": "tempo_shift_causal"}, "tempo_shift_causal (used labels)"),
        ({"method": "librosa_plp"}, "librosa_plp (sees the future)"),
        ({"method": "iforest"}, "iforest"),
    ],
)
def test_marks(settings, row):
    assert resolve([Layer(settings)]).row_name == row


def test_added_steps_run_in_the_order_given(demo, runs, write):
    steps = """
        from timesead.data.transforms import Transform

        class Step(Transform):
            def __init__(self, parent, times=1, plus=0):
                super().__init__(parent)
                self.times, self.plus = times, plus

            def _get_datapoint_impl(self, item):
                (x,), targets = self.parent.get_datapoint(item)
                return (x * self.times + self.plus,), targets
    """
    write("steps.py", steps)
    write("mine.py", DETECTOR)
    added = ["pipeline.z.class=steps.Step", "pipeline.z.args.plus=1", "pipeline.a.class=steps.Step"]
    settings = ["method=mine.Mine", f"songs={demo}", *added, "pipeline.a.args.times=2"]
    succeed("run", "save_config", "with", *settings, "config_filename=x.json")
    succeed("run", "with", "x.json")
    level = StepManiaDataset(demo, False)[0][0][0][100].mean()
    assert Scores.read(runs_of(runs)[0].folder).scores[0][100] == pytest.approx(((level + 1) * 2) ** 2)


def test_names_that_look_like_numbers(demo, write, runs):
    write("grid.yml", "songs: .\npacks: [1.10]")
    shutil.copytree(demo, "1.10")
    for settings in (["songs=1.10"], ["songs=.", "packs=1.10"], ["songs=[1.10]", "packs=['1.10']"], ["grid.yml"]):
        assert "5 to test" in succeed("run", "with", "method=wmd_ad", *settings).out
    assert "5 to test" in succeed("scan", ".", "packs=1.10").out


@given(st.from_regex(r"[0-9][0-9._eExj+,-]{0,5}|True|false", fullmatch=True))
def test_a_typed_name_stays_as_it_is(text):
    assert typed_value("packs", text) == text


def test_print_config_shows_the_resolved_settings():
    shown = succeed("run", "print_config", "with", "method=lstm_ae").out
    for line in ("hidden_dimensions = [40]", "window_size = 50", "tolerance = 0.03", "torch.optim.adam.Adam"):
        assert line in shown
    assert shown.count("epochs = 3") == 2


@pytest.mark.parametrize("name", METHODS)
def test_a_record_resolves_to_the_same_spec(name):
    spec = resolve([Layer({"method": name, "songs": "x", "labels": "paper"})])
    again = resolve([Layer(json.loads(json.dumps(spec.config())))])
    assert (again.config(), again.key()) == (spec.config(), spec.key())
    assert repr(again.sections) == repr(spec.sections)


def test_a_spec_is_frozen():
    spec = resolve([Layer({})])
    with pytest.raises(dataclasses.FrozenInstanceError):
        spec.seed = 1
    with pytest.raises(Exception, match="read-only"):
        spec.sections["detector_params"]["k"] = 1


@pytest.mark.parametrize("words", ["run with", "benchmark with methods=kmeans labels=paper"])
def test_unobserved(demo, runs, words):
    output = succeed(*words.split(), f"songs={demo}", *SMALL, "--unobserved").out
    assert re.search(r"kmeans +0\.\d{3}", output)
    assert (output.splitlines()[-1], list(runs.iterdir())) == ("Nothing was stored.", [])


def test_save_config_spares_other_files(write):
    succeed("run", "save_config", "with", "paper")
    assert json.loads(write("mine.json", "{}").with_name("config.json").read_text())["detector_params"] == {"k": 5}
    assert "would be overwritten" in refusal("run", "save_config", "with", "config_filename=mine.json")


def test_an_experiment_runs_as_a_module(demo, runs):
    command = [sys.executable, "-m", "timesead_stepmania.experiments.run", "with", f"songs={demo}", *SMALL]
    subprocess.run(command, check=True)
    assert np.isfinite(runs_of(runs, status="COMPLETED")[0].entry["result"])


def test_a_programs_own_observer_hears_the_run(demo, monkeypatch):
    class Listener(RunObserver):
        def completed_event(self, stop_time, result):
            self.result = result

    monkeypatch.setattr(experiment, "observers", [listener := Listener()])
    assert experiment.run(config_updates={"songs": demo, "method": "wmd_ad"}).result == listener.result
    assert experiment.observers == [listener]

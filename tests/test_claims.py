"""The statistics and folds that a paper would cite, against answers worked out by hand."""

import numpy as np
import pandas
import pytest
import soundfile
import torch
from timesead.data import BaseTSDataset

from timesead_stepmania.experiments.folds import folds_by_song, folds_by_time
from timesead_stepmania.methods.recipe import TrainingData
from timesead_stepmania.methods.whole_song import WholeSongDetector
from timesead_stepmania.metrics import resampling
from timesead_stepmania.report.board import Entry
from timesead_stepmania.studies.genres.fusion import fuse_genres
from timesead_stepmania.studies.onsets.detector import OnsetDetector
from timesead_stepmania.studies.onsets.picking import LibrosaOnsets

from .helpers import SMALL, make_song, noise, runs_of, succeed
from .test_methods import series, spec_of


class Bursts(BaseTSDataset):
    """Six series. In the test set, frames 100 to 119 of each are far out of range."""

    seq_len, num_features = 300, 2
    get_default_pipeline, get_feature_names = staticmethod(dict), None

    def __init__(self, training):
        self.training = training

    def __len__(self):
        return 6

    def __getitem__(self, index):
        labels = (torch.arange(300) // 20 == 5).long() * (not self.training)
        frames = torch.rand(300, 2, generator=torch.Generator().manual_seed(index + 10 * self.training))
        return (frames + 9 * labels[:, None],), (labels,)


class Quietness(WholeSongDetector):
    def score_song(self, frames):
        return -frames.mean(axis=1)


BURSTS = [f"dataset.name={__name__}.Bursts", "dataset.split_axis=batch"]


def test_a_method_must_beat_the_strongest_chance_row():
    method = np.full(9, 0.5)
    weak, strong = np.zeros(9), np.array([0.6, 0.6, 0.5, 0, 0, 0, 0, 0, 0])  # a tie counts against the method
    assert resampling.p_value_above(method, [weak]) == 1 / 10
    assert resampling.p_value_above(method, [weak, strong, weak]) == 4 / 10


def test_intervals_leave_out_a_fortieth_at_each_end():
    assert resampling.interval(np.arange(1001)) == (25, 975)


def test_p_values_are_corrected_for_the_methods_in_the_table(runs, monkeypatch):
    """Each method wins all 2,000 resamples, so each raw p is 1 / 2001; Holm's first step multiplies it by 3."""
    succeed("run", "with", *BURSTS, "method=wmd_ad")
    succeed("run", "with", *BURSTS, "method=oos_ad", "detector_params.first_diffs=False")
    succeed("run", "with", *BURSTS, "method=iqr_ad", "detector_params.first_diffs=False")
    succeed("report")
    table = pandas.read_csv(runs / "report.csv")
    assert table.p_value.dropna().tolist() == pytest.approx([3 / 2001] * 3)
    assert table.set_index("method").average_precision["chance: flag everything"] == pytest.approx(20 / 300)
    monkeypatch.setattr(resampling, "FOR_SO_MANY_METHODS", 2)
    succeed("report")
    assert pandas.read_csv(runs / "report.csv").p_value.dropna().tolist() == pytest.approx([3 / 4001] * 3)


@pytest.mark.parametrize("methods", [1, 60, 101, 500])
def test_a_perfect_method_beats_chance_among_any_number_of_others(methods):
    draws = len(resampling.draw_songs(list("abcde"), [np.array([0, 1])] * 5, methods))
    best = resampling.p_value_above(np.ones(draws), [np.zeros(draws)])
    assert resampling.holm([best] + [1] * (methods - 1))[0] < 0.05


def test_grid_points_stay_out_of_the_leaderboard(runs):
    succeed("run", "with", *BURSTS, "method=wmd_ad")
    grid = ["params.training_experiment=kmeans", "detector_param_grid.detector_params.k=[2,3]"]
    succeed("grid-search", "with", *BURSTS, *grid)
    succeed("report")
    assert [name for name in pandas.read_csv(runs / "report.csv").method if "chance" not in name] == ["wmd_ad"]


def test_the_chance_rows_of_a_song_whose_change_is_quiet_and_last(tmp_path, runs):
    make_song(tmp_path / "steady")
    samples = noise()
    samples[8 * 22050 :] /= 30
    soundfile.write(make_song(tmp_path / "fading", "#BPMS:0=120,16=180;") / "song.wav", samples, 22050)
    succeed("run", "with", f"songs={tmp_path}", *SMALL)
    chance = {name: row["roc_auc"] for name, row in runs_of(runs)[0].json("info")["chance"].items()}
    assert chance == {
        "quietness": pytest.approx(1, abs=0.01),
        "position in the song": 1,
        "flag everything": 0.5,
        "random": pytest.approx(0.5, abs=0.1),
    }


def test_each_onset_fold_is_tested_on_songs_that_it_has_not_heard(demo, monkeypatch):
    heard, tested = [], []

    def fit(self, training, validation, log, fit=OnsetDetector.fit):
        heard.append([{song.name for song in side} for side in (training, validation)])
        tested.append(set())
        fit(self, training, validation, log)
        assert sorted(self.heard) == sorted(song.recording.checksum for song in (*training, *validation))

    def onset_seconds(self, song, detect=LibrosaOnsets.onset_seconds):
        tested[-1].add(song.name)
        return detect(self, song)

    monkeypatch.setattr(OnsetDetector, "fit", fit)
    monkeypatch.setattr(LibrosaOnsets, "onset_seconds", onset_seconds)
    quick = ["model=esn", "reservoir.units=12", "differences=0", "train_minutes=0.5", "workers=1"]
    succeed("onsets", "with", f"songs={demo}", "folds=3", *quick)
    everything = sorted(folder.name for folder in demo.iterdir())
    assert sorted(name for fold in tested for name in fold) == everything
    for (training, validation), test in zip(heard, tested, strict=True):
        assert sorted([*training, *validation, *test]) == everything


def test_folds_keep_copies_together_and_share_out_the_anomalies():
    folds = folds_by_song(list("abcdefg"), list("aacdefg"), [True, True, True, True, False, False, False], 5, 0)
    songs = [{key for key, _ in fold} for fold in folds.pieces]
    assert sorted("".join(sorted(fold & set("abcd"))) for fold in songs) == ["ab", "c", "d"]
    for index, fold in enumerate(songs):
        assert {key for key, _ in folds.held_out(index)} == set("abcdefg") - fold


def test_folds_in_time_leave_a_gap_beside_the_one_chosen_on():
    assert folds_by_time(["a"], [50], 5, 1).held_out(1) == [("a", slice(30, 40)), ("a", slice(40, 50))]


def test_validation_takes_other_songs_and_its_share_of_the_budget():
    songs = series([60] * 8, 1)
    for number, ((frames,), _) in enumerate(songs):
        frames.fill_(number)
    recipe = spec_of("lstm_ae", train_windows=60).recipe()
    parts = recipe.parts(TrainingData(songs, "aabbccdd"))
    training, validation = ({int(part[index][0][0][0]) // 2 for index in range(len(part))} for part in parts)
    assert (len(training), training | validation, training & validation) == (3, {0, 1, 2, 3}, set())
    assert [*map(len, parts)] == [60, 20]


def test_copies_of_a_song_do_not_give_its_genre_away():
    random = np.random.default_rng(0)
    features, genres = np.repeat(random.normal(size=(40, 200)), 4, axis=0), np.repeat(["a", "b"] * 20, 4).tolist()
    assert fuse_genres(features, genres, [str(index // 4) for index in range(160)]).accuracy < 0.75


def test_a_method_that_only_equals_quietness_does_not_beat_chance(tmp_path, runs):
    make_song(tmp_path / "steady", seconds=3)
    for seed in range(5):
        samples = noise(3, seed=seed)
        samples[22050 : 2 * 22050] /= 30
        soundfile.write(make_song(tmp_path / str(seed), "#BPMS:0=120,2=180,5=120;") / "song.wav", samples, 22050)
    succeed("run", "with", f"songs={tmp_path}", f"method={__name__}.Quietness")
    succeed("report")
    assert pandas.read_csv(runs / "report.csv").p_value[0] == 1
    assert "No method is significantly better" in (runs / "report.html").read_text()


def test_significance_is_at_five_percent():
    assert [Entry("", [], {}, p_value=p).beats_chance for p in (0.049, 0.05, None)] == [True, False, False]

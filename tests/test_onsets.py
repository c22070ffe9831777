import shutil

import mir_eval
import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st

from timesead_stepmania import StepManiaDataset
from timesead_stepmania.dataset.settings import DatasetSettings
from timesead_stepmania.nested import merged
from timesead_stepmania.songs.steps import step_seconds
from timesead_stepmania.studies.onsets.augmentation import varied
from timesead_stepmania.studies.onsets.cnn import OnsetCNN
from timesead_stepmania.studies.onsets.counts import OnsetCounts, over_folds
from timesead_stepmania.studies.onsets.detector import OnsetDetector
from timesead_stepmania.studies.onsets.esn import EchoStateNetwork
from timesead_stepmania.studies.onsets.experiment import experiment
from timesead_stepmania.studies.onsets.picking import pick_peaks
from timesead_stepmania.studies.onsets.songs import open_onset_songs
from timesead_stepmania.studies.onsets.stored import read_detector

from .helpers import make_song, noise, refusal, runs_of, succeed

QUICK = ["folds=4", "tested_folds=1", "train_minutes=1"]
SIZES = {"onsets_cnn": ["epochs=6"], "onsets_esn": ["reservoir.units=60", "reservoir.second_units=30"]}
TIMES = st.lists(st.integers(0, 300), min_size=1, max_size=20, unique=True).map(lambda ticks: np.sort(ticks) * 0.013)


def test_steps_leave_out_mines_fakes_and_warped_notes(tmp_path):
    easy = "1000\nM000\n0200\n0300\n,\nF000\n1000\n1000\nL00X\n,\n1000\n0000\n0[1]000\n0001[3]\n"
    timing = "#BPMS:0=60;#WARPS:5=1;#FAKES:8=1;#DELAYS:2=0.5;#STOPS:2=0.25;"
    make_song(
        tmp_path,
        f"{timing}#NOTEDATA:;#NOTES:{easy};#NOTEDATA:;#NOTES:1100\n4000\n0000\n0000;",
        name="a.ssc",
        seconds=12,
    )
    (song,) = StepManiaDataset(tmp_path).songs
    assert step_seconds(song).tolist() == [0, 1, 2.5, 5.75, 6.75, 10.75]


def test_steps_within_30_ms_are_one(tmp_path):
    rows = "\n".join(["1000"] * 3 + ["0000"] * 189)  # 20.8 ms apart
    make_song(tmp_path, f"#BPMS:0=60;#NOTEDATA:;#NOTES:{rows};", name="a.ssc")
    assert step_seconds(StepManiaDataset(tmp_path).songs[0]) == pytest.approx([0, 2 / 48])


@given(TIMES, TIMES)
def test_scores_equal_mir_evals(true, detected):
    scores = OnsetCounts.of(true, detected, 0.05).scores()
    assert (scores["f_measure"], scores["precision"], scores["recall"]) == mir_eval.onset.f_measure(true, detected)


def test_doubled_and_merged_onsets():
    counts = OnsetCounts.of(np.array([1, 2, 2.04, 3]), np.array([0.98, 1.02, 2.02, 5]), 0.05)
    assert (counts.matched, counts.doubled, counts.merged) == (2, 1, 1)


def test_the_cnn_hears_15_frames():
    inputs = torch.rand(1, 41, 240, requires_grad=True)
    OnsetCNN(240, epochs=1, seed=0)((inputs,))[0, 10].backward()
    assert inputs.grad[0].abs().sum(dim=1).nonzero().flatten().tolist() == list(range(10, 25))


def test_the_cnn_is_schlueter_and_boecks():
    network, inputs = OnsetCNN(240, epochs=1, seed=0).eval(), torch.rand(2, 20, 240)
    assert sum(one.numel() for name, one in network.named_parameters() if name.endswith("weight")) == 289_406
    as_convolutions = network.layers(inputs.view(2, 20, 3, 80).transpose(1, 2)).flatten(1)
    torch.testing.assert_close(network((inputs,)), as_convolutions)


def test_folds_are_averaged_and_files_give_the_median():
    def file(true, matched):
        return OnsetCounts(true, true, matched, doubled=1, merged=0)

    scores = over_folds([[file(10, 10), file(30, 6)], [file(100, 90)]])  # pooled, F would be 106 / 140
    assert [scores[name] for name in ("f_measure", "median_f_measure", "doubled")] == pytest.approx([0.65, 0.9, 3])


def test_a_peak_is_timed_between_frames():
    assert pick_peaks(1 - (np.arange(20) - 7.3) ** 2 / 50, 0.5, 0.03) == pytest.approx([0.073])


def test_onsets_move_with_their_varied_spectra():
    spectra, random = np.zeros((300, 240), np.float32), np.random.default_rng(0)
    spectra[250] = 0.5
    variants = [varied(spectra, np.array([2.5]), random) for _ in range(5)]
    assert len({len(frames) for frames, _ in variants}) > 1
    assert [frames.sum(axis=1).argmax() for frames, _ in variants] == [round(100 * times[0]) for _, times in variants]


def test_the_stack_is_ridge_regression_with_the_first_curve_as_bias():
    random = np.random.default_rng(0)
    songs = [(random.random((length, 20)), random.random(length)) for length in (80, 50)]
    scales = dict.fromkeys(("input_scaling", "bias_scaling", "spectral_radius", "leak_rate", "ridge"), 0.5)
    network = EchoStateNetwork(20, stacked=True, seed=0, units=40, second_units=30, bidirectional=True, **scales)
    network.fit(lambda: songs, [], print)
    first, second = network.layers
    states = np.vstack([second.states(x, first.predict(x, np.ones(len(x)))) for x, _ in songs]).astype(float)
    expected = np.linalg.solve(states.T @ states + 0.5 * np.eye(61), states.T @ np.concatenate([y for _, y in songs]))
    np.testing.assert_allclose(network.predict(songs[1][0]), states[80:] @ expected, atol=1e-4)


@pytest.mark.parametrize("preset", ["onsets_cnn", "onsets_esn"])
@pytest.mark.pictures
def test_a_network_learns_which_onsets_are_stepped_on(demo, runs, preset):
    succeed("onsets", "with", preset, f"songs={demo}", *QUICK, *SIZES[preset])
    (run,) = runs_of(runs, "onsets")
    ours, librosa = (scores["f_measure"] for scores in run.json("info")["totals"].values())
    assert ours >= max(librosa, 0.95)  # the charts step on the kick drum alone

    succeed("run", "with", "method=tempo_shift", f"songs={demo}", f"features=mel@{run.folder}", "threads=1")
    assert runs_of(runs)[0].json("info")["scores"]["adjusted_f1"] > 0.8
    succeed("report")
    assert "mel with learned onsets" in (runs / "report.html").read_text()


@pytest.mark.parametrize("model", ["cnn", "esn"])
def test_stored_weights_give_the_same_curve(demo, tmp_path, model):
    config = experiment.defaults | {
        "model": model,
        "stacked": True,
        "scaling": "standardised",
        "epochs": 1,
        "differences": 1,
        "augment": False,
    }
    detector = OnsetDetector(merged(config, {"train_minutes": 0.2, "reservoir": {"units": 20}}))
    songs, _ = open_onset_songs([str(demo)], DatasetSettings())
    detector.fit(songs[:2], songs[2:3], print)
    torch.save(detector.weights(), tmp_path / "weights.pt")
    assert b"timesead" not in (tmp_path / "weights.pt").read_bytes()
    again, spectra = read_detector(tmp_path / "weights.pt"), songs[3].recording.features("onset_bands")
    np.testing.assert_allclose(again.curve(spectra), detector.curve(spectra), atol=1e-5)
    assert again.picking == detector.picking


def test_onsets_files(demo, runs, tmp_path):
    (tmp_path / "annotations").mkdir()
    for song in StepManiaDataset(demo).songs:
        shutil.copy(song.audio, tmp_path / f"{song.name}.ogg")
        file = tmp_path / "annotations" / f"{song.name}.onsets"
        file.write_text("# seconds\r\n" + "".join(f"{time}\tkick\r\n" for time in step_seconds(song)), "utf-8-sig")
    succeed("onsets", "with", "model=esn", f"songs={tmp_path}", *QUICK, "reservoir.units=60")
    assert runs_of(runs, "onsets")[0].entry["result"] > 0.9
    file.write_text("0.5\n1,25\n")
    assert "line 2: '1,25'" in refusal("onsets", "with", f"songs={tmp_path}")
    file.write_text("")
    assert "holds no onsets" in refusal("onsets", "with", f"songs={tmp_path}")


def write_clips(folder, names, onsets="0.2\n0.5\n"):
    folder.mkdir(exist_ok=True)
    for name in names:
        soundfile.write(folder / f"{name}.wav", noise(1, seed=list(name.encode())), 22050)
        (folder / f"{name}.onsets").write_text(onsets)
    return f"songs={folder}"


def test_annotations_within_30_ms_are_merged_and_excerpts_stay_together(tmp_path):
    write_clips(tmp_path, ["a(0.2-10.2)", "a(8.2-18.2)", "b(0.2-10.2)"], "0.1\n0.13\n0.5\n0.531\n")
    songs, _ = open_onset_songs([str(tmp_path)], DatasetSettings())
    assert songs[0].onset_seconds == pytest.approx([0.115, 0.5, 0.531])
    assert songs[0].group == songs[1].group != songs[2].group


def test_a_splits_folder_gives_the_folds(tmp_path, runs):
    command = ["onsets", "with", write_clips(tmp_path, "abcde"), "model=esn", "reservoir.units=12", "tested_folds=1"]
    (tmp_path / "splits").mkdir()
    for number, names in enumerate(["b\r\ne\r\nabsent\r\n", "a\n", "c\n"]):
        (tmp_path / f"splits/8-fold_cv_random_{number}.fold").write_text(names)
    assert "d must be in one fold" in refusal(*command)
    (tmp_path / "splits/8-fold_cv_random_3.fold").write_text("d")
    assert "fixes the folds" in refusal(*command, "folds=3")
    assert "1 of 4 listed folds, 0 skipped), within 25 ms" in succeed(*command).out
    assert sorted(runs_of(runs, "onsets", "COMPLETED")[0].json("onsets")["songs"]) == ["b", "e"]


def test_a_pretrained_network_is_the_start_unless_it_heard_the_songs(tmp_path, runs):
    command, first = ["onsets", "with", "epochs=1", "tested_folds=1"], write_clips(tmp_path / "first", "abc")
    succeed(*command, first, "--id", "first")
    command += [f"pretrained={runs / 'first'}", "seed=1"]
    assert "would not be fair" in refusal(*command, first)
    second = write_clips(tmp_path / "second", "def")
    assert "trained with differences=0" in refusal(*command, second, "differences=1")
    succeed(*command, second, "--id", "second")
    before, after = (read_detector(runs / name / "onset-weights.pt").network for name in ("first", "second"))
    torch.testing.assert_close(after.state_dict(), before.state_dict(), atol=1e-3, rtol=0)  # one small step


def test_weights_of_format_2_keep_their_40_bands_and_signed_differences(tmp_path):
    network, spectra = OnsetCNN(240, epochs=1, seed=0, bands=40), torch.rand(30, 120).numpy()
    config = {"model": "cnn", "scaling": "none", "differences": 1, "epochs": 8, "seed": 0}
    stored = {"config": config, "scaling": [torch.tensor(0.0), torch.tensor(1.0)], "picking": (0.5, 0.03)}
    torch.save({"format_version": 2, "network": network.state_dict(), **stored}, tmp_path / "onset-weights.pt")
    detector = read_detector(tmp_path / "onset-weights.pt")
    assert detector.features == "onset_spectra"
    expected = network.predict(np.hstack([spectra, 2 * np.gradient(spectra, axis=0)]))
    np.testing.assert_allclose(detector.curve(spectra)[8:-8], expected[8:-8], atol=1e-6)

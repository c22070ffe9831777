"""A user's features, test songs and scores."""

import json
import shutil
import sys

import librosa
import numpy as np
import pandas
import pytest
import soundfile

import timesead_stepmania as sm

from .helpers import make_song, refusal, succeed

LEVELS = """
    import os, numpy
    from helper import POWER

    def levels(samples, sample_rate):
        with open(f"{{LOGS}}/{{os.getpid()}}", "a") as log:
            log.write("x")
        return numpy.abs(samples[::512, None]) ** POWER * numpy.loadtxt(f"{{LOGS}}.gain")

    LOGS = {logs!r}
"""


def rms(samples, sample_rate):
    return librosa.feature.rms(y=samples).T


def clock(samples, sample_rate):
    return np.arange(0, len(samples) / sample_rate, 0.1)


clock.frame_rate = 10


def test_a_function_gets_our_decoding_labels_and_chance_rows(demo, runs):
    test, usual = (sm.StepManiaDataset(demo, False, features=features) for features in (rms, "mel"))
    (frames,), (labels,) = test[0]
    np.testing.assert_allclose(frames, rms(*librosa.load(test.songs[0].audio)), atol=1e-4)
    np.testing.assert_array_equal(labels, usual[0][1][0])
    run = sm.run("kmeans", demo, features=rms, threads=1)
    assert run.name == f"kmeans ({__name__}.rms, sees the future)"
    assert run.chance == sm.run("wmd_ad", demo).chance
    assert len(run.chance) == 4
    np.testing.assert_allclose(run.score_audio(test.songs[0].audio), run.scores[0], rtol=1e-4)


def test_labels_follow_a_stated_frame_rate(demo):
    (seconds,), (labels,) = sm.StepManiaDataset(demo / "Speeds Up", False, features=clock)[0]
    assert seconds[labels == 1][[0, -1], 0].tolist() == pytest.approx([13.4, 20.8])  # it changes at 13.375 and 20.875


def test_the_cache_is_keyed_by_the_functions_code_imports_and_files(demo, write, cache, tmp_path):
    def calls():
        for name in ("mine", "helper"):
            sys.modules.pop(name, None)
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir()
        sm.StepManiaDataset(demo, features="mine.levels")
        return sum(len(log.read_text()) for log in logs.iterdir())

    logs, gain = tmp_path / "logs", tmp_path / "logs.gain"
    gain.write_text("1")
    files = [write("mine.py", LEVELS.format(logs=str(logs))), write("helper.py", "POWER = 1"), gain]
    assert (calls(), calls()) == (15, 0)  # the trial, and 14 songs
    for file, (old, new) in zip(files, [("abs", "square"), ("1", "2"), ("1", "3")], strict=True):
        file.write_text(file.read_text().replace(old, new))
        assert calls() == 15


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda samples, rate: rms(samples, rate).T, r"shape \(\d+, columns\), not float32 of shape \(1, \d+\)"),
        (lambda samples, rate: samples[::256], "hop_samples"),
        (lambda samples, rate: samples[::512] / 0, "NaN or infinite"),
        (lambda samples, rate: np.ones((len(samples[::512]), len(samples) // rate)), "10 columns for .*song.wav"),
        (lambda samples, rate: samples[::512] * samples[11 * rate], r"(?s)failed on .*song.wav.*IndexError.*line"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_wrong_features_say_what_was_expected(tmp_path, function, message):
    with pytest.raises(sm.StepManiaError, match=message):
        sm.StepManiaDataset(make_song(tmp_path), features=function)


def test_a_network_that_ends_in_a_sigmoid_refuses_other_ranges(demo):
    with pytest.raises(sm.StepManiaError, match="only rebuild values from 0 to 1"):
        sm.run("usad", demo, features=clock)


def test_runs_reports_and_manifests_do_not_need_the_function(demo, write, runs, tmp_path):
    source = write("mine.py", "def peaks(samples, rate):\n    return abs(samples[::512])")
    succeed("freeze", demo, "features=mine.peaks", "--out", "frozen.json")
    run = sm.run("wmd_ad", demo, features="mine.peaks", manifest="frozen.json")
    source.write_text("raise SystemExit")
    del sys.modules["mine"]
    succeed("report")
    assert "Train-to-test shift" in (runs / "report.html").read_text()
    np.testing.assert_allclose(
        sm.load_run(run.folder).score_audio(demo / run.song_names[0] / "song.ogg"), run.scores[0]
    )
    manifest = source.with_name("frozen.json")
    manifest.write_text(manifest.read_text().replace('"mel"', '"mine.peaks"'))
    assert "names a function" in refusal("scan", demo, "manifest=frozen.json")


@pytest.fixture
def packs(tmp_path):
    changing = "#BPMS:0=120,2=180;"
    for name, tags, seed in [
        ("A/steady", "#BPMS:0=120;", 1),
        ("A/changing", changing, 2),
        ("A/copy by audio", "#BPMS:0=120;", 3),
        ("A/copy by title", "#TITLE:Same;#BPMS:0=120;", 4),
        ("B/tested", changing, 3),
        ("B/steady too", "#TITLE:same;#BPMS:0=120;", 5),
    ]:
        make_song(tmp_path / "Songs" / name, tags, seconds=3, seed=seed)
    return tmp_path / "Songs"


@pytest.mark.parametrize("library", ["A", "."])
def test_training_and_testing_on_other_packs(packs, tmp_path, library):
    def sides(*words):
        scanned = json.loads(succeed("scan", *words, "--json").out)
        assert len(scanned["songs"]) + len(scanned["left_out"]) == 6
        return {song["name"].rpartition("/")[2]: song["side"] for song in scanned["songs"]}

    words, expected = [packs / library, f"test_songs={packs / 'B'}"], {"steady": "train", "tested": "test"}
    assert sides(*words) == expected
    assert sides(*words, "steady_test_share=1") == expected | {"steady too": "test"}
    succeed("freeze", *words, "--out", tmp_path / "frozen.json")
    assert str(tmp_path) not in (tmp_path / "frozen.json").read_text()
    for rebuilt in (words, [packs]):
        assert sides(*rebuilt, f"manifest={tmp_path / 'frozen.json'}") == expected
    assert sm.run("wmd_ad", packs / library, test_songs=packs / "B").song_names == ["tested"]


def test_outside_scores_get_a_row_with_intervals(demo, runs):
    ours = sm.run("wmd_ad", demo)
    theirs = sm.evaluate(dict(zip(ours.song_names[::-1], ours.scores[::-1], strict=True)), demo, name="mine")
    assert (theirs.metrics, theirs.chance) == (ours.metrics, ours.chance)
    succeed("report")
    table = pandas.read_csv(runs / "report.csv").set_index("method")
    assert table.average_precision_low["mine"] == table.average_precision_low["wmd_ad"] > 0
    assert (table.budget["mine"], np.isnan(table.train_seconds["mine"])) == ("not known", True)
    with pytest.raises(sm.StepManiaError, match="made elsewhere"):
        theirs.score_audio(demo / "Speeds Up/song.ogg")


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda scores: scores.pop("Speeds Up"), {}, "no scores for 1 of the test songs: Speeds Up"),
        (lambda scores: scores.update({"Speed Up": []}), {}, "Did you mean 'Speeds Up'"),
        (lambda scores: scores.update({"Speeds Up": [1, 2]}), {}, r"For Speeds Up.*shape \(1388,\)"),
        (len, {"labels": "paper"}, "no scores for 2"),
        (len, {"epochs": 3}, "Unknown setting 'epochs'"),
    ],
)
def test_outside_scores_must_fit(demo, change, settings, message):
    scores = {song.name: song.labels() for song in sm.StepManiaDataset(demo, False).songs}
    change(scores)
    with pytest.raises(sm.StepManiaError, match=message):
        sm.evaluate(scores, demo, name="mine", **settings)


def test_detect_takes_files_and_samples(demo):
    path = demo / "Speeds Up/song.ogg"
    found, (printed,) = sm.detect(path), json.loads(succeed("detect", path, "--json").out)
    assert (found.main_bpm, [*map(vars, found.passages)]) == (printed["main_bpm"], printed["passages"])
    stereo = librosa.load(path, sr=44100, mono=False)[0]
    for audio in ([soundfile.read(path)], [stereo, 44100], [(stereo.T * 2**15).astype(np.int16), 44100]):
        np.testing.assert_allclose(sm.detect(*audio).scores, found.scores, atol=0.3)
    for audio, message in (([stereo], "their rate"), ([stereo * 0, 44100], "silent"), ([path, 8000], "of its own")):
        with pytest.raises(sm.StepManiaError, match=message):
            sm.detect(*audio)


def test_detect_with_a_runs_detector(demo, tmp_path):
    run = sm.run(lambda frames: (frames[:, 0] > 13.35) & (frames[:, 0] < 20.85), demo / "..", features=clock)
    outputs = ["--scores", tmp_path, "--labels", tmp_path, "--plot", tmp_path, "--threshold", 1]
    (found,) = json.loads(succeed("detect", demo / "Speeds Up/song.ogg", "--run", run.folder, "--json", *outputs).out)
    assert found["passages"] == [
        {"start_seconds": pytest.approx(13.4), "end_seconds": pytest.approx(20.9), "bpm": None, "score": 1}
    ]
    table = pandas.read_csv(tmp_path / "song.csv")
    assert (table.time_seconds[1], table.score.sum()) == (0.1, 75)
    assert "run.json" in refusal("detect", demo / "Speeds Up/song.ogg", "--run", tmp_path)


def test_a_run_plots_a_song_with_or_without_the_library(own_demo):
    run = sm.run("wmd_ad", own_demo)
    index = run.song_names.index("Speeds Up")
    with_songs = run.plot("Speeds Up")
    shutil.rmtree(own_demo)
    for figure in (with_songs, run.plot("Speeds Up")):
        np.testing.assert_array_equal(figure.axes[-1].lines[0].get_ydata()[:1000], run.scores[index][:1000])
    with pytest.raises(sm.StepManiaError, match="Did you mean 'Speeds Up'"):
        run.plot("Speed up")

import json
import shutil

import librosa
import numpy as np
import pytest

from timesead_stepmania import StepManiaDataset, metrics
from timesead_stepmania.features import FEATURE_SETS, feature_set
from timesead_stepmania.features.stretching import stretch
from timesead_stepmania.songs.synthetic import SyntheticSong, write_song
from timesead_stepmania.tempo import detectors, pulse
from timesead_stepmania.tempo.passages import flagged_ranges
from timesead_stepmania.tempo.tracking import DEFAULT_TRACKING, STATES, _forward_backward

from .helpers import cli, make_song, refusal, runs_of, succeed


def mel_of(folder):
    corpus = StepManiaDataset(folder).corpus
    (song,) = corpus.train + corpus.test
    return song.recording.features("mel"), song.labels()


@pytest.mark.parametrize("seconds", [0.01, 3])
@pytest.mark.parametrize("name", FEATURE_SETS)
def test_every_feature_set_fits_its_declaration(tmp_path, name, seconds):
    dataset = StepManiaDataset(make_song(tmp_path, seconds=seconds), features=name)
    (frames,), (labels,) = dataset[0]
    assert frames.shape == (len(labels), len(feature_set(name).columns))
    assert 0 <= frames.min() <= frames.max() <= 1


def test_librosas_tools_give_the_same_on_our_frames(demo, monkeypatch):
    monkeypatch.setattr(pulse, "_CHUNK_FRAMES", 600)
    samples, _ = librosa.load(demo / "Speeds Up/song.ogg")
    envelope = pulse.onset_envelope(mel_of(demo / "Speeds Up")[0])
    np.testing.assert_allclose(envelope, librosa.onset.onset_strength(y=samples), atol=0.01)
    np.testing.assert_array_equal(pulse.local_tempo(envelope), librosa.feature.tempo(y=samples, aggregate=None))


@pytest.mark.parametrize(
    ("detector", "least"),
    [
        (detectors.TempoShiftDetector, 0.98),
        (detectors.CausalTempoShiftDetector, 0.7),
        (detectors.TempogramDetector, 0.7),
        (detectors.BeatTrackerDetector, 0.7),
        (detectors.PLPDetector, 0.7),
    ],
)
def test_a_plain_change_is_found(demo, detector, least):
    mel, labels = mel_of(demo / "Speeds Up")
    assert metrics.average_precision(labels, detector().score_song(mel))[0] > least


def test_the_causal_detector_does_not_look_ahead(demo):
    mel, _ = mel_of(demo / "Speeds Up")
    score = detectors.CausalTempoShiftDetector().score_song
    for end in (300, 701, 902):
        np.testing.assert_allclose(score(mel[:end]), score(mel)[:end], atol=1e-4)


def test_the_posterior_equals_the_textbook_recursion():
    likelihoods, transitions = np.random.default_rng(0).random((20, STATES)), DEFAULT_TRACKING.transitions()
    forward, backward = [likelihoods[0]], [np.ones(STATES)]
    for step in range(1, 20):
        forward.append(forward[-1] @ transitions * likelihoods[step])
        backward.insert(0, transitions @ (backward[0] * likelihoods[-step]))
    expected = np.array(forward) * backward
    np.testing.assert_allclose(
        _forward_backward(likelihoods, transitions), expected / expected.sum(1)[:, None], rtol=1e-4
    )


def test_detect(demo, tmp_path):
    write_song(tmp_path, SyntheticSong("x", ((0, 100), (24, 200), (56, 100))), seed=1)
    (tmp_path / "song.ogg").rename(tmp_path / "double time.ogg")
    (tmp_path / "junk.mp3").write_text("junk")
    files = [demo / "Speeds Up/song.ogg", tmp_path / "junk.mp3", tmp_path / "double time.ogg"]
    result = cli("detect", *files, "--json", "--scores", tmp_path, "--labels", tmp_path, "--plot", tmp_path)
    assert (result.code, "Skipped" in result.err) == (1, True)
    changing, doubled = json.loads(result.out)
    (passage,) = changing["passages"]
    assert (changing["main_bpm"], passage["bpm"]) == pytest.approx((128, 160), rel=0.01)
    assert (passage["start_seconds"], passage["end_seconds"]) == pytest.approx((13.375, 20.875), abs=0.7)
    assert doubled["passages"] == []

    table = np.genfromtxt(tmp_path / "song.csv", delimiter=",", names=True)
    assert table.dtype.names == ("time_seconds", "score", "bpm")
    curve = changing["tempo_curve"]
    for seconds, bpms in ((table["time_seconds"], table["bpm"]), (curve["seconds"], np.array(curve["bpm"], float))):
        assert np.interp([6, 17, 27], seconds, bpms) == pytest.approx([128, 160, 128], rel=0.01)
    np.testing.assert_allclose(
        table["time_seconds"], np.arange(len(mel_of(demo / "Speeds Up")[0])) * 512 / 22050, atol=1e-6
    )
    assert (tmp_path / "song.labels.txt").read_text().split("\t")[2].endswith(" BPM\n")
    assert (tmp_path / "song.tempo.png").read_bytes().startswith(b"\x89PNG")
    assert "overwrite" in refusal("detect", files[0], demo / "Slow Start/song.ogg", "--scores", tmp_path)


def test_short_gaps_close_and_short_alarms_go():
    assert flagged_ranges(np.repeat([0, 1, 0, 1, 0, 1], [10, 40, 5, 40, 100, 20]), 0.5) == [(10, 95)]


def test_the_audit_on_songs_whose_truth_is_known(own_demo):
    write_song(
        own_demo / "Uncharted", SyntheticSong("u", ((0, 120), (28, 141), (48, 120)), charted=((0, 120),)), seed=20
    )
    late = shutil.copytree(own_demo / "Steady 104", own_demo / "Late") / "song.sm"
    late.write_text(late.read_text().replace("#OFFSET:-0.25", "#OFFSET:-0.17"))
    audits = {song["name"]: song for song in json.loads(succeed("audit", own_demo, "--json").out)["songs"]}
    assert {
        name: [change["verdict"] for change in song["changes"]] for name, song in audits.items() if song["changes"]
    } == {
        **{name: ["heard"] for name in ("Speeds Up", "Slows Down", "Slow Start", "Final Sprint")},
        **{"Double Scroll": ["scroll effect"], "Odd Scroll": ["scroll effect"], "Sync Fix": ["sync correction"]},
    }
    assert [name for name, song in audits.items() if song["uncharted"]] == ["Uncharted"]
    errors = {name: song["sync_error_seconds"] for name, song in audits.items() if song["sync_error_seconds"]}
    assert errors == {"Late": pytest.approx(0.08, abs=0.015)}
    assert "automatic" in succeed("audit", own_demo / "Late").out


def test_stretching_moves_sounds_to_the_right_time_and_keeps_their_pitch():
    time = np.arange(4 * 22050) / 22050
    samples = (np.sin(2 * np.pi * 1000 * time) * np.exp(-(((time - 3) / 0.03) ** 2))).astype(np.float32)
    played = stretch(samples, np.repeat([0.8, 1.25], [100, 200]))
    assert np.average(np.arange(len(played)), weights=played**2) == pytest.approx(
        25600 + (3 * 22050 - 20480) / 1.25, abs=256
    )
    assert np.abs(np.fft.rfft(played)).argmax() * 22050 / len(played) == pytest.approx(1000, abs=15)


def test_a_small_ramp_is_labelled_against_the_songs_own_tempo(demo):
    songs = StepManiaDataset(demo, False, controlled=True, controlled_ratios=1.05, controlled_seconds=7).songs
    # A ramp takes 1.75 s to rise by 5%, so it passes 3% after 1.06 s.
    expected = [
        sum({"step": 7, "ramp": 7 - 2 * 1.06}[made.shape] for made in song.controlled_changes) for song in songs
    ]
    assert [song.labels().sum() * 512 / 22050 for song in songs] == pytest.approx(expected, abs=0.1)
    assert "ramp" in {made.shape for song in songs for made in song.controlled_changes}


@pytest.mark.pictures
def test_controlled_anomalies(demo, runs):
    options = {"controlled": True, "controlled_ratios": [0.85, 1.2], "controlled_seconds": 7}
    test, train = (StepManiaDataset(demo, training, **options) for training in (False, True))
    assert (len(train), len(test)) == (4, 5)
    for song in test.songs:
        for made, frames in zip(song.controlled_changes, song.anomalies, strict=True):
            # A ramp is within 3% for a moment at either end.
            assert np.multiply(frames, 512 / 22050) == pytest.approx(
                (made.start_seconds, made.start_seconds + 7), abs=0.03 if made.shape == "step" else 0.4
            )
    assert all(song.controlled_changes == [] and len(song.sheet.tempo.segments) == 1 for song in train.songs)
    assert StepManiaDataset(demo, split_seed=1, **options).corpus.fingerprint != test.corpus.fingerprint

    settings = [f"{name}={value}" for name, value in options.items()]
    succeed("run", "with", "method=tempo_shift", f"songs={demo}", "threads=1", *settings)
    assert runs_of(runs)[0].json("info")["scores"]["average_precision"] > 0.95
    assert json.loads(succeed("audit", demo, *settings, "--json").out)["anomalous_frames"]["heard"] > 0.99
    succeed("report")
    assert "by ratio and length" in (runs / "report.html").read_text()

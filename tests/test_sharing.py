"""Idle workers help to score, and a benchmark says how far its runs are."""

from types import SimpleNamespace

import numpy as np
import pytest

import timesead_stepmania as sm
from timesead_stepmania.experiments import scheduling, watching
from timesead_stepmania.experiments.sharing import SharedSongs

from .helpers import make_song, runs_of, succeed
from .test_methods import spec_of


def test_songs_are_scored_once_unless_their_helper_has_died(tmp_path):
    scored = []

    def songs(score):
        return SharedSongs(tmp_path / "shared", "abcd", lambda index: scored.append(index) or np.full(2, score(index)))

    with pytest.raises(ZeroDivisionError):
        songs(lambda index: 10 * index / (index > 1)).help()
    assert [scores[0] for scores, _ in songs(float).all_scores(id)] == [0, 1, 20, 30]
    assert scored == [3, 2, 1, 0, 1]


def test_a_helper_changes_no_score(tmp_path, runs, monkeypatch):
    make_song(tmp_path / "steady", seconds=30)
    for number in range(80):
        make_song(tmp_path / f"song {number}", "#BPMS:0=120,4=180;", seconds=4)
    monkeypatch.setattr(watching, "WORTH_HELP_SECONDS", 0)
    monkeypatch.setattr(watching, "_FIRST_WORD_SECONDS", 0.5)
    monkeypatch.setattr(scheduling, "shutil", SimpleNamespace(rmtree=lambda *_, **__: None))
    settings = {"train_windows": 64, "epochs": 1, "mc_samples": 16, "threads": 1, "labels": "curated"}
    words = [f"{name}={value}" for name, value in settings.items()]
    printed = succeed("benchmark", "with", f"songs={tmp_path}", "methods=sis_vae", "workers=2", *words).err
    assert "sis_vae on mel, curated labels: scoring song " in printed
    shared, test = sm.load_run(runs_of(runs)[0].folder), sm.StepManiaDataset(tmp_path, training=False)
    finished = [next(runs.glob(f"*/work/*/{one.checksum}.npz")).stat().st_mtime_ns for one in test.recordings]
    assert finished[-1] < max(finished)  # a helper starts from the last song
    alone = spec_of("sis_vae").recipe().scoring.score(shared.detector, test[len(test) - 1][0][0])
    np.testing.assert_array_equal(shared.scores[-1], alone)


def test_scores_that_two_label_sets_share_are_those_of_a_run_alone(demo, runs):
    sm.benchmark(["tempo_shift"], demo, workers=1)
    paper, curated = (sm.load_run(run.folder) for run in runs_of(runs))
    seconds = [run.json("info")["cost"]["score_seconds"] for run in runs_of(runs)]
    assert set(curated.song_names) < set(paper.song_names)
    assert 0 < seconds[1] < seconds[0]
    assert not list(runs.glob("*/work"))
    alone = sm.run("tempo_shift", demo, threads=1)
    np.testing.assert_array_equal(np.concatenate(curated.scores), np.concatenate(alone.scores))

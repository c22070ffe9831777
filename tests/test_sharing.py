"""Idle workers help to score, and a benchmark says how far its runs are."""

import numpy as np
import pytest

import timesead_stepmania as sm
from timesead_stepmania.experiments import watching
from timesead_stepmania.experiments.sharing import SharedSongs

from .helpers import make_song, runs_of, succeed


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
    helpers, look = [], watching.Watch.look
    monkeypatch.setattr(watching, "WORTH_HELP_SECONDS", 0)
    monkeypatch.setattr(watching, "_FIRST_WORD_SECONDS", 0.5)

    def looking(watch, unfinished):
        look(watch, unfinished)
        helpers[:] = [future for futures in watch._helpers.values() for future in futures]

    monkeypatch.setattr(watching.Watch, "look", looking)
    settings = {"train_windows": 64, "epochs": 1, "mc_samples": 32, "threads": 1, "labels": "curated"}
    words = [f"{name}={value}" for name, value in settings.items()]
    printed = succeed("benchmark", "with", f"songs={tmp_path}", "methods=sis_vae", "workers=2", *words).err
    assert "sis_vae on mel, curated labels: scoring song " in printed
    assert helpers[0].result().error in (None, "interrupted")  # the latter if the run ends first
    assert not list(runs.glob("*/work"))
    shared = sm.load_run(runs_of(runs)[0].folder)
    alone = sm.run("sis_vae", tmp_path, **settings)
    np.testing.assert_array_equal(np.concatenate(shared.scores), np.concatenate(alone.scores))


def test_scores_that_two_label_sets_share_are_those_of_a_run_alone(demo, runs):
    sm.benchmark(["tempo_shift"], demo, workers=1)
    paper, curated = (sm.load_run(run.folder) for run in runs_of(runs))
    seconds = [run.json("info")["cost"]["score_seconds"] for run in runs_of(runs)]
    assert set(curated.song_names) < set(paper.song_names)
    assert 0 < seconds[1] < seconds[0]
    alone = sm.run("tempo_shift", demo, threads=1)
    np.testing.assert_array_equal(np.concatenate(curated.scores), np.concatenate(alone.scores))

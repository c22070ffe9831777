import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from timesead.data import BaseTSDataset
from timesead.data.statistics import compute_anomaly_lengths, compute_feature_statistics
from timesead.plots.dataset_plots import plot_anomaly_position_distribution, plot_mean_distribution

from timesead_stepmania import StepManiaDataset, StepManiaError

from .helpers import make_song, needs_timeseads_artifacts, refusal, succeed


def names(dataset):
    return sorted(song.folder.name for song in dataset.songs)


def test_the_public_shape(demo):
    test = StepManiaDataset(str(demo), training=False, labels="paper", features="mel")
    (frames,), (labels,) = pickle.loads(pickle.dumps(test))[0]
    assert isinstance(test, BaseTSDataset)
    assert (frames.dtype, labels.dtype) == (torch.float32, torch.int64)
    assert frames.shape == (test.seq_len[0], 128) == (len(labels), test.num_features)
    assert (frames.min(), frames.max()) == (0, 1)
    assert test.songs[0].audio == test.songs[0].folder / "song.ogg"
    assert len(StepManiaDataset.get_feature_names()) == 128
    assert StepManiaDataset(demo, features="onset").get_feature_names() == ["onset_strength"]


def test_songs_with_anomalies_are_the_test_set(demo):
    changing = ["Final Sprint", "Odd Scroll", "Slow Start", "Slows Down", "Speeds Up"]
    assert names(StepManiaDataset(demo, training=False)) == changing
    assert names(StepManiaDataset(demo, False, "paper")) == sorted([*changing, "Double Scroll", "Sync Fix"])
    assert not any(labels.any() for _, (labels,) in StepManiaDataset(demo))


def test_the_split_does_not_depend_on_names_or_places(demo, tmp_path):
    for number, folder in enumerate(sorted(demo.iterdir(), reverse=True)):
        shutil.copytree(folder, tmp_path / f"pack {number % 3}" / f"song {number}")

    def titles(path, seed):
        return [song.sheet.title for song in StepManiaDataset(path, steady_test_share=0.34, split_seed=seed).songs]

    assert len(titles(demo, 0)) == 6
    assert titles(demo, 0) == titles(tmp_path, 0) != titles(demo, 1)


def test_copies_never_lie_on_both_sides(tmp_path):
    make_song(tmp_path / "changing", "#TITLE:One;#ARTIST:A;#BPMS:0=120,8=150;", seed=1)
    make_song(tmp_path / "same audio", "#TITLE:Two;#BPMS:0=120;", seed=1)
    make_song(tmp_path / "same name", "#TITLE:ONE ;#ARTIST:a;#BPMS:0=120;")
    make_song(tmp_path / "copy of a copy", "#TITLE:two;#BPMS:0=120;")
    make_song(tmp_path / "other artist", "#TITLE:One;#ARTIST:B;#BPMS:0=120;")
    assert names(StepManiaDataset(tmp_path)) == ["other artist"]


def test_filters(demo, tmp_path):
    def tested(**options):
        return names(StepManiaDataset(demo, training=False, **options))

    (tmp_path / "list.txt").write_text("speeds up\r\n\r\nSynthetic Demo\\Slow Start/\r\n", "utf-8-sig")
    assert tested(song_list=tmp_path / "list.txt") == ["Slow Start", "Speeds Up"]
    assert tested(max_song_seconds=31) == ["Odd Scroll"]
    assert tested(min_anomaly_share=0.25) == ["Final Sprint", "Slow Start"]
    assert tested(max_shift=0.06) == ["Odd Scroll"]  # the one whose music does not change
    assert len(tested(packs="synthetic demo")) == 5
    with pytest.raises(StepManiaError, match="Did you mean 'synthetic demo'"):
        tested(packs=["Sinthetic Demo"])


def test_a_manifest_rebuilds_the_dataset_or_says_what_differs(demo, own_demo, tmp_path):
    manifest = tmp_path / "frozen.json"
    succeed("freeze", demo, "labels=paper", "steady_test_share=0.3", "--out", manifest)
    assert str(demo) not in manifest.read_text()
    make_song(own_demo / "An Extra Song")
    (own_demo / "Steady 104").rename(own_demo / "Renamed")
    original = StepManiaDataset(demo, labels="paper", steady_test_share=0.3)
    assert StepManiaDataset(own_demo, manifest=manifest).corpus.fingerprint == original.corpus.fingerprint
    assert "fixes tolerance" in refusal("scan", own_demo, f"manifest={manifest}", "tolerance=0.2")

    shutil.rmtree(own_demo / "Steady 118")
    shutil.copy(demo / "Steady 126/song.ogg", own_demo / "Steady 138")
    simfile = own_demo / "Speeds Up/song.sm"
    simfile.write_text(simfile.read_text().replace("28=160", "32=160"))
    message = refusal("scan", own_demo, f"manifest={manifest}")
    for line in ("3 songs differ", "Steady 118: missing", "Steady 138: its audio differs", "Speeds Up: same audio"):
        assert line in message

    manifest.write_text(json.dumps({"format_version": 99}))
    assert "upgrade" in refusal("scan", own_demo, f"manifest={manifest}")


def test_timeseads_statistics_and_plots(demo, tmp_path):
    test = StepManiaDataset(demo, training=False)
    frames, labels = (torch.cat([item[side][0] for item in test]) for side in (0, 1))
    torch.testing.assert_close(compute_feature_statistics(test)[2], frames[labels == 1].mean(dim=0))
    assert sum(compute_anomaly_lengths(test)) == labels.sum()
    plot_anomaly_position_distribution(test, tmp_path)
    plot_mean_distribution(test, tmp_path, global_only=True)
    assert len(list(tmp_path.glob("*.png"))) == 2


@needs_timeseads_artifacts
def test_timeseads_own_training_command(demo, tmp_path):
    settings = ["dataset.name=timesead_stepmania.StepManiaDataset", f"dataset.ds_args.path={demo}"]
    settings += ["dataset.split_axis=batch", "dataset.pipeline.window.class=timesead_stepmania.FastWindowTransform"]
    command = [sys.executable, "-m", "timesead_experiments.baselines.train_kmeans", "with", *settings]
    result = subprocess.run(command, env=os.environ | {"LOG_DIRECTORY": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    detector = torch.load(Path(tmp_path, "train_kmeans/1/final_model.pth"), weights_only=False)["detector"]
    assert detector.model.cluster_centers_.shape == (20, 12 * 128)

import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest
import soundfile
import torch

from timesead_stepmania import StepManiaDataset, StepManiaError
from timesead_stepmania.features import FEATURE_SETS, _shipped, feature_set, mel
from timesead_stepmania.features.recording import LiveSource
from timesead_stepmania.songs import audio
from timesead_stepmania.songs.audio import Decoder
from timesead_stepmania.songs.stores import Store

from .helpers import full_disk, make_song, noise, start, succeed, wait_for


def written(cache):
    return {path.name: path.stat().st_ino for path in cache.rglob("*.frames")}


def all_frames(path):
    return torch.cat([frames for training in (True, False) for (frames,), _ in StepManiaDataset(path, training)])


def test_only_new_audio_is_computed(tmp_path, cache):
    make_song(tmp_path / "old" / "a", "#BPMS:0=120,8=121;")
    StepManiaDataset(tmp_path / "old")
    first = written(cache)
    shutil.move(tmp_path / "old", tmp_path / "new")
    make_song(tmp_path / "new" / "b")
    StepManiaDataset(tmp_path / "new", labels="paper", count_stops=True)
    assert len(written(cache)) == 2
    assert first.items() < written(cache).items()


def test_edits_are_noticed(tmp_path, cache, monkeypatch):
    make_song(tmp_path, "#BPMS:0=120,8=120;")
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)  # so that the index trusts the files' stamps
    before = all_frames(tmp_path)
    time.sleep(0.02)
    make_song(tmp_path, "#BPMS:0=120,8=150;", audio=None)
    soundfile.write(tmp_path / "song.wav", noise(seed=9), 22050)
    assert len(StepManiaDataset(tmp_path, training=False)) == 1
    assert not torch.equal(all_frames(tmp_path), before)


@pytest.mark.parametrize("kind", ["frames", "record"])
@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:13] + b"7" + data[14:]]
)
def test_a_damaged_entry_is_made_again(tmp_path, cache, kind, damage):
    expected = all_frames(make_song(tmp_path))
    time.sleep(0.02)
    for path in cache.rglob(f"*.{kind}"):
        path.write_bytes(damage(path.read_bytes()))
    assert torch.equal(all_frames(tmp_path), expected)


def test_writing_to_frames_does_not_reach_the_cache(tmp_path):
    dataset = StepManiaDataset(make_song(tmp_path))
    dataset[0][0][0].zero_()
    assert dataset[0][0][0].max() == 1


def test_a_failed_write_is_an_error_and_leaves_nothing(tmp_path, cache):
    make_song(tmp_path)
    with full_disk(100_000), pytest.raises(StepManiaError, match=r"Cannot write .*frames"):
        StepManiaDataset(tmp_path)
    assert [path for path in cache.rglob("*") if path.is_file()] == []
    assert len(StepManiaDataset(tmp_path)) == 1


def test_kill_and_two_processes_at_once(demo, tmp_path, monkeypatch):
    expected = all_frames(demo)
    monkeypatch.setenv("STEPMANIA_CACHE", str(tmp_path))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    with start("scan", demo) as killed:
        wait_for(lambda: list(tmp_path.rglob("*.audio.record")))
        killed.kill()
    finished = {path.name[:32] for path in tmp_path.rglob("*.audio.record")}
    kept = {name: inode for name, inode in written(tmp_path).items() if name[:32] in finished}
    with start("scan", demo) as one, start("scan", demo) as other:
        assert (one.wait(), other.wait()) == (0, 0)
    assert kept.items() <= written(tmp_path).items()
    assert torch.equal(all_frames(demo), expected)


def test_size_and_clear_touch_our_entries_only(tmp_path, cache):
    StepManiaDataset(make_song(tmp_path))
    (folder,) = cache.iterdir()
    (folder / "thesis.tex").write_text("mine")
    assert "2 files, 0.2 MB" in succeed("cache").out
    succeed("cache", "clear")
    assert [path.name for path in folder.iterdir()] == ["thesis.tex"]


def test_processes_take_turns_to_compile(tmp_path):
    """Each kernel is then compiled once, so that no cached wrapper names another process's kernel."""
    (tmp_path / "kernel.py").write_text(
        "import os, numpy\n"
        "from timesead_stepmania.compiled import import_numba\n"
        "@import_numba().guvectorize(['f8[:], f8[:]'], '(n)->(n)', cache=True)\n"
        "def doubled(x, out):\n"
        "    out[:] = 2 * x\n"
        "assert doubled(numpy.ones(3)).sum() == 6\n"
        "if not os.fork():\n"
        "    print(f'the child says {import_numba().njit(lambda: 7)()}')\n"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "numba"), "NUMBA_DEBUG_CACHE": "1"}
    command = [sys.executable, "-u", tmp_path / "kernel.py"]
    racers = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    output = "".join(racer.communicate()[0] for racer in racers)
    assert (output.count("data saved"), output.count("the child says 7")) == (2, 3)
    assert [racer.returncode for racer in racers] == [0] * 3


@pytest.mark.parametrize("name", FEATURE_SETS)
def test_a_feature_set_declares_what_it_is_derived_from(tmp_path, name):
    source = LiveSource(Decoder(Store(), make_song(tmp_path, seconds=1) / "song.wav"))
    feature_set(name).compute(source)
    assert tuple(source.computed) == feature_set(name).derived_from


def test_derived_features_follow_a_new_version_of_their_source(tmp_path, cache, monkeypatch):
    def onsets():
        _shipped.cache_clear()
        return StepManiaDataset(make_song(tmp_path), features="onset")[0][0][0]

    assert onsets().any()
    with monkeypatch.context() as patch:
        patch.setattr(mel, "MEL", replace(mel.MEL, version=2, compute=lambda source: 0 * mel.mel_frames(source)))
        assert (_shipped.cache_clear(), feature_set("rhythm").version, onsets().any()) == (None, 2, False)
    assert onsets().any()


def test_a_refusal_does_not_outlive_its_limit(tmp_path, cache, monkeypatch):
    make_song(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(audio, "MAX_AUDIO_SECONDS", 5)
        with pytest.raises(StepManiaError, match="longer than the limit"):
            StepManiaDataset(tmp_path)
    assert len(StepManiaDataset(tmp_path)) == 1

"""Windows is simulated on Linux; see `like_windows/`."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from timesead_stepmania import storage
from timesead_stepmania.features import cache

from .helpers import COMMAND, ROOT, SMALL, runs_of


@pytest.mark.skipif(sys.platform != "linux", reason="the simulation reads /proc")
def test_from_songs_to_the_report_without_posix(own_demo, runs, cache):
    song = sorted(own_demo.iterdir())[0]
    song = shutil.move(song, song.with_name("さくら"))
    next(song.glob("*.sm")).write_text("#TITLE:さくら;#BPMS:0=120,8=180,16=120;", "utf-8")
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join([str(ROOT / "tests/like_windows"), str(ROOT)]),
        "PYTHONIOENCODING": "cp1252",
        # Text files that are opened without an encoding then get ASCII.
        **{"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"},
    }

    def output(*arguments):
        result = subprocess.run([*COMMAND, *arguments], env=environment, capture_output=True, encoding="cp1252")
        assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr
        return result.stdout

    assert "\\u3055\\u304f\\u3089" in output("inspect", song)
    methods = "methods=lstm_max_ae"
    output("benchmark", "with", f"songs={own_demo}", methods, "labels=curated", "memory_limit_gb=8", *SMALL)
    assert [run.status for run in runs_of(runs)] == ["COMPLETED"]
    assert "lstm_max_ae" in (runs / "report.html").read_text("utf-8")


def test_a_file_that_another_process_holds_is_waited_for_or_kept(tmp_path, monkeypatch):
    path, frames, replace, refusals = tmp_path / "a.frames", np.ones((3, 2)), os.replace, [1, 2]

    def held(source, target):
        if refusals and refusals.pop():
            raise PermissionError(13, "in use")
        replace(source, target)

    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr(storage.time, "sleep", lambda _: None)
    cache.write_frames(path, frames)
    refusals += [1] * 99
    cache.write_frames(path, frames)
    assert list(tmp_path.iterdir()) == [path]
    assert cache.holds_frames(path, 6)


def test_make_refuses_another_python_before_it_installs(tmp_path):
    for name in ("Makefile", "setup.cfg", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 14, 0)")
    command, environment = ["make", f"PYTHON={sys.executable}"], os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (result.returncode, "is not Python 3.11, 3.12 or 3.13" in result.stdout) == (2, True)
    assert not (tmp_path / ".venv").exists()

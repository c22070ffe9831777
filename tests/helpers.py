import io
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import zlib
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pymongo
import pytest
import soundfile

from timesead_stepmania.cli import main
from timesead_stepmania.experiments.store.stored import stored_runs
from timesead_stepmania.processes import is_alive

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
SERVICES = Path(os.environ.get("STEPMANIA_SERVICES") or ROOT / ".services")
COMMAND = [sys.executable, "-m", "timesead_stepmania"]
SMALL = ["train_windows=256", "epochs=1", "mc_samples=2", "threads=1"]
needs_timeseads_artifacts = pytest.mark.skipif(
    sys.version_info >= (3, 12), reason="from Python 3.12, TimeSeAD's own commands do not store their models"
)


def require(found, reason):
    if not found:
        (pytest.fail if os.environ.get("STEPMANIA_REQUIRE_SERVICES") else pytest.skip)(reason)


def cli(*arguments):
    """Runs the command line in this process."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())


def succeed(*arguments):
    result = cli(*arguments)
    assert result.code == 0, result.err
    return result


def refusal(*arguments):
    result = cli(*arguments)
    assert result.code == 1, result.out
    return result.err


def start(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    # A shell's background jobs ignore Ctrl-C, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


@contextmanager
def full_disk(most_bytes):
    import resource  # Windows has none, and every test imports this file

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.MonkeyPatch.context() as patch:
        # Python would keep the bytecode that this limit cuts short, and never import that module again.
        patch.setattr(sys, "dont_write_bytecode", True)
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def runs_of(folder, kind="run", status=None):
    return [run for run in stored_runs(folder) if run.meta["kind"] == kind and status in (None, run.status)]


def noise(seconds=10, rate=22050, seed=0, channels=1):
    random = np.random.default_rng(seed)
    tone = 0.2 * np.sin(2 * np.pi * 440 * np.arange(int(seconds * rate)) / rate)
    return (tone[:, None] + random.normal(0, 0.02, (len(tone), channels))).astype(np.float32)


def make_song(folder, tags="#BPMS:0=120;", *, seconds=10, name="song.sm", audio="song.wav", seed=None):
    """A song with audio of its own, unless `seed` repeats another's."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(tags if isinstance(tags, bytes) else tags.encode())
    if audio:
        soundfile.write(
            folder / audio, noise(seconds, seed=zlib.crc32(folder.name.encode()) if seed is None else seed), 22050
        )
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_mongod():
    return shutil.which("mongod", path=SERVICES / "mongodb" / "bin") or shutil.which("mongod")


class Mongod:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"mongodb://127.0.0.1:{self.port}/lab"

    def start(self, *more):
        options = ["--dbpath", self.folder, "--bind_ip", "127.0.0.1", "--port", str(self.port), "--nounixsocket"]
        self.process = subprocess.Popen([find_mongod(), *options, *more], stdout=subprocess.DEVNULL)
        # A new client: after a restart, the old one's connections are dead.
        self.database = pymongo.MongoClient(self.url, serverSelectionTimeoutMS=60_000).lab
        self.database.command("ping")

    def kill(self):
        self.process.kill()
        self.process.wait()


def has_ended(process, seconds=20):
    """Kills a command, and says whether all that it had started ends too."""
    family = psutil.Process(process.pid).children(recursive=True)
    assert family
    process.kill()
    process.wait()
    return wait_for(lambda: not any(is_alive(one.pid) for one in family), seconds)

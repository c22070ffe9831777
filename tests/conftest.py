import importlib
import os
import shutil
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import settings

from timesead_stepmania.compiled import import_numba
from timesead_stepmania.processes import tune_own_process
from timesead_stepmania.songs.synthetic import write_demo_pack

from .helpers import SHARED, Mongod, find_mongod, free_port, require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

tune_own_process()
# Compiled code is worth keeping between test runs; features are not.
import_numba()
os.environ.pop("STEPMANIA_MONGO_URL", None)


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    import torch

    torch.set_num_threads(1)
    os.environ["STEPMANIA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def runs(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("runs")
    monkeypatch.setenv("STEPMANIA_RUNS", str(folder))
    return folder


@pytest.fixture(autouse=True)
def few_pictures(request, monkeypatch):
    """They take most of a small report's time."""
    if not request.node.get_closest_marker("pictures"):
        monkeypatch.setattr("timesead_stepmania.report.page._MOST_PICTURES", 0)


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    """An empty cache for one test."""
    folder = tmp_path_factory.mktemp("own-cache")
    monkeypatch.setenv("STEPMANIA_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return write_demo_pack(tmp_path_factory.mktemp("songs"))


@pytest.fixture
def own_demo(demo, tmp_path):
    """A copy that the test may change."""
    return Path(shutil.copytree(demo, tmp_path / "Songs" / demo.name))


@pytest.fixture(scope="session")
def corpus():
    if not (SHARED / "corpus").is_dir():
        pytest.skip("the real songs of ../shared/corpus are not here")
    return SHARED / "corpus"


@pytest.fixture
def mongod(tmp_path_factory):
    require(find_mongod(), "no mongod: `timesead-stepmania omniboard --install-only` installs one")
    server = Mongod(tmp_path_factory.mktemp("mongo"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def cluster(tmp_path):
    """The address of a Dask scheduler with two workers."""
    address, dask = f"tcp://127.0.0.1:{free_port()}", [sys.executable, "-m", "dask"]
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host"]
    commands = [["scheduler", *local, address], *[["worker", address, "--nthreads", "1", *local, "127.0.0.1"]] * 2]
    # The workers know nothing of this test's folders but what the tasks tell them.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STEPMANIA")}
    servers = [
        subprocess.Popen([*dask, *c], cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL) for c in commands
    ]
    yield address
    for server in servers:
        for process in [*psutil.Process(server.pid).children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


@pytest.fixture
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Works in an empty folder, and writes a user's files there. Their modules are forgotten afterwards."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(name, text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        return folder / name

    yield write
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(folder)):
            del sys.modules[name]

"""Users' files, damaged runs, bad disks and `kill -9`."""

import os
import shutil
import subprocess

import pandas
import pytest

from timesead_stepmania.outputs import LEDGER_NAME

from .helpers import COMMAND, SMALL, cli, full_disk, has_ended, refusal, require, runs_of, start, succeed, wait_for


@pytest.fixture(scope="module")
def two_runs(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-runs")
    for method in ("wmd_ad", "oos_ad"):
        succeed("run", "with", f"method={method}", f"songs={demo}", "-F", folder)
    for run in runs_of(folder):  # without the songs, reports are quick
        config = run.folder / "config.json"
        config.write_text(config.read_text().replace(str(demo), "/gone"))
    return folder


@pytest.fixture
def stored(two_runs, runs):
    return runs_of(shutil.copytree(two_runs, runs, dirs_exist_ok=True))


@pytest.mark.parametrize("name", ["paper.tex", "paper.md", "paper.csv", "paper.html"])
@pytest.mark.parametrize("has_reported", [False, True])
def test_a_report_spares_a_manuscript(stored, runs, name, has_reported):
    arguments = ["report", "--out", runs / "paper.html"]
    if has_reported:
        succeed(*arguments)
    (runs / name).write_text("mine")
    before = {path: path.read_bytes() for path in runs.glob("paper.*")}
    assert f"{name} would be overwritten" in refusal(*arguments, "--metric", "auprc")
    assert {path: path.read_bytes() for path in runs.glob("paper.*")} == before


def test_a_report_replaces_its_own_files_wherever_they_have_moved(stored, runs, tmp_path):
    succeed("report")
    moved = shutil.copytree(runs, tmp_path / "moved")
    succeed("report", "--out", moved / "report.html", "--metric", "auprc")
    assert "auprc" in pandas.read_csv(moved / "report.csv")


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("detect AUDIO --labels . --scores .", "song.labels.txt"),
        ("detect AUDIO --labels . --scores .", "song.csv"),
        ("detect AUDIO --plot .", "song.tempo.png"),
        ("freeze SONGS --out notes.json", "notes.json"),
        ("analyze SONGS --out index.html", "index.html"),
        ("demo --songs .", "Synthetic Demo/Steady 104/song.sm"),
    ],
)
def test_no_command_replaces_a_users_file(demo, write, words, name):
    mine = write(name, "mine")
    arguments = [{"AUDIO": demo / "Speeds Up/song.ogg", "SONGS": demo}.get(word, word) for word in words.split()]
    assert "would be overwritten" in refusal(*arguments)
    assert [(path, path.read_text()) for path in mine.parent.iterdir()] == [(mine, "mine")]


def test_detect_replaces_its_own_labels_until_they_are_edited(demo, tmp_path):
    arguments, labels = ["detect", demo / "Speeds Up/song.ogg", "--labels", tmp_path], tmp_path / "song.labels.txt"
    succeed(*arguments, "--threshold", 99)
    succeed(*arguments)
    assert sorted(os.listdir(tmp_path)) == [LEDGER_NAME, labels.name]
    labels.write_text(labels.read_text().replace("BPM", "chorus"))
    refusal(*arguments)
    assert "chorus" in labels.read_text()


@pytest.mark.parametrize("damage", [None, b"", b"{}", b"[1]"], ids=["missing", "empty", "no keys", "a list"])
@pytest.mark.parametrize("name", ["scores.npz", "info.json", "config.json", "run.json", "dataset.json"])
def test_a_damaged_run_is_named_and_passed_over(stored, runs, name, damage):
    path = stored[0].folder / name
    path.unlink() if damage is None else path.write_bytes(damage)
    assert stored[0].id in succeed("report").err
    assert pandas.read_csv(runs / "report.csv").run.dropna().tolist() == [stored[1].id]
    assert stored[0].id in (runs / "report.html").read_text()


def test_sync_passes_over_a_damaged_run(stored, mongod):
    (stored[0].folder / "info.json").write_text("{")
    result = succeed("sync", "-m", mongod.url)
    assert (stored[0].id in result.err, "1 of the 2" in result.out) == (True, True)
    assert mongod.database.runs.distinct("meta.run_id") == [stored[1].id]


def test_a_killed_scan_leaves_nothing_behind(demo, cache, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    with start("scan", demo, "features=mar") as process:
        wait_for(lambda: list(cache.rglob("*.frames")))
        assert has_ended(process)
    with start("scan", demo, "features=mar") as process:
        assert process.wait() == 0
    assert list(cache.rglob("*.partial")) == []


def test_a_killed_export_can_be_repeated(demo, tmp_path):
    arguments = ["export", demo, "--format", "timeeval", "--out", tmp_path / "out"]
    with start(*arguments) as process:
        wait_for(lambda: list(tmp_path.rglob("*.csv")))
        process.kill()
    assert not (tmp_path / "out/test").exists()
    succeed(*arguments)
    assert sorted(os.listdir(tmp_path / "out")) == ["datasets.csv", "manifest.json", "test", "train"]


@pytest.mark.parametrize("most_bytes", [500, 30_000, 300_000])
def test_a_full_disk_is_a_plain_error(demo, runs, most_bytes):
    succeed("scan", demo)
    with full_disk(most_bytes):
        result = cli("run", "with", f"songs={demo}", "method=knn", *SMALL)
    assert (result.code, "File too large" in result.err, "Traceback" in result.err) == (1, True, False)
    assert (runs_of(runs, status="COMPLETED"), list(runs.rglob("*.partial"))) == ([], [])


def without_write_access(folder, *arguments, **variables):
    # Permissions do not hold root back unless it gives up that right.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    require(not prefix or shutil.which("setpriv"), "as root, this needs setpriv")
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    try:
        command = [*prefix, *COMMAND, *map(str, arguments)]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)


def test_a_read_only_runs_folder_is_a_plain_error(demo, runs):
    result = without_write_access(runs, "run", "with", f"songs={demo}")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert str(runs) in result.stderr
    assert "Permission denied" in result.stderr


def test_a_warm_read_only_cache_is_read(demo, cache):
    succeed("scan", demo)
    result = without_write_access(cache, "run", "with", f"songs={demo}", *SMALL, NUMBA_CACHE_DIR="")
    assert (result.returncode, result.stderr) == (0, "")

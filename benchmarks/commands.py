"""Wall time and peak memory of each command on three songs, the corpus, and ten times the corpus."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from .library import repeated
from .timing import CLI, CORPUS, Row

_READ_ALL = """
import sys
from timesead_stepmania import StepManiaDataset, metrics
pairs = [(y, -x.mean(dim=1)) for (x,), (y,) in StepManiaDataset(sys.argv[1], training=False)]
metrics.best_ts_f1_score(*map(list, zip(*pairs)))
"""
_FUNCTIONS = {
    "`sm.run` of a plain function": "sm.run(lambda frames: frames.std(axis=1), songs)",
    "`sm.evaluate`": "sm.evaluate([x[:, 0] for (x,), _ in sm.StepManiaDataset(songs, False)], songs, name='first')",
    "`sm.benchmark` of `kmeans` and `iforest`": "sm.benchmark(['kmeans', 'iforest'], songs, labels='curated', seed=1)",
    "`sm.grid_search` of 4 K-means points": "sm.grid_search('kmeans', {'detector_params.k': [2, 3, 4, 6]}, songs)",
    "`sm.load_runs`, and `sm.load_run` of each": "[sm.load_run(one).scores for one in sm.load_runs().folder]",
}


def compare(scratch: Path) -> Iterator[Row]:
    libraries = {
        "3 songs": _fewest(scratch / "few"),
        "214 songs": CORPUS / "Songs",
        "2,140 songs": repeated(CORPUS / "Songs", 2140, scratch / "tenfold"),
    }
    for size, songs in libraries.items():
        work = scratch / size
        work.mkdir()
        variables = os.environ | {"STEPMANIA_CACHE": str(work / "cache"), "STEPMANIA_RUNS": str(work / "runs")}
        for name, command in _commands(songs, work).items():
            seconds, peak_gb = _measure(command, variables)
            yield Row(f"{name}, {size} (peak {peak_gb:.1f} GB)", seconds)


def _fewest(folder: Path) -> Path:
    """One to train on, and two to test, since a search needs two folds."""
    folder.mkdir()
    for name in ("321 STARS", "MAX 300", "SAKURA"):
        repeated(CORPUS / "Songs" / "lindyhophop-revolution" / name, 1, folder / name)
    return folder


def _commands(songs: Path, work: Path) -> dict[str, list[object]]:
    def experiment(name: str, *settings: str) -> list[object]:
        return [*CLI, name, "with", *settings, f"songs={songs}"]

    return {
        "`scan`, first": [*CLI, "scan", songs],
        "`scan`, again": [*CLI, "scan", songs],
        "`freeze`": [*CLI, "freeze", songs, "--out", work / "manifest.json"],
        "`export --format npz`": [*CLI, "export", songs, "--format", "npz", "--out", work / "arrays"],
        "`analyze`": [*CLI, "analyze", songs],
        "`audit`": [*CLI, "audit", songs],
        "`run`, `kmeans`": experiment("run", "method=kmeans"),
        "`run`, `tempo_shift`": experiment("run", "method=tempo_shift"),
        "`report` of both": [*CLI, "report"],
        "`benchmark` of two methods": experiment("benchmark", "methods=kmeans,iforest", "labels=curated"),
        "`grid-search` of 4 K-means points": experiment(
            "grid-search", "params.training_experiment=kmeans", "detector_param_grid.detector_params.k=[5,10,20,50]"
        ),
        "Python: read the test set, one metric": [sys.executable, "-c", _READ_ALL, songs],
        **{
            name: [sys.executable, "-c", f"import sys, timesead_stepmania as sm; songs = sys.argv[1]; {code}", songs]
            for name, code in _FUNCTIONS.items()
        },
    }


def _measure(command: Sequence[object], variables: dict[str, str]) -> tuple[float, float]:
    """Memory is that of all its processes, without mapped files, which the system can drop."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            usage = [one.memory_info() for one in (process, *process.children(recursive=True))]
            peak = max(peak, sum(one.rss - one.shared for one in usage))
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - started, peak / 1e9

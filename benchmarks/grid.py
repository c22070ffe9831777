"""The same K-means grid, folds and songs in both grid searches, with point-wise metrics and no budget."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from timesead_stepmania.experiments.presets import find_preset

from .timing import CLI, CORPUS, Row, best_of, run


def compare(scratch: Path) -> Iterator[Row]:
    packs = [str(CORPUS / "Songs" / pack) for pack in ("In The Groove", "Stepmania-songs", "NotITG-Standalones")]
    run([*CLI, "scan", *packs])  # fills the cache for both
    settings = [
        "with",
        find_preset("stock_timesead"),
        *(f"{side}.ds_args.path={packs}" for side in ("dataset", "training_param_updates.dataset")),
        "training_param_grid.dataset.pipeline.window.args.window_size=[10, 50]",
        f"params.exp_processes={os.cpu_count()}",
    ]
    ours = best_of(1, lambda: run([*CLI, "grid-search", *settings, "train_windows=None"], STEPMANIA_RUNS=scratch))
    stock = [sys.executable, "-m", "timesead_experiments.grid_search", *settings]
    theirs = best_of(1, lambda: run(stock, LOG_DIRECTORY=scratch, TMPDIR=scratch, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1))
    yield Row("grid search, 2 x 2 points, 5 folds, 48 songs", ours, "TimeSeAD's", theirs, 10)

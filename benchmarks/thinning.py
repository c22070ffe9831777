"""What `score_every` does to each metric: python -m benchmarks.thinning RUNS...

It thins the stored scores of runs that scored every frame, such as those of `make results ONLY=open`.
"""

import sys

import numpy as np
from tabulate import tabulate

import timesead_stepmania as sm
from timesead_stepmania.experiments.table import table_row
from timesead_stepmania.methods.thinning import thinned
from timesead_stepmania.report.tables import TITLES

METRICS = ("average_precision", "roc_auc", "within_song_auc", "vus_pr", "point_f1", "adjusted_f1", "classic_f1")


def figures(run: sm.Run, every: int) -> list[float]:
    scores = [thinned(song, every) for song in run.scores]
    row = table_row(run.labels, scores) | {"vus_pr": sm.metrics.vus_pr(run.labels, scores)[0]}
    return [row[metric] for metric in METRICS]


def main(folders: list[str]) -> None:
    rows = []
    for folder in folders:
        # Smoothing and centring come after the thinning, so it cannot be added to their scores.
        runs = map(sm.load_run, sm.load_runs(folder).query("smoothing_seconds == 0 and not centred").folder)
        full, *sparse = np.transpose([[figures(run, every) for every in (1, 8, 32)] for run in runs], (1, 0, 2))
        rows += [[folder, every, *abs(one - full).max(axis=0)] for every, one in zip((8, 32), sparse, strict=True)]
    print(tabulate(rows, ["Runs", "`score_every`", *map(TITLES.get, METRICS)], "github", floatfmt=".3f"))


if __name__ == "__main__":
    main(sys.argv[1:])

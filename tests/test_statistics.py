"""Seeds, pairs of methods, ranks and kinds of change."""

from statistics import fmean, stdev

import numpy as np
import pandas
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score

import timesead_stepmania as sm
from timesead_stepmania.dataset.changes import changes_of
from timesead_stepmania.metrics import paired

from .helpers import make_song, runs_of, succeed


def test_pairs_and_ranks_by_hand():
    best = np.linspace(0.7, 0.9, 8)
    figures = np.array([best, best - np.linspace(0.01, 0.08, 8), best])
    first, tie, last = paired.compare_pairs(figures)
    # Eight wins of eight have a two-sided p of 2 / 256, and the smallest of three is tripled.
    assert first == (0, 1, pytest.approx(0.045), 8, 0, pytest.approx(3 * 2 / 256), pytest.approx(2 / 256))
    assert (tie.p_value, last.wins, last.losses) == (1, 0, 8)
    assert paired.mean_ranks(figures).tolist() == [1.5, 3, 1.5]


def test_a_resampled_gap_between_means_is_the_paired_t_test():
    random = np.random.default_rng(0)
    first, second = random.normal(size=12) + random.normal([[0.5], [0]], 0.5, (2, 12))
    drawn = random.integers(12, size=(100_000, 12))
    figures = {"first": first, "second": second, "same": second}
    gaps = paired.compare_resampled(
        {name: one.mean() for name, one in figures.items()},
        {name: one[drawn].mean(axis=1) for name, one in figures.items()},
        songs=12,
    )
    test = ttest_rel(first, second)
    expected = (np.mean(first - second), *test.confidence_interval(), 3 * test.pvalue, test.pvalue)
    assert gaps["first", "second"] == pytest.approx(expected, rel=0.04)
    assert gaps["second", "same"] == (0, 0, 0, 1, 1)


def test_copies_count_once_and_undefined_songs_not_at_all():
    figures = np.array([[0.2, 0.4, 0.9, np.nan], [0.6, 0.8, 0.1, 0.5]])
    np.testing.assert_allclose(paired.by_group(figures, ["a", "a", "b", "c"]), [[0.3, 0.9], [0.7, 0.1]])


def test_seeds_give_one_row_and_count_once(demo, runs):
    table = sm.benchmark(["kmeans"], demo, labels="curated", features="flux", seeds=3, train_windows=100)
    each = [run.json("info")["scores"]["average_precision"] for run in runs_of(runs)]
    assert (len(table), table.seeds[0], len(set(each))) == (5, 3, 3)
    assert (table.average_precision[0], table.average_precision_deviation[0]) == pytest.approx(
        (fmean(each), stdev(each))
    )

    test = sm.StepManiaDataset(demo, False, features="flux")
    sm.evaluate([song.labels() for song in test.songs], demo, features="flux", name="oracle")
    succeed("report")
    report = pandas.read_csv(runs / "report.csv")
    assert report.p_value[0] == pytest.approx(2 / 2001, rel=0.01)  # corrected for two methods, not for four runs
    assert report.mean_rank[:2].tolist() == [1, 2]
    (pair,) = pandas.read_csv(runs / "report.pairs.csv").itertuples()
    assert (pair.first, pair.wins, pair.p_value) == ("oracle (flux, sees the future)", 5, pytest.approx(2 / 32))
    assert r"$\pm$" in (runs / "report.tex").read_text()

    loaded = [sm.load_run(run.folder) for run in runs_of(runs)[:3]]
    within = fmean(roc_auc_score(*song) for run in loaded for song in zip(run.labels, run.scores, strict=True))
    changes = pandas.read_csv(runs / "report.changes.csv").set_index(["class", "method"])
    # Each demo song has one change, and it is a step.
    assert (report.within_song_auc[1], changes.auc["step", report.method[1]]) == pytest.approx((within, within))


@pytest.mark.parametrize(
    ("bpms", "classes"),
    [
        ("8=126,11=120", ("step", "under 7%", "under 2 s")),
        ("8=100,16=90,24=120", ("step", "over 25%", "over 10 s")),
        ("8=125,9=127,10=129,11=131,12=133,13=120", ("ramp", "7% to 15%", "2 to 4 s")),
        (
            "8=140,9=100,10=135,11=105,12=140,13=100,14=135,15=105,16=140,17=100,18=120",
            ("rubato", "15% to 25%", "4 to 10 s"),
        ),
    ],
)
def test_a_change_has_a_kind_a_size_and_a_length(tmp_path, bpms, classes):
    test = sm.StepManiaDataset(make_song(tmp_path, f"#BPMS:0=120,{bpms};", seconds=30), False)
    (change,) = changes_of(test.songs[0], test.corpus.settings)
    assert (change["kind"], change["size"], change["length"]) == classes

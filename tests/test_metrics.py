import inspect
import subprocess
import sys
from itertools import groupby

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score
from timesead.evaluation import Evaluator

from timesead_stepmania import StepManiaError, metrics
from timesead_stepmania.metrics import resampling
from timesead_stepmania.metrics.curves import curve
from timesead_stepmania.metrics.inputs import pool

FRAMES = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6)), min_size=1, max_size=25)
FRAME_METRICS = [name for name in metrics.BY_NAME if not name.startswith("song")]


@st.composite
def songs(draw, most=4):
    drawn = draw(st.lists(FRAMES, min_size=1, max_size=most))
    labels, scores = ([np.array([frame[part] for frame in song]) for song in drawn] for part in (0, 1))
    assume(0 < np.concatenate(labels).mean() < 1)
    return labels, scores


def ranges(flags):
    """Each run of ones, as a set of (song, frame)."""
    found = []
    for song, row in enumerate(flags):
        found += [{(song, frame) for frame in run} for on, run in groupby(range(len(row)), row.__getitem__) if on]
    return found


def cover(judged, others, kind, weighted):
    credits = []
    for one in judged:
        overlaps = [len(one & other) for other in others if one & other]
        penalty = 1 / max(len(overlaps), 1) if kind == "classic" else (1 - 1 / len(one)) ** max(len(overlaps) - 1, 0)
        credits.append(penalty * sum(overlaps) / len(one))
    return np.average(credits, weights=[len(one) if weighted else 1 for one in judged])


@pytest.mark.parametrize("kind", ["adjusted", "unweighted", "classic"])
@given(songs())
def test_every_threshold_equals_the_definition(kind, data):
    labels, scores = data
    found, true = curve(pool(labels, scores), kind), ranges(labels)
    assert found.thresholds.tolist() == sorted(set(np.concatenate(scores)), reverse=True)
    for threshold, precision, recall in zip(found.thresholds, found.precision, found.recall, strict=True):
        predicted = ranges([song >= threshold for song in scores])
        assert precision == pytest.approx(cover(predicted, true, kind, kind == "adjusted"))
        assert recall == pytest.approx(cover(true, predicted, kind, False))


@given(songs(most=1))
def test_equal_to_timeseads_where_those_are_right(data):
    # It ends on an anomaly, so that no false alarm follows the last.
    labels, scores = torch.tensor([*data[0][0], 1]), torch.tensor([*data[1][0], 3.0], dtype=torch.float64)
    for name in (name for name in FRAME_METRICS if hasattr(Evaluator, name)):
        ours, info = getattr(metrics, name)(labels, scores)
        theirs = getattr(Evaluator(), name)(labels, scores)[0]
        if name.startswith("best_ts") and info["threshold"] == scores.min():
            assert ours >= theirs - 1e-6  # TimeSeAD's `>` never tries flagging every frame
        else:
            assert ours == pytest.approx(theirs, abs=1e-6), name


@given(songs())
def test_song_order_and_time_reversal_change_nothing(data):
    labels, scores = data
    has_both = any(0 < song.mean() < 1 for song in labels)
    for name in (name for name in FRAME_METRICS if has_both or name != "within_song_auc"):
        metric = metrics.BY_NAME[name]
        expected = pytest.approx(metric(labels, scores)[0], abs=1e-12)
        assert metric(labels[::-1], scores[::-1])[0] == expected
        assert metric([song[::-1] for song in labels], [song[::-1] for song in scores])[0] == expected


def test_every_evaluator_metric_is_here_with_its_arguments():
    for name in (name for name in vars(Evaluator) if not name.startswith("_")):
        assert list(inspect.signature(getattr(metrics, name)).parameters) == list(
            inspect.signature(getattr(Evaluator(), name)).parameters
        )
    labels, predictions = [0, 1, 1, 0, 0], [1, 1, 0, 0, 1]
    for positive in (0, 1):
        assert metrics.f1_score(labels, predictions, positive)[0] == f1_score(labels, predictions, pos_label=positive)
    assert metrics.best_ts_fbeta_score(labels, [1] * 5, 2)[0] == pytest.approx(5 * 0.4 / (4 * 0.4 + 1))


def test_false_alarms_after_the_last_anomaly_count():
    labels, flags = [1, 1, 0, 0, 0, 0, 0, 0, 0, 0], [1, 1, 0, 1, 0, 1, 1, 0, 1, 1]
    assert curve(pool(labels, flags), "adjusted").precision[0] == pytest.approx(2 / 7)
    assert Evaluator().best_ts_f1_score(torch.tensor(labels), torch.tensor(flags))[1]["precision"] == pytest.approx(
        2 / 3
    )


@pytest.mark.parametrize("name", FRAME_METRICS)
@pytest.mark.parametrize(
    ("labels", "scores", "message"),
    [
        ([0, 1], [0.5, np.nan], "NaN"),
        ([0, 0], [1, 2], "one class"),
        ([1, 1], [1, 2], "one class"),
        ([], [], "one class"),
        ([0, 2], [1, 2], "0 or 1"),
        ([[0, 1], [1]], [[1], [1, 2]], "2 labels but 1 scores"),
    ],
)
def test_undefined_is_an_error(name, labels, scores, message):
    with pytest.raises(StepManiaError, match=message):
        metrics.BY_NAME[name](labels, scores)


@pytest.mark.parametrize(
    ("window", "expected"), [(0, 0.4764950849930532), (7, 0.582461120843574), (86, 0.8897359485189222)]
)
def test_vus_pr_equals_tsb_ads(window, expected):
    """The values are from `generate_curve(labels, scores, window)` of TSB-AD at commit 8763009."""
    random = np.random.default_rng(0)
    random.random(2400 * [0, 7, 86].index(window))  # each value is for its own draw
    labels = np.repeat(random.random(300) < 0.3, 7).astype(int)
    assert metrics.vus_pr(labels, random.random(len(labels)) + labels * 0.2, window)[0] == pytest.approx(expected)


def test_one_score_a_song():
    labels, scores = [[0, 0], [0, 1], [0, 0, 0], [1]], [[1, 3], [0, 6], [4, 4, 4], [5]]
    assert metrics.song_auc(labels, scores)[0] == 0.75
    assert metrics.song_partial_auc(labels, scores)[0] == roc_auc_score([0, 1, 0, 1], [2, 3, 4, 5], max_fpr=0.1)


def test_a_resample_equals_the_metric_on_the_repeated_songs():
    random = np.random.default_rng(1)
    labels = [np.repeat(random.random(40) < 0.3, 25).astype(int) for _ in range(6)]
    scores = [song + np.convolve(random.normal(size=1000), np.ones(5), "same") for song in labels]
    counts = resampling.draw_songs(list("aabcde"), labels)[:3]
    assert (counts[:, 0] == counts[:, 1]).all()
    found = resampling.resample(labels, scores, counts)
    for index, row in enumerate(counts.astype(int)):
        repeated = [[songs[song] for song in np.repeat(range(6), row)] for songs in (labels, scores)]
        assert found["average_precision"][index] == pytest.approx(metrics.average_precision(*repeated)[0], abs=0.003)
        assert found["adjusted_f1"][index] == pytest.approx(metrics.best_ts_f1_score(*repeated)[0], abs=0.003)


def test_holm():
    assert resampling.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_threads_may_make_the_first_call_together():
    script = """
import sys
from concurrent.futures import ThreadPoolExecutor
from timesead_stepmania.compiled import import_numba
from timesead_stepmania.metrics import best_ts_f1_score
import_numba()
sys.setswitchinterval(1e-5)
print(set(ThreadPoolExecutor(8).map(lambda _: best_ts_f1_score([0, 1, 1], [0.0, 1, 1])[0], range(8))))
"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60).strip() == b"{1.0}"

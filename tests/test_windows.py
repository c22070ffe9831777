import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from timesead.data.dataset import collate_fn
from timesead.data.transforms import DatasetSource, make_pipe_from_dict
from torch.utils.data import DataLoader

from timesead_stepmania import FastWindowTransform, StepManiaError
from timesead_stepmania.dataset.pipelines import build_pipeline
from timesead_stepmania.dataset.windows import window_loader


class Series(list):
    ndim, window_size, num_features = 2, None, 3

    def __init__(self, lengths):
        super().__init__(((torch.rand(length, 3),), (torch.randint(2, (length,)),)) for length in lengths)
        self.seq_len = lengths


def step(kind, **args):
    return {"class": kind, "args": args}


def pipelines(size, stride):
    window = step("WindowTransform", window_size=size, step_size=stride)
    return [
        {"window": window},
        {"window": window, "target": step("ReconstructionTargetTransform", replace_labels=True)},
        {"target": step("PredictionTargetTransform", window_size=size, prediction_horizon=2, step_size=stride)},
        {"target": step("OverlapPredictionTargetTransform", offset=1), "window": window},
        {"thin": step("SubsampleTransform", subsampling_factor=2), "window": window},
    ]


@given(st.lists(st.integers(2, 30), min_size=1, max_size=6), st.integers(1, 9), st.integers(1, 4), st.integers(0, 1))
def test_batches_equal_timeseads(lengths, size, stride, batch_dim):
    source = DatasetSource(Series(lengths))
    for pipeline in pipelines(size, stride):
        theirs = DataLoader(make_pipe_from_dict(pipeline, source), 7, collate_fn=collate_fn(batch_dim))
        ours = window_loader(build_pipeline(pipeline, source), batch_size=7, batch_dim=batch_dim)
        torch.testing.assert_close(list(ours), list(theirs), rtol=0, atol=0)


def test_single_and_reversed_windows():
    series = Series([5, 2, 7])
    windows = FastWindowTransform(DatasetSource(series), 3, step_size=2, reverse=True)
    assert len(windows) == 5
    assert torch.equal(windows[2][0][0], series[2][0][0][4:])
    with pytest.raises(IndexError):
        windows[5]


def test_random_transforms_below_the_window_draw_anew():
    pipeline = {"noise": step("MagAddNoiseTransform"), "window": step("WindowTransform", window_size=3)}
    loader = window_loader(build_pipeline(pipeline, DatasetSource(Series([9]))), batch_size=7)
    assert not torch.equal(*(next(iter(loader))[0][0] for _ in range(2)))


@pytest.mark.parametrize(
    ("broken", "message"),
    [(step("WindowTransfrom"), "Did you mean 'WindowTransform'"), (step("WindowTransform", window_size=0), "positive")],
)
def test_a_step_that_cannot_be_built_is_not_dropped(broken, message):
    with pytest.raises(StepManiaError, match=message):
        build_pipeline({"window": broken}, DatasetSource(Series([9])))

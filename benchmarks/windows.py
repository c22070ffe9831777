"""Shuffled batches of 128 windows of 50 frames, from 1,000 synthetic series of 300 to 600 frames."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import torch
from timesead.data.dataset import collate_fn
from timesead.data.transforms import DatasetSource, PipelineDataset, WindowTransform
from torch.utils.data import DataLoader

from timesead_stepmania.dataset.windows import FastWindowTransform, window_loader

from .timing import Row, best_of

BATCHES = 100


class InMemory(list):
    ndim, window_size, num_features = 2, None, 128

    def __init__(self, lengths: list[int]) -> None:
        super().__init__(((torch.rand(length, 128),), (torch.zeros(length, dtype=torch.int64),)) for length in lengths)
        self.seq_len = lengths


def _batch_seconds(batches: Iterator[object]) -> float:
    return best_of(3, lambda: sum(1 for _ in islice(batches, BATCHES)))


def compare(_: Path) -> Iterator[Row]:
    torch.manual_seed(0)
    source = DatasetSource(InMemory(torch.randint(300, 600, (1000,)).tolist()))
    ours = window_loader(FastWindowTransform(source, 50), batch_size=128, shuffle=True)
    theirs = DataLoader(PipelineDataset(WindowTransform(source, 50)), 128, shuffle=True, collate_fn=collate_fn(0))
    times = [_batch_seconds(iter(loader)) for loader in (ours, theirs)]
    yield Row(
        f"{BATCHES} shuffled window batches, 1,000 songs", times[0], "TimeSeAD's transform and loader", times[1], 30
    )

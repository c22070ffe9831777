"""TimeSeAD's windows, at a cost that does not grow with the number of series, and a batch at a time."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from timesead.data.dataset import collate_fn
from timesead.data.transforms import (
    DatasetSource,
    OverlapPredictionTargetTransform,
    PipelineDataset,
    PredictionTargetTransform,
    ReconstructionTargetTransform,
    Transform,
    WindowTransform,
)
from torch.utils.data import DataLoader

from .stepmania import Item

_MOST_SERIES_HELD = 20_000  # each is a memory mapping, and Linux allows about 65,000
_MOST_OF_A_CARD = 0.25  # of its free memory, for frames; a larger library is sent batch by batch


def series_lengths(series: Any) -> list[int]:
    lengths = series.seq_len
    return [lengths] * len(series) if isinstance(lengths, int) else list(lengths)


class FastWindowTransform(WindowTransform):
    """A drop-in `WindowTransform`. Given an array of indices it returns all those windows, as (time, batch, ...)."""

    def __init__(self, parent: Transform, window_size: int, step_size: int = 1, reverse: bool = False) -> None:
        if not all(isinstance(number, int) and number > 0 for number in (window_size, step_size)):
            raise ValueError(f"window_size {window_size!r} and step_size {step_size!r} must be positive integers")
        super().__init__(parent, window_size, step_size, reverse)
        self._lengths = np.array(series_lengths(parent), np.int64)
        counts = -(-np.maximum(self._lengths - window_size + 1, 0) // step_size)
        self._first_window = np.append(0, np.cumsum(counts))
        self._held: dict[int, tuple[int, list[np.ndarray]]] = {}
        self._joined: tuple[int, list[torch.Tensor]] | None = None
        self._first_frame = np.cumsum(self._lengths) - self._lengths
        self.has_fixed_series = _gives_fixed_series(parent)

    def __len__(self) -> int:
        return int(self._first_window[-1])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_held": {}, "_joined": None}

    def keep_on(self, device: torch.device) -> None:
        """Copies the frames to a CUDA card once, so that batches are cut there. Labels stay where they are."""
        if device.type != "cuda" or not len(self):
            return
        inputs, targets = self.parent.get_datapoint(0)
        frame_bytes = sum(part[:1].nbytes for part in (*inputs, *targets))
        if frame_bytes * self._lengths.sum() < _MOST_OF_A_CARD * torch.cuda.mem_get_info(device)[0]:
            series = (chain(*self.parent.get_datapoint(index)) for index in range(len(self._lengths)))
            moved = ([part.to(device) if part.ndim > 1 else part.clone() for part in one] for one in series)
            self._joined = len(inputs), [torch.cat(parts) for parts in zip(*moved, strict=True)]

    def _inverse_transform_index(self, item: Any, seq_len: object = None) -> tuple[Any, Any]:
        series = self._first_window.searchsorted(item, side="right") - 1
        start = (item - self._first_window[series]) * self.step_size
        if self.reverse:
            start = self._lengths[series] - start - self._window_size
        return series.tolist(), start.tolist()

    def get_datapoint(self, item: Any) -> Item:
        return self._get_datapoint_impl(item) if isinstance(item, np.ndarray) else super().get_datapoint(item)

    def _get_datapoint_impl(self, item: Any) -> Item:
        series, starts = self._inverse_transform_index(item)
        size, single = self._window_size, not isinstance(item, np.ndarray)
        if not self.has_fixed_series:
            inputs, targets = self.parent.get_datapoint(series)
            return tuple(x[starts : starts + size] for x in inputs), tuple(y[starts : starts + size] for y in targets)
        if self._joined and not single:
            input_count, joined_parts = self._joined
            rows = torch.from_numpy(self._first_frame[series] + starts + np.arange(size)[:, None])
            cut = [part[rows] for part in joined_parts]
            return tuple(cut[:input_count]), tuple(cut[input_count:])
        if single:
            series, starts = [series], [starts]
        held = [self._held.get(index) or self._hold(index) for index in series]
        input_count, arrays = held[0]
        parts = []
        for part, like in enumerate(arrays):
            # Always a copy, since some of TimeSeAD's transforms write to their input.
            joined = np.concatenate([one[part][at : at + size] for (_, one), at in zip(held, starts, strict=True)])
            windows = joined if single else joined.reshape(len(starts), size, *like.shape[1:]).swapaxes(0, 1)
            parts.append(torch.from_numpy(windows))
        return tuple(parts[:input_count]), tuple(parts[input_count:])

    def _hold(self, index: int) -> tuple[int, list[np.ndarray]]:
        if len(self._held) >= _MOST_SERIES_HELD:
            del self._held[next(iter(self._held))]
        inputs, targets = self.parent.get_datapoint(index)
        self._held[index] = len(inputs), [tensor.numpy() for tensor in (*inputs, *targets)]
        return self._held[index]


class FastPredictionTargetTransform(PredictionTargetTransform, FastWindowTransform):
    """TimeSeAD's transform over our windows. It slices time only, so it serves whole batches too."""

    def __len__(self) -> int:
        return FastWindowTransform.__len__(self)


def _gives_fixed_series(transform: Transform) -> bool:
    """Whether series may be fetched once and kept: false below anything that might draw random numbers."""
    while type(transform) is OverlapPredictionTargetTransform:
        transform = transform.parent
    return isinstance(transform, DatasetSource)


class _Batch(NamedTuple):
    time_first: Item


class BatchedDataset(PipelineDataset):
    """A pipeline that fetches whole batches where its last steps allow. `kept` narrows it to some of its items."""

    def __init__(
        self, sink_transform: Transform, kept: np.ndarray | None = None, device: torch.device | str = "cpu"
    ) -> None:
        super().__init__(sink_transform)
        self._kept = kept
        self.fetched = 0  # for showing progress
        below = sink_transform.parent if type(sink_transform) is ReconstructionTargetTransform else sink_transform
        self._batched = type(below) in (FastWindowTransform, FastPredictionTargetTransform) and below.has_fixed_series
        if self._batched:
            below.keep_on(torch.device(device))

    def __len__(self) -> int:
        return len(self.sink_transform if self._kept is None else self._kept)

    def __getitem__(self, item: int) -> Item:
        datapoint: Item = self.sink_transform.get_datapoint(item if self._kept is None else int(self._kept[item]))
        return datapoint

    def __getitems__(self, items: Sequence[int]) -> list[Item] | _Batch:
        self.fetched += len(items)
        if not self._batched:
            return [self[item] for item in items]
        indices = np.asarray(items) if self._kept is None else self._kept[items]
        return _Batch(self.sink_transform._get_datapoint_impl(indices))


class Collate:
    """Gives the batches of TimeSeAD's `collate_fn(batch_dim)` from a `BatchedDataset`."""

    def __init__(self, batch_dim: int) -> None:
        self._batch_dim = batch_dim

    def __call__(self, fetched: Any) -> Any:
        if not isinstance(fetched, _Batch):
            return collate_fn(self._batch_dim)(fetched)
        return [
            [(tensor if self._batch_dim else tensor.transpose(0, 1)).contiguous() for tensor in side]
            for side in fetched.time_first
        ]


def window_loader(windows: Transform | BatchedDataset, *, batch_dim: int = 0, **options: Any) -> DataLoader:
    """A torch `DataLoader` over a transform; `options` are the loader's, such as `batch_size` and `shuffle`."""
    dataset = windows if isinstance(windows, BatchedDataset) else BatchedDataset(windows)
    return DataLoader(dataset, collate_fn=Collate(batch_dim), **options)


def whole_series(loader: DataLoader) -> tuple[tuple[torch.Tensor, ...], torch.Tensor, int] | None:
    """If `loader` gives every window of one series: its frames and any to predict, its labels, and the window size."""
    windows = getattr(loader.dataset, "sink_transform", None)
    if type(windows) is not FastWindowTransform or windows.step_size != 1 or len(windows.parent) != 1:
        return None
    if len(loader.dataset) < len(windows):  # type: ignore[arg-type]
        return None
    (frames,), (labels, *targets) = windows.parent.get_datapoint(0)
    return (frames, *targets), labels, windows.seq_len


def flat_windows(frames: torch.Tensor, window: int) -> np.ndarray:
    """A row for each window. They overlap in the song's own memory, so none is copied, and they stay in the cache."""
    return sliding_window_view(frames.contiguous().numpy().ravel(), window * frames.shape[1])[:: frames.shape[1]]

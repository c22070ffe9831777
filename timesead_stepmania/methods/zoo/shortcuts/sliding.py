"""Neighbouring windows hold nearly the same frames. These do a frame's share of the work once for all of them."""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from timesead.models.common import AnomalyDetector

from ....dataset.windows import whole_series


class SlidingDetector(AnomalyDetector):
    """Scores a song from its frames where every window is wanted. Otherwise, TimeSeAD's detector cuts the windows."""

    def _windows_at_once(self, batch_size: int, window: int) -> int:
        return batch_size

    @abstractmethod
    def _score_frames(self, window: int, *frames: torch.Tensor) -> torch.Tensor:
        """A score for each window in `frames`. A forecaster also gets the frames to predict."""

    def get_labels_and_scores(self, dataset: Any, **kwargs: Any) -> Any:
        if (series := whole_series(dataset)) is None:
            return super().get_labels_and_scores(dataset)
        frames, labels, window = series
        count, device = self._windows_at_once(dataset.batch_size, window), self.dummy.device

        @torch.no_grad()
        def score(first: int) -> torch.Tensor:
            chunks = (part[first : first + count + window - 1].to(device) for part in frames)
            return self._score_frames(window, *chunks).cpu()

        each = _side_by_side if device.type == "cpu" else map
        return labels[window - 1 :], torch.cat([*each(score, range(0, len(labels) - window + 1, count))])


def _side_by_side(function: Callable[[int], torch.Tensor], items: Sequence[int]) -> list[torch.Tensor]:
    """Each thread takes items of its own. torch would divide each small operation, and gain little."""
    threads = torch.get_num_threads()
    if (workers := min(threads, len(items))) == 1:
        return [*map(function, items)]
    torch.set_num_threads(threads // workers)
    try:
        with ThreadPoolExecutor(workers) as pool:
            return [*pool.map(function, items)]
    finally:
        torch.set_num_threads(threads)


def lstm_outputs(
    weights: Sequence[torch.Tensor], inputs: torch.Tensor, starts: Iterable[int], count: int
) -> Iterator[torch.Tensor]:
    """One direction of an LSTM layer, on `count` sequences. Gives the (units, sequences) output of each step.

    A step reads `count` rows of `inputs`, from its start on. So a row that many steps read is multiplied only once.
    """
    input_weights, state_weights, *biases = weights
    units = state_weights.shape[1]
    # tanh(x) is 2 sigmoid(2x) - 1, and torch's sigmoid is three times as quick. So the cell is kept doubled.
    doubling = inputs.new_tensor([1, 1, 2, 1]).repeat_interleave(units)[:, None]
    from_inputs = torch.addmm((biases[0] + biases[1])[:, None] * doubling, input_weights * doubling, inputs.T)
    state_weights, (output, cell) = state_weights * doubling, inputs.new_zeros(2, units, count)
    for start in starts:
        gates = torch.addmm(from_inputs[:, start : start + count], state_weights, output).sigmoid_()
        let_in, keep, new, let_out = gates.chunk(4)
        cell.mul_(keep).addcmul_(let_in, new.sub_(0.5), value=4)
        output = cell.sigmoid().mul_(2).sub_(1).mul_(let_out)
        yield output


def last_lstm_output(
    weights: Sequence[torch.Tensor], inputs: torch.Tensor, starts: Iterable[int], count: int
) -> torch.Tensor:
    """Of shape (sequences, units)."""
    return deque(lstm_outputs(weights, inputs, starts, count), maxlen=1)[0].T


def mahalanobis(detector: Any, errors: torch.Tensor) -> torch.Tensor:
    """The squared distance of each row from the errors that `detector` was fitted on."""
    centred: torch.Tensor = errors - detector.mean
    return ((centred @ detector.precision) * centred).sum(dim=-1)

from itertools import accumulate
from typing import Any

import torch
from timesead.models.common import PredictionAnomalyDetector
from timesead.models.prediction import TCNS2SPredictionAnomalyDetector
from torch.nn.functional import linear, pad

from .sliding import SlidingDetector, mahalanobis


class _WindowByWindow(TCNS2SPredictionAnomalyDetector):
    get_labels_and_scores = PredictionAnomalyDetector.get_labels_and_scores


class LastStepTCNDetector(SlidingDetector, _WindowByWindow):
    """TimeSeAD predicts every step of a window, keeps the last, and collects the errors one by one in Python."""

    def __init__(self, model: Any, offset: int) -> None:
        super().__init__(_LastPredicted(model), offset)

    @torch.no_grad()
    def compute_online_anomaly_score(self, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        windows, targets = inputs
        return mahalanobis(self, targets[:, -1] - self.model((windows,))[:, -1])

    def _score_frames(self, window: int, *frames: torch.Tensor) -> torch.Tensor:
        song, targets = frames
        return mahalanobis(self, (targets - _predictions(self.model.network, song, window))[window - 1 :])

    def format_online_targets(self, targets: tuple[torch.Tensor, ...]) -> torch.Tensor:
        return targets[0][:, -1]


def _predictions(network: Any, song: torch.Tensor, window: int) -> torch.Tensor:
    """For each frame, from the window that ends on it."""
    convolutions = [layer[-1] for layer in network.conv_layers]
    reaches = [*accumulate((one.dilation[0] * (one.kernel_size[0] - 1) for one in convolutions), initial=0)]
    known = {(0, 0): song}

    def outputs(depth: int, step: int) -> torch.Tensor:
        """For each frame, as that step of a window. Past a layer's reach, the window's start makes no difference."""
        if (depth, step := min(step, reaches[depth])) not in known:
            layer = convolutions[depth - 1]
            total, taps = layer.bias.repeat(len(song), 1), layer.weight.flip(2).unbind(2)
            for back, weight in zip(range(0, step + 1, layer.dilation[0]), taps, strict=False):
                total[back:].addmm_(outputs(depth - 1, step - back)[: len(song) - back], weight.T)
            known[depth, step] = network.activation(total)
        return known[depth, step]

    last = [outputs(depth, window - 1) for depth in range(len(reaches))[-network.last_n_layers_to_cat :]]
    known.clear()  # the function above refers to itself, so these would wait for the garbage collector
    return linear(torch.cat(last, dim=1), network.final_conv.weight[..., 0], network.final_conv.bias)


class _LastPredicted(torch.nn.Module):
    """Evaluates each dilated layer only at the steps that the last prediction depends on."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        (hidden,) = inputs
        convolutions = [layer[-1] for layer in self.network.conv_layers]
        steps = torch.tensor([hidden.shape[1] - 1])
        taps = []
        for convolution in reversed(convolutions):
            read = steps[:, None] + convolution.dilation[0] * torch.arange(1 - convolution.kernel_size[0], 1)
            steps = read[read >= 0].unique()
            # Place 0 is the causal zero padding.
            taps.append(torch.searchsorted(steps, read, right=True))
        hidden, last = hidden[:, steps], []
        for convolution, places in zip(convolutions, reversed(taps), strict=True):
            patches = pad(hidden, (0, 0, 1, 0)).index_select(1, places.flatten().to(hidden.device))
            weight = convolution.weight.transpose(1, 2).flatten(1)
            hidden = self.network.activation(
                linear(patches.view(len(hidden), len(places), -1), weight, convolution.bias)
            )
            last.append(hidden[:, -1])
        joined = torch.cat(last[-self.network.last_n_layers_to_cat :], dim=1)
        prediction: torch.Tensor = self.network.final_conv(joined[:, :, None]).transpose(1, 2)
        return prediction

from collections import deque
from typing import Any

import torch

from ..repairs.reconstruction import LSTMAEDetector
from .sliding import SlidingDetector, lstm_outputs, mahalanobis


class SlidingLSTMAEDetector(SlidingDetector, LSTMAEDetector):
    """TimeSeAD multiplies each frame by the encoder's input weights once for every window that holds it."""

    def get_labels_and_scores(self, dataset: Any, **kwargs: Any) -> Any:
        if len(self.model.autoencoder.encoder.recurrent_layers) > 1:  # the upper layers' inputs differ by window
            return LSTMAEDetector.get_labels_and_scores(self, dataset)
        return super().get_labels_and_scores(dataset)

    def _score_frames(self, window: int, *frames: torch.Tensor) -> torch.Tensor:
        (song,), network = frames, self.model.autoencoder
        ((_, code),) = deque(lstm_outputs(network.encoder.recurrent_layers[0].all_weights[0], song, window), maxlen=1)
        return mahalanobis(self, (song[window - 1 :] - network.decoder([code.T], 1)[-1]).abs())

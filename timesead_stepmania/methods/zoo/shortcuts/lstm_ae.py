from typing import Any

import torch

from ..repairs.reconstruction import LSTMAEDetector
from .sliding import SlidingDetector, last_lstm_output, mahalanobis


class SlidingLSTMAEDetector(SlidingDetector, LSTMAEDetector):
    """TimeSeAD multiplies each frame by the encoder's input weights once for every window that holds it."""

    def get_labels_and_scores(self, dataset: Any, **kwargs: Any) -> Any:
        if len(self.model.autoencoder.encoder.recurrent_layers) > 1:  # the upper layers' inputs differ by window
            return LSTMAEDetector.get_labels_and_scores(self, dataset)
        return super().get_labels_and_scores(dataset)

    def _score_frames(self, window: int, *frames: torch.Tensor) -> torch.Tensor:
        (song,), network = frames, self.model.autoencoder
        weights = network.encoder.recurrent_layers[0].all_weights[0]
        code = last_lstm_output(weights, song, range(window), len(song) - window + 1)
        return mahalanobis(self, (song[window - 1 :] - network.decoder([code], 1)[-1]).abs())

import torch
from torch.nn.functional import conv1d

from ...scoring import batch_factor
from ..repairs.generative import TadGANDetector
from .sliding import SlidingDetector, lstm_outputs

_GENERATED_AT_ONCE = 128


class LastStepTadGANDetector(SlidingDetector, TadGANDetector):
    """TimeSeAD reconstructs whole windows for their last frame, and reads each frame once for every window."""

    def _score_frames(self, window: int, *frames: torch.Tensor) -> torch.Tensor:
        (song,) = frames
        batches = self._codes(song, window).split(_GENERATED_AT_ONCE * batch_factor(self))
        rebuilt = torch.cat([self._last_frames(batch) for batch in batches])
        error = (song[window - 1 :] - rebuilt).square().sum(dim=-1)
        error_z = ((error - self.rec_mean) / self.rec_std).abs()
        critic_z = ((self._critic(song) - self.disc_mean) / self.disc_std).abs()
        scores: torch.Tensor = self.alpha * error_z + (1 - self.alpha) * critic_z
        return scores

    def _codes(self, frames: torch.Tensor, window: int) -> torch.Tensor:
        """The encoder's last layer is a sum over the steps and the two directions."""
        encoder = self.model.encoder
        dense = encoder.linear.weight.unflatten(1, (window, 2, -1))
        codes: torch.Tensor = encoder.linear.bias[:, None].repeat(1, len(frames) - window + 1)
        for direction, weights in enumerate(encoder.lstm.all_weights):
            for step, output in lstm_outputs(weights, frames, window, backwards=direction == 1):
                codes.addmm_(dense[:, step, direction], output)
        return codes.T

    def _critic(self, frames: torch.Tensor) -> torch.Tensor:
        """The critic has no padding, so its last, dense layer is one more convolution along the song."""
        critic, hidden = self.model.discriminatorx, frames.T[None]
        for convolution in (critic.conv1, critic.conv2, critic.conv3, critic.conv4):
            hidden = critic.leakyrelu(convolution(hidden))
        dense = critic.classification
        return conv1d(hidden, dense.weight.view(1, hidden.shape[1], -1), dense.bias).flatten()

    def _last_frames(self, codes: torch.Tensor) -> torch.Tensor:
        """At the last step, the backward half of the top LSTM has seen that step alone."""
        generator = self.model.generator
        hidden, _ = generator.lstm1(generator.linear1(codes).unsqueeze(-1))
        steps = generator.upsample(torch.arange(hidden.shape[1], device=codes.device).float()[None, None])
        hidden = hidden.transpose(0, 1).index_select(0, steps.flatten().long())
        start = [hidden.new_zeros(1, len(codes), generator.lstm2.hidden_size)] * 2
        halves = [
            torch.lstm(inputs, start, weights, True, 1, 0.0, False, False, False)[0][-1]
            for inputs, weights in zip((hidden, hidden[-1:]), generator.lstm2.all_weights, strict=True)
        ]
        frames: torch.Tensor = generator.final_activation(generator.linear2(torch.cat(halves, dim=-1)))
        return frames

from typing import Any

import torch
from timesead.models.generative import TADGAN
from torch.nn.functional import conv1d

from ..repairs.generative import TadGANDetector
from .sliding import SlidingDetector, last_lstm_output, lstm_outputs


class QuickCriticTadGAN(TADGAN):
    """The critic's activation and dropout give the same values and chances as torch's, in less time."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.discriminatorx.leakyrelu.__class__ = _LeakyProduct
        self.discriminatorx.dropout.__class__ = _UniformDropout


class _LeakyProduct(torch.nn.LeakyReLU):
    """With torch's, the gradient penalty sends a second derivative of zero back through every convolution."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return values * values.detach().sign().clamp_(min=self.negative_slope)


class _UniformDropout(torch.nn.Dropout):
    """On a CPU, torch draws a uniform number twice as fast as a Bernoulli one."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training or self.p in (0, 1):
            return super().forward(values)
        return values * torch.rand_like(values).ge_(self.p).div_(1 - self.p)


class LastStepTadGANDetector(SlidingDetector, TadGANDetector):
    """TimeSeAD reconstructs whole windows for their last frame, and reads each frame once for every window."""

    def _score_frames(self, window: int, *frames: torch.Tensor) -> torch.Tensor:
        (song,) = frames
        error = (song[window - 1 :] - self._last_frames(self._codes(song, window))).square().sum(dim=-1)
        error_z = ((error - self.rec_mean) / self.rec_std).abs()
        critic_z = ((self._critic(song) - self.disc_mean) / self.disc_std).abs()
        scores: torch.Tensor = self.alpha * error_z + (1 - self.alpha) * critic_z
        return scores

    def _codes(self, frames: torch.Tensor, window: int) -> torch.Tensor:
        """The encoder's last layer is a sum over the steps and the two directions."""
        encoder = self.model.encoder
        dense = encoder.linear.weight.unflatten(1, (window, 2, -1))
        count = len(frames) - window + 1
        codes: torch.Tensor = encoder.linear.bias[:, None].repeat(1, count)
        for direction, steps in enumerate((range(window), range(window)[::-1])):
            outputs = lstm_outputs(encoder.lstm.all_weights[direction], frames, steps, count)
            for step, output in zip(steps, outputs, strict=True):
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
        generator, count = self.model.generator, len(codes)
        inputs = generator.linear1(codes).T.reshape(-1, 1)
        starts, (ahead, back) = range(0, len(inputs), count), generator.lstm1.all_weights
        forwards = torch.cat([*lstm_outputs(ahead, inputs, starts, count)], dim=1)
        backwards = torch.cat([*lstm_outputs(back, inputs, starts[::-1], count)][::-1], dim=1)
        hidden = torch.cat([forwards, backwards]).T
        steps = generator.upsample(torch.arange(len(starts)).float()[None, None])
        stretched = (steps.flatten().long() * count).tolist()
        ahead, back = generator.lstm2.all_weights
        halves = last_lstm_output(ahead, hidden, stretched, count), last_lstm_output(back, hidden[-count:], [0], count)
        frames: torch.Tensor = generator.final_activation(generator.linear2(torch.cat(halves, dim=-1)))
        return frames

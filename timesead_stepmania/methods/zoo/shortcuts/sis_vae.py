import math
import zlib

import torch
from timesead.models.generative import SISVAEAnomalyDetector
from torch.nn.functional import gaussian_nll_loss, linear

from ...scoring import batch_factor
from .sliding import SlidingDetector

OWN_STEPS = 6
SAMPLES_PER_TRUNK = 16
_PATHS_PER_STEP = 1024


class BranchingSISVAEDetector(SlidingDetector, SISVAEAnomalyDetector):
    """TimeSeAD runs the whole model on every step of every sample, and keeps the last step's output alone.

    Here only the last step is decoded, and samples share their path up to the last few steps, whose noise is
    what moves the score. Each sample is still an exact draw from the model, so the expected score is the same.
    """

    @torch.no_grad()
    def compute_online_anomaly_score(self, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        window, count, _ = inputs[0].shape
        batches = inputs[0].split(self._windows_at_once(count, window), dim=1)
        return torch.cat([self._scores(*self._frame_terms(batch)) for batch in batches])

    def _windows_at_once(self, batch_size: int, window: int) -> int:
        return min(batch_size, max(_PATHS_PER_STEP // int(self.num_mc_samples), 16) * batch_factor(self))

    def _score_frames(self, window: int, *frames: torch.Tensor) -> torch.Tensor:
        (song,), random = frames, None
        if self.dummy.device.type == "cpu":  # threads would draw from torch's own generator in any order
            random = torch.Generator().manual_seed(zlib.crc32(song.numpy().tobytes(), torch.initial_seed() % 2**32))
        windows, embedded, gates = (term.unfold(0, window, 1).permute(2, 0, 1) for term in self._frame_terms(song))
        return self._scores(windows, embedded, gates, random)

    def _frame_terms(self, frames: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """What depends on one frame alone, and so is shared by the windows that overlap there."""
        embedded, cell = self.model.x_embed(frames), self.model.rnn_cell
        return frames, embedded, linear(embedded, cell.weight_ih[:, : embedded.shape[-1]], cell.bias_ih)

    def _scores(
        self,
        windows: torch.Tensor,
        embedded: torch.Tensor,
        gate_inputs: torch.Tensor,
        random: torch.Generator | None = None,
    ) -> torch.Tensor:
        model, samples, cell = self.model, self.num_mc_samples, self.model.rnn_cell
        steps, count, width = embedded.shape
        trunks, z_weights = math.ceil(samples / SAMPLES_PER_TRUNK), cell.weight_ih[:, width:].contiguous()
        state = windows.new_zeros(trunks, count, model.rnn_hidden_dim)
        for step in range(steps):
            if step == max(steps - OWN_STEPS, 0):
                state = state[torch.arange(samples) % trunks]
            z_mean, z_std = model.encoder(torch.cat([embedded[step].expand(len(state), -1, -1), state], dim=-1))
            z = model.z_embed(torch.addcmul(z_mean, z_std, torch.empty_like(z_mean).normal_(generator=random)))
            if step < steps - 1:
                state = _gru_step(cell, gate_inputs[step] + linear(z, z_weights), state)
        x_mean, x_std = model.decoder(torch.cat([z, state], dim=-1))
        losses = gaussian_nll_loss(x_mean, windows[-1].expand_as(x_mean), model.softplus(x_std) ** 2, reduction="none")
        return losses.sum(dim=-1).mean(dim=0)


def _gru_step(cell: torch.nn.GRUCell, from_input: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
    """`cell`, given its input already multiplied by its weights."""
    from_state, gates = linear(state, cell.weight_hh, cell.bias_hh), 2 * cell.hidden_size
    reset, update = from_state[..., :gates].add_(from_input[..., :gates]).sigmoid_().chunk(2, dim=-1)
    new = torch.addcmul(from_input[..., gates:], reset, from_state[..., gates:])
    return new.mul_(2).sigmoid_().mul_(2).sub_(1).lerp_(state, update)  # tanh, but quicker

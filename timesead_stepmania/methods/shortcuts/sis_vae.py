import math

import torch
from timesead.models.generative import SISVAEAnomalyDetector
from torch.nn.functional import gaussian_nll_loss

OWN_STEPS = 6
SAMPLES_PER_TRUNK = 16
_PATHS_PER_STEP = 1024


class BranchingSISVAEDetector(SISVAEAnomalyDetector):
    """TimeSeAD runs the whole model on every step of every sample, and keeps the last step's output alone.

    Here only the last step is decoded, and samples share their path up to the last few steps, whose noise is
    what moves the score. Each sample is still an exact draw from the model, so the expected score is the same.
    """

    def compute_online_anomaly_score(self, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        batches = inputs[0].split(max(_PATHS_PER_STEP // self.num_mc_samples, 16), dim=1)
        with torch.no_grad():
            return torch.cat([self._scores(windows) for windows in batches])

    def _scores(self, windows: torch.Tensor) -> torch.Tensor:
        model, samples = self.model, self.num_mc_samples
        steps, count, _ = windows.shape
        trunks = math.ceil(samples / SAMPLES_PER_TRUNK)
        state = windows.new_zeros(trunks, count, model.rnn_hidden_dim)
        for step, frames in enumerate(windows):
            if step == max(steps - OWN_STEPS, 0):
                state = state[torch.arange(samples) % trunks]
            x = model.x_embed(frames).expand(len(state), -1, -1)
            z_mean, z_std = model.encoder(torch.cat([x, state], dim=-1))
            z = model.z_embed(torch.addcmul(z_mean, z_std, torch.randn_like(z_mean)))
            if step < steps - 1:
                state = model.rnn_cell(torch.cat([x, z], dim=-1).flatten(0, 1), state.flatten(0, 1)).view_as(state)
        x_mean, x_std = model.decoder(torch.cat([z, state], dim=-1))
        losses = gaussian_nll_loss(x_mean, windows[-1].expand_as(x_mean), model.softplus(x_std) ** 2, reduction="none")
        return losses.sum(dim=-1).mean(dim=0)

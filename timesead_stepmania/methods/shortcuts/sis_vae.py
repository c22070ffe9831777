from typing import Any

import torch
from timesead.models.generative import SISVAEAnomalyDetector
from torch.nn.functional import gaussian_nll_loss

from ...dataset.windows import whole_series

STATE_TOLERANCE = 1e-3
_CHAINS_PER_STEP = 512


class ChainedSISVAEDetector(SISVAEAnomalyDetector):
    """TimeSeAD runs the whole model on every window for every sample, and keeps the last step alone.

    The recurrent state usually forgets where it began well within one window. One chain can then go on to
    score a window's worth of further frames, each with the distribution that its own window would give. That
    is checked on every song: neighbouring chains share their noise and one frame, and if their states differ
    there, every window gets a chain of its own.
    """

    def get_labels_and_scores(self, dataset: Any, **kwargs: Any) -> Any:
        series = whole_series(dataset)
        if series is None:
            return super().get_labels_and_scores(dataset)
        frames, labels, window = series
        with torch.no_grad():
            frames = frames.to(self.dummy.device)
            scores, mismatch = self._scores(frames, window, further=min(window, (len(frames) - window) // 2))
            if mismatch > STATE_TOLERANCE:
                scores, _ = self._scores(frames, window, further=0)
        return labels[window - 1 :], scores.cpu()

    def _scores(self, frames: torch.Tensor, window: int, further: int) -> tuple[torch.Tensor, float]:
        """Scores from frame `window - 1` on, and how far neighbouring chains' states are apart where they meet."""
        starts = torch.arange(0, len(frames) - window + 1, max(further, 1), device=frames.device)
        scores, mismatch = [], 0.0
        for group in starts.split(max(_CHAINS_PER_STEP // self.num_mc_samples, 8)):
            stretch = frames[int(group[0]) : int(group[-1]) + window + further]
            nll, states = self._run_chains(stretch, group - group[0], window, further)
            scores.append(nll[:, : max(further, 1)].flatten())
            if further and len(group) > 1:
                mismatch = max(mismatch, float((states[-1][:-1] - states[0][1:]).abs().max()))
        return torch.cat(scores)[: len(frames) - window + 1], mismatch

    def _run_chains(
        self, frames: torch.Tensor, starts: torch.Tensor, window: int, further: int
    ) -> tuple[torch.Tensor, list[torch.Tensor]]:
        model, samples = self.model, self.num_mc_samples
        embedded = model.x_embed(frames)
        noise = torch.randn(len(frames), samples, model.latent_dim, device=frames.device)
        state = frames.new_zeros(len(starts) * samples, model.rnn_hidden_dim)
        nll, states = [], []
        for step in range(window + further):
            at = (starts + step).clamp(max=len(frames) - 1)
            x = embedded[at].repeat_interleave(samples, dim=0)
            z_mean, z_std = model.encoder(torch.cat([x, state], dim=-1))
            z = model.z_embed(torch.addcmul(z_mean, z_std, noise[at].flatten(0, 1)))
            if step >= window - 1:
                x_mean, x_std = model.decoder(torch.cat([z, state], dim=-1))
                target = frames[at].repeat_interleave(samples, dim=0)
                losses = gaussian_nll_loss(x_mean, target, model.softplus(x_std) ** 2, reduction="none")
                nll.append(losses.sum(dim=-1).view(-1, samples).mean(dim=1))
            if step in (window - 1, window - 1 + further):
                states.append(state.view(len(starts), -1))
            state = model.rnn_cell(torch.cat([x, z], dim=-1), state)
        return torch.stack(nll, dim=1), states

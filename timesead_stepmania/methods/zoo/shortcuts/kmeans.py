import torch
from timesead.models.baselines.kmeans import KMeansAD
from torch.nn.functional import pad

from .sliding import SlidingDetector

_FRAME_DISTANCES_AT_ONCE = 2**21


class SlidingKMeansDetector(SlidingDetector, KMeansAD):
    """TimeSeAD copies each frame into every window that holds it. A window's distance is a sum over its frames."""

    def _windows_at_once(self, batch_size: int, window: int) -> int:
        return min(batch_size, max(_FRAME_DISTANCES_AT_ONCE // (int(self.k) * window), 4 * window))

    def _score_frames(self, window: int, *frames: torch.Tensor) -> torch.Tensor:
        song = frames[0].double()  # since the squares nearly cancel
        centres = torch.from_numpy(self.model.cluster_centers_).double().view(self.k, window, -1).transpose(0, 1)
        products = (song @ centres.flatten(0, 1).T).view(len(song), window, self.k)
        matched = products.unfold(0, window, 1).diagonal(dim1=1, dim2=3).sum(dim=-1)
        energy = pad(song.square().sum(dim=1).cumsum(0), (1, 0))
        nearest = (centres.square().sum(dim=(0, 2)) - 2 * matched).amin(dim=1)
        return (nearest + energy[window:] - energy[:-window]).clamp(min=0).sqrt().float()

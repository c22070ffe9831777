import torch
from timesead.models.baselines.iforest import IForestAD

from ....dataset.windows import flat_windows
from .sliding import SlidingDetector


class SlidingIForestDetector(SlidingDetector, IForestAD):
    """TimeSeAD copies each frame into every window that holds it, though a tree reads only a few values of each."""

    def _score_frames(self, window: int, *frames: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self.model.decision_function(flat_windows(frames[0], window)))

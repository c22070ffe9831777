from typing import Any

import torch
from timesead.models.layers.inception import InceptionBlockV1
from timesead.models.reconstruction import TimesNet
from torch.nn.functional import conv2d, pad


class MergedKernelTimesNet(TimesNet):
    """TimeSeAD takes the mean of eight convolutions. That is one convolution, with the mean of their kernels."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for module in self.modules():
            if isinstance(module, InceptionBlockV1):
                module.__class__ = _MergedInception


class _MergedInception(InceptionBlockV1):
    def forward(self, images: torch.Tensor) -> torch.Tensor:
        # The images are narrow, and a tap that reaches further than their size sees only padding.
        down, across = (min(size, len(self.kernels)) - 1 for size in images.shape[-2:])
        # `pad` also crops.
        weight = sum(pad(one.weight, [across - r] * 2 + [down - r] * 2) for r, one in enumerate(self.kernels))
        bias = sum(one.bias for one in self.kernels)
        return conv2d(images, weight / len(self.kernels), bias / len(self.kernels), padding=(down, across))  # type: ignore[arg-type]

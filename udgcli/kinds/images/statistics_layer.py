"""`ImageStatistics` in torch."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class StatisticsLayer(nn.Module):
    centre: Tensor
    scale: Tensor

    def __init__(self, measure: Callable[[Tensor], Tensor], centre: list[float], scale: list[float]) -> None:
        super().__init__()
        self.measure = measure
        self.register_buffer("centre", torch.tensor(centre), persistent=False)
        self.register_buffer("scale", torch.tensor(scale), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (self.measure(images.float()) - self.centre) / self.scale

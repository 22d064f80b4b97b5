"""BrAD's image-to-edge network."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from udgcli.networks.small import Standardise

# HED's five VGG stages: convolutions, and width as a multiple of the first.
STAGES = ((2, 1), (2, 2), (3, 4), (3, 8), (3, 8))
SMALLEST_SIDE = 8
# About one pixel in eight is an edge. Starting there keeps the first steps from silencing the ReLUs.
PRIOR_LOGIT = -2.0


class EdgeMapper(nn.Module):
    """HED (Xie and Tu, 2015) at a chosen width, with as many stages as the image's size leaves room for."""

    def __init__(self, channels: int, size: int, width: int) -> None:
        super().__init__()
        self.stages, self.sides = nn.ModuleList(), nn.ModuleList()
        for depth, (convolutions, multiple) in enumerate(STAGES):
            if depth and size >> depth < SMALLEST_SIDE:
                break
            layers: list[nn.Module] = []
            for _ in range(convolutions):
                convolution = nn.Conv2d(channels, width * multiple, 3, padding=1)
                nn.init.kaiming_normal_(convolution.weight)
                layers += [convolution, nn.ReLU(inplace=True)]
                channels = width * multiple
            self.stages.append(nn.Sequential(*layers))
            self.sides.append(nn.Conv2d(channels, 1, 1))
        self.standardise = Standardise()
        self.merge = nn.Parameter(torch.ones(len(self.stages)))

    def forward(self, images: Tensor) -> Tensor:
        maps, edges = self.standardise(images), images.new_zeros(())
        for depth, (stage, side) in enumerate(zip(self.stages, self.sides, strict=True)):
            maps = stage(max_pool2d(maps, 2) if depth else maps)
            output = side(maps).float().to(memory_format=torch.contiguous_format) * self.merge[depth]
            edges = edges + (interpolate(output, images.shape[2:], mode="bilinear") if depth else output)
        return (edges + PRIOR_LOGIT).sigmoid()

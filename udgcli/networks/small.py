"""The small CNNs, the table MLP, and the identity that the `raw` control uses."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from udgcli.networks.backbone import Backbone
from udgcli.networks.orientations import Orientations

WIDTH = 256
LARGEST_GRID = 4
SMALLEST_VARIANCE = 1e-3


class Staged(Backbone):
    def __init__(self, first: list[nn.Module], second: list[nn.Module], last: list[nn.Module], width: int) -> None:
        super().__init__()
        self.first, self.second, self.last = nn.Sequential(*first), nn.Sequential(*second), nn.Sequential(*last)
        self.width = self.num_features = width

    def early(self, samples: Tensor) -> Tensor:
        return self.first(samples)

    def late(self, middle: Tensor) -> Tensor:
        return self.last(self.second(middle))

    def feature_map(self, samples: Tensor) -> Tensor:
        return self.second(self.first(samples))

    def pool(self, feature_map: Tensor) -> Tensor:
        return self.last(feature_map)

    def early_modules(self) -> list[nn.Module]:
        return list(self.first)

    def scale_images_by(self, scaling: nn.Module) -> None:
        # In the same place, so that the weights keep their names.
        own = self.first[0]
        self.first[0] = scaling if isinstance(own, Standardise | Centre) else nn.Sequential(scaling, own)


def _channels_last(images: Tensor) -> Tensor:
    # `to`, unlike `contiguous`, also restrides one-channel images, which decides the layout of every later map.
    return images.to(memory_format=torch.channels_last)


class Standardise(nn.Module):
    """Each image to mean 0 and deviation 1, over all its channels so that colour survives."""

    def forward(self, images: Tensor) -> Tensor:
        centred = images - images.mean((1, 2, 3), keepdim=True)
        scale = (centred.square().mean((1, 2, 3), keepdim=True) + SMALLEST_VARIANCE).rsqrt()
        return _channels_last(centred * scale)


class Centre(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return _channels_last(images - 0.5)


class Unscaled(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return _channels_last(images)


class FlattenPixels(nn.Module):
    """Flatten in channels-last order, which needs no copy."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(1)


def _strided(channels: int, size: int, widths: tuple[int, ...]) -> Staged:
    blocks: list[list[nn.Module]] = []
    for position, (before, after) in enumerate(pairwise((channels, *widths))):
        kernel = 3 if position else 5
        convolution = nn.Conv2d(before, after, kernel, 2, kernel // 2, bias=False)
        blocks.append([convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)])
        size = math.ceil(size / 2)
    window = math.ceil(size / LARGEST_GRID)
    shrink = nn.AvgPool2d(window, ceil_mode=True) if window > 1 else nn.Identity()
    last: list[nn.Module] = [shrink, FlattenPixels(), nn.Linear(widths[-1] * math.ceil(size / window) ** 2, WIDTH)]
    return Staged(
        [Standardise(), *blocks[0], *blocks[1]], [layer for block in blocks[2:] for layer in block], last, WIDTH
    )


def strided_cnn(channels: int, size: int) -> Staged:
    return _strided(channels, size, (32, 64, 128))


def narrow_cnn(channels: int, size: int) -> Staged:
    return _strided(channels, size, (16, 32, 64))


def strided_cnn4(channels: int, size: int) -> Staged:
    return _strided(channels, size, (32, 64, 128, 256))


def edge_cnn(channels: int, size: int) -> Staged:
    """Its output is the pooled map itself: a Linear to 256 after it lost detail that the probe could use."""
    edges = Orientations(channels, size)
    first, second = (
        [nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
        for before, after, stride in ((edges.planes, 32, 1), (32, 96, 2))
    )
    last = [nn.AvgPool2d(2, ceil_mode=True), FlattenPixels()]
    return Staged([edges, *first], second, last, 96 * math.ceil(edges.grid / 4) ** 2)


def paper_cnn(channels: int, size: int) -> Staged:
    """The SCL paper's network. Pooling comes before BatchNorm and ReLU, which leaves them a quarter of the work."""
    first, second, third = (
        [nn.Conv2d(before, after, 3, 1, 1, bias=False), nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU(inplace=True)]
        for before, after in pairwise((channels, 32, 64, 128))
    )
    last = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, WIDTH)]
    return Staged([Centre(), *first, *second], third, last, WIDTH)


def mlp(features: int) -> Staged:
    """The SCL paper's network for tables."""
    return Staged([nn.Linear(features, 128), nn.ReLU()], [], [nn.Linear(128, WIDTH)], WIDTH)


def adapter(features: int) -> Staged:
    """What is trained on a frozen backbone's features."""
    return Staged([nn.Linear(features, 128, bias=False)], [], [], 128)


def identity(features: int) -> Staged:
    return Staged([], [], [nn.Flatten()], features)


SMALL_CNNS: dict[str, Callable[[int, int], Staged]] = {
    "strided_cnn": strided_cnn,
    "narrow_cnn": narrow_cnn,
    "strided_cnn4": strided_cnn4,
    "edge_cnn": edge_cnn,
    "paper_cnn": paper_cnn,
}

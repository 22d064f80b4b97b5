"""Statistics of an image's brightness and colour, which networks are trained to ignore."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from udgcli.datasets.store import Store
from udgcli.kinds.features import Features
from udgcli.settings import Settings

if TYPE_CHECKING:
    from torch import nn

LARGEST_SIDE = 64
SHADES, HUES = 8, 6
IMAGES_FITTED, IMAGES_IN_A_CHUNK = 2000, 256
# Of the full range. A statistic that hardly varies in training is not blown up at a new site.
SMALLEST_SCALE = 0.01
# For each hue, the weights of red, green and blue that measure it. They sum to zero, so grey has none.
HUE_WEIGHTS = [[math.cos(2 * math.pi * (hue / HUES - band / 3)) for band in range(3)] for hue in range(HUES)]


class ImageStatistics(Features):
    shape: list[int]
    centre: list[float]
    scale: list[float]

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, settings: Settings) -> Self:
        rows = rows[:: math.ceil(len(rows) / IMAGES_FITTED)]
        values = _in_chunks(store.samples, rows)
        scale = values.std(0).clip(SMALLEST_SCALE)
        return cls(shape=store.meta.shape, centre=values.mean(0).tolist(), scale=scale.tolist())

    def __call__(self, samples: Any) -> np.ndarray:
        return ((_in_chunks(samples, np.arange(len(samples))) - self.centre) / self.scale).astype(np.float32)

    def module(self) -> "nn.Module":
        import torch

        from udgcli.kinds.images.statistics_layer import StatisticsLayer

        return StatisticsLayer(lambda images: statistics(thinned(images) / 255, torch.cat), self.centre, self.scale)

    def example(self, count: int) -> np.ndarray:
        random = np.random.default_rng(count)
        tints = random.random((count, self.shape[0], 1, 1))
        return (random.integers(0, 256, (count, *self.shape)) * tints).astype(np.uint8)


def thinned(images: Any) -> Any:
    """Every few pixels of (n, channels, side, side), which is enough for statistics."""
    step = math.ceil(images.shape[-1] / LARGEST_SIDE)
    return images[:, :, ::step, ::step]


def statistics(images: Any, join: Callable[..., Any]) -> Any:
    """From (n, channels, side, side) in [0, 1] to (n, width). `join` is NumPy's or torch's `concatenate`."""
    grey = images.mean(1)[:, None]
    planes = [grey, *(images[:, band : band + 1] for band in range(images.shape[1]) if images.shape[1] > 1)]
    planes = join(planes + hue_planes(images), 1)
    means = planes.mean((2, 3))
    spreads = abs(planes - means[:, :, None, None]).mean((2, 3))
    # A histogram with soft edges, in which a small change of brightness is a small change.
    shades = [(1 - abs(grey * (SHADES - 1) - shade)).clip(0, 1).mean((2, 3)) for shade in range(SHADES)]
    down = abs(grey[:, :, 1:] - grey[:, :, :-1]).mean((2, 3))
    across = abs(grey[:, :, :, 1:] - grey[:, :, :, :-1]).mean((2, 3))
    return join([means, spreads, *shades, down, across], 1)


def hue_planes(images: Any) -> list[Any]:
    """How much of each hue every pixel has, each (n, 1, side, side). None for images of one channel."""
    if images.shape[1] == 1:
        return []
    red, green, blue = images[:, :1], images[:, 1:2], images[:, 2:]
    return [(of_red * red + of_green * green + of_blue * blue).clip(0, 2) for of_red, of_green, of_blue in HUE_WEIGHTS]


def _in_chunks(samples: Any, rows: np.ndarray) -> np.ndarray:
    chunks = (samples[rows[start : start + IMAGES_IN_A_CHUNK]] for start in range(0, len(rows), IMAGES_IN_A_CHUNK))
    return np.concatenate([statistics(thinned(chunk).astype(np.float32) / 255, np.concatenate) for chunk in chunks])

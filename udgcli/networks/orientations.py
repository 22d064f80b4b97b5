"""A fixed first layer that describes an image by its edges, much as a histogram of oriented gradients does."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad

DIRECTIONS = 8
LARGEST_GRID = 12
# Of the image's mean edge strength. Without it, the grain of a flat area would be scaled up to look like an outline.
CONTRAST_FLOOR = 0.3
# Keeps the square roots' gradients finite, for the methods that learn their own input images.
TINY = 1e-6
CHROMA_GAIN = 2.0


class Orientations(nn.Module):
    """Each cell's edge strength in every direction, relative to its neighbours', and for colour images its hue.

    A dark line and a light one give the same planes, so a drawing's outline resembles a photograph's.
    """

    directions: Tensor

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.window = max(1, math.ceil(size // 2 / LARGEST_GRID))
        self.grid = math.ceil(size // 2 / self.window)
        self.planes = DIRECTIONS + 2 * (channels == 3)
        angles = torch.arange(DIRECTIONS) * 2 * math.pi / DIRECTIONS
        self.register_buffer("directions", torch.stack([angles.cos(), angles.sin()]), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        grey = pad(images.mean(1, keepdim=True), (1, 1, 1, 1), mode="replicate")[:, 0]
        across, down = grey[:, 1:-1, 2:] - grey[:, 1:-1, :-2], grey[:, 2:, 1:-1] - grey[:, :-2, 1:-1]
        level, upright = across.square(), down.square()
        # Clamped as well, because ONNX's optimiser drops the addition of so small a number.
        inverse = (level + upright + TINY**2).clamp(min=TINY**2).rsqrt()
        # At twice its angle, a gradient and its opposite are the same vector, so they add up when pooled.
        doubled = [_halve(plane * inverse) for plane in (level - upright, 2 * across * down)]
        strength = (torch.stack(doubled, -1) @ self.directions).relu().permute(0, 3, 1, 2).float()
        strength = avg_pool2d(strength, self.window, ceil_mode=True)
        total = strength.mean(1, keepdim=True)
        around = avg_pool2d(total, 3, 1, 1, count_include_pad=False) + CONTRAST_FLOOR * total.mean((2, 3), keepdim=True)
        planes = (strength / (around + 1e-4) + TINY).sqrt()
        if self.planes > DIRECTIONS:
            red, green, blue = avg_pool2d(_halve(images), self.window, ceil_mode=True).split(1, 1)
            planes = torch.cat([planes, CHROMA_GAIN * (red - green), CHROMA_GAIN * (green - blue)], 1)
        return planes.contiguous(memory_format=torch.channels_last)


def _halve(planes: Tensor) -> Tensor:
    """Means of 2 x 2 pixels, without an odd last row or column. Several times faster on the CPU than pooling."""
    rows = planes[..., :-1:2, :] + planes[..., 1::2, :]
    return (rows[..., :-1:2] + rows[..., 1::2]) / 4

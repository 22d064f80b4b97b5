"""Every geometric operation, composed into one warp so that a view is sampled only once."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from udgcli.augment.draws import Draws, send


@dataclass(frozen=True)
class Geometry:
    area: tuple[float, float] = (1, 1)
    """The window's area as a share of the image's. Above 1, the picture shrinks."""
    aspect: float = 1
    """The window's largest ratio of sides."""
    rotation: float = 0
    """In degrees, either way."""
    shear: float = 0
    shift: float = 0
    """The window's largest move, as a share of the side."""
    roam: bool = False
    """Also place a small window anywhere inside the image."""
    flip: bool = False
    shrink: int = 1
    """How many times shorter a view's side is than the image's."""


def affine(angle: np.ndarray, shear_x: np.ndarray, shear_y: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Maps (n, 3, 3) from a view's coordinates to the image's, both running from -1 to 1."""
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    maps = np.zeros((len(angle), 3, 3), np.float32)
    maps[:, 0, 0], maps[:, 0, 1] = cos - sin * shear_y, cos * shear_x - sin
    maps[:, 1, 0], maps[:, 1, 1] = sin + cos * shear_y, sin * shear_x + cos
    maps[:, :2, 2] = 2 * shift
    maps[:, 2, 2] = 1
    return maps


def draw_maps(geometry: Geometry, draws: Draws) -> np.ndarray:
    area, aspect, angle, shear, mirror, shift_x, shift_y = draws.uniform(-1, 1, 7).T
    low, high = geometry.area
    side = np.sqrt(low + (high - low) * (area + 1) / 2)
    stretch = geometry.aspect ** (aspect / 2)
    window = np.stack([side * stretch, side / stretch], axis=1)
    reach = geometry.shift + (np.maximum(1 - window, 0) / 2 if geometry.roam else 0)
    shift = np.stack([shift_x, shift_y], axis=1) * reach
    maps = affine(angle * geometry.rotation, shear * geometry.shear, np.zeros_like(shear), shift)
    if geometry.flip:
        window[:, 0] *= np.where(mirror < 0, -1, 1)
    maps[:, :2, :2] *= window[:, None, :]
    return maps


def sampling_grids(images: Tensor, maps: np.ndarray, shrink: int = 1) -> Tensor:
    """What `grid_sample` takes, for views whose sides are `shrink` times shorter than the images'."""
    sides = images.shape[3] // shrink, images.shape[2] // shrink
    x, y = (send((2 * np.arange(side) + 1) / side - 1, images) for side in sides)
    along, down, offset = send(maps[:, :2], images)[..., None].unbind(2)
    # One broadcast sum; affine_grid's batched product is several times slower on the CPU.
    return ((along * x)[:, :, None, :] + (down * y + offset)[..., None]).permute(0, 2, 3, 1)


def warp(images: Tensor, maps: np.ndarray, shrink: int = 1) -> Tensor:
    """Apply one map for each row of each view: (b, c, h, w) and (views * b, 3, 3) give (views * b, c, h, w)."""
    count, width, grids = len(images), images.shape[3], sampling_grids(images, maps, shrink)
    repeated = torch.cat([images] * (len(maps) // count))
    if images.is_mps:
        # Apple's kernel has no border mode. Keeping the grid on the outermost pixel centres is the same thing.
        return grid_sample(repeated, grids.clamp(1 / width - 1, 1 - 1 / width), align_corners=False)
    return grid_sample(repeated, grids, padding_mode="border", align_corners=False)

"""Every geometric operation, composed into one warp so that a view is sampled only once."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from udgcli.augment.draws import Draws, Values, constant, library_of, send, single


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


def affine(angle: Values, shear_x: Values, shear_y: Values, shift: Values) -> Values:
    """Maps (n, 3, 3) from a view's coordinates to the image's, both running from -1 to 1."""
    xp = library_of(angle)
    cos, sin, zero = xp.cos(xp.deg2rad(angle)), xp.sin(xp.deg2rad(angle)), xp.zeros_like(angle)
    across = cos - sin * shear_y, cos * shear_x - sin, 2 * shift[:, 0]
    down = sin + cos * shear_y, sin * shear_x + cos, 2 * shift[:, 1]
    return single(xp.stack([*across, *down, zero, zero, zero + 1], 1)).reshape(-1, 3, 3)


def draw_maps(geometry: Geometry, draws: Draws) -> Values:
    area, aspect, angle, shear, mirror, shift_x, shift_y = draws.uniform(-1, 1, 7).T
    xp, (low, high) = library_of(area), geometry.area
    side = xp.sqrt(low + (high - low) * (area + 1) / 2)
    stretch = geometry.aspect ** (aspect / 2)
    window = xp.stack([side * stretch, side / stretch], 1)
    reach = geometry.shift + ((1 - window).clip(min=0) / 2 if geometry.roam else 0)
    shift = xp.stack([shift_x, shift_y], 1) * reach
    maps = affine(angle * geometry.rotation, shear * geometry.shear, xp.zeros_like(shear), shift)
    if geometry.flip:
        window[:, 0] *= xp.where(mirror < 0, -1, 1)
    maps[:, :2, :2] *= window[:, None, :]
    return maps


def sampling_grids(images: Tensor, maps: Values, shrink: int = 1) -> Tensor:
    """What `grid_sample` takes, for views whose sides are `shrink` times shorter than the images'."""
    sides = images.shape[3] // shrink, images.shape[2] // shrink
    x, y = (send(constant([(2 * at + 1) / side - 1 for at in range(side)], maps), images) for side in sides)
    along, down, offset = send(maps[:, :2], images)[..., None].unbind(2)
    # One broadcast sum; affine_grid's batched product is several times slower on the CPU.
    return ((along * x)[:, :, None, :] + (down * y + offset)[..., None]).permute(0, 2, 3, 1)


def warp(images: Tensor, maps: Values, shrink: int = 1) -> Tensor:
    """Apply one map for each row of each view: (b, c, h, w) and (views * b, 3, 3) give (views * b, c, h, w)."""
    count, width, grids = len(images), images.shape[3], sampling_grids(images, maps, shrink)
    repeated = torch.cat([images] * (len(maps) // count))
    if images.is_mps:
        # Apple's kernel has no border mode. Keeping the grid on the outermost pixel centres is the same thing.
        return grid_sample(repeated, grids.clamp(1 / width - 1, 1 - 1 / width), align_corners=False)
    return grid_sample(repeated, grids, padding_mode="border", align_corners=False)

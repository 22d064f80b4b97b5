"""Operations on pixel values. Each takes images (n, c, h, w) in [0, 1] and that row's parameters.

An operation may overwrite its input. Results can leave [0, 1]; the policy clips them.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, interpolate

from udgcli.augment.draws import Values, constant, library_of, per_row, send, single

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
LIGHT_KNOTS = 4
NOISE_OFFSETS = 2**16
# Turning the I and Q axes of YIQ shifts the hue and keeps the brightness.
_TO_YIQ = [LUMA.tolist(), [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]]
_FROM_YIQ = np.linalg.inv(np.array(_TO_YIQ, np.float32)).tolist()


def built_once(build: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Like `functools.cache`, which torch.compile would look through and so trace the building."""
    built: dict[tuple, Tensor] = {}

    def cached(*key: object) -> Tensor:
        if key not in built:
            built[key] = build(*key)
        return built[key]

    return cached


def luminance(images: Tensor) -> Tensor:
    if images.shape[1] == 1:
        return images
    (red, green, blue), weights = images.split(1, dim=1), _TO_YIQ[0]
    return (red * weights[0]).add_(green, alpha=weights[1]).add_(blue, alpha=weights[2])


def brightness(images: Tensor, factor: Values) -> Tensor:
    return images.mul_(per_row(factor, images))


def contrast(images: Tensor, factor: Values) -> Tensor:
    mean, scale = luminance(images.mean((2, 3), keepdim=True)), per_row(factor, images)
    return images.mul_(scale).add_(mean * (1 - scale))


def colour(images: Tensor, saturation: Values, hue: Values) -> Tensor:
    """Scale the saturation and turn the hue by a share of the colour wheel."""
    if images.shape[1] == 1:
        return images
    xp = library_of(hue)
    cos, sin, zero = saturation * xp.cos(2 * math.pi * hue), saturation * xp.sin(2 * math.pi * hue), xp.zeros_like(hue)
    turn = single(xp.stack([zero + 1, zero, zero, zero, cos, -sin, zero, sin, cos], 1)).reshape(-1, 3, 3)
    mixes = constant(_FROM_YIQ, hue) @ turn @ constant(_TO_YIQ, hue)
    return torch.bmm(send(mixes, images), images.flatten(2)).view(images.shape)


def grey(images: Tensor) -> Tensor:
    return luminance(images).expand_as(images)


def light(images: Tensor, *knots: Values) -> Tensor:
    """Add a smooth field that passes through LIGHT_KNOTS x LIGHT_KNOTS values."""
    height, width = images.shape[2:]
    field = send(library_of(knots[0]).stack(knots, 1), images) @ _knot_fields(height, width, images.device)
    return images.add_(field.view(-1, 1, height, width))


@built_once
def _knot_fields(height: int, width: int, device: torch.device) -> Tensor:
    knots = torch.eye(LIGHT_KNOTS**2).view(-1, 1, LIGHT_KNOTS, LIGHT_KNOTS)
    return interpolate(knots, (height, width), mode="bilinear", align_corners=True).flatten(1).to(device)


def noise(samples: Tensor, deviation: Values, offset: Values) -> Tensor:
    """Add Gaussian noise, cut from a fixed pool at each row's own offset: far cheaper than drawing every pixel."""
    length = math.prod(samples.shape[1:])
    windows = _noise_pool(length, samples.device).unfold(0, length, 1)
    field = windows.index_select(0, send(offset * (NOISE_OFFSETS - 1), samples).long())
    return samples.addcmul_(field.view(samples.shape), per_row(deviation, samples))


@built_once
def _noise_pool(length: int, device: torch.device) -> Tensor:
    pool = np.random.default_rng(0).standard_normal(NOISE_OFFSETS + length, dtype=np.float32)
    return torch.from_numpy(pool).to(device)


def blur(images: Tensor, sigma: Values) -> Tensor:
    """Gaussian blur of square images, with sigma as a share of the side."""
    side = images.shape[-1]
    place = torch.arange(side, device=images.device, dtype=images.dtype)
    exponent = (place - place[:, None]).square() * per_row(-0.5 / (sigma * side) ** 2, images)
    # The floor keeps products of far taps out of the denormal range, where CPUs crawl.
    taps = exponent.clamp_(min=-20).exp_()
    taps /= taps.sum(-1, keepdim=True)
    return taps @ (images.flatten(1, 2) @ taps[:, 0].mT).view(images.shape)


def erase(images: Tensor, height: Values, width: Values, y: Values, x: Values, fill: Values) -> Tensor:
    """Paint a box in one grey. Sizes and places are shares of the side."""

    def span(length: Values, place: Values, side: int) -> Tensor:
        inside = constant([(at + 0.5) / side for at in range(side)], place) - (place * (1 - length))[:, None]
        return send(((inside >= 0) & (inside < length[:, None])) * 1.0, images)

    box = span(height, y, images.shape[2])[:, None, :, None] * span(width, x, images.shape[3])[:, None, None, :]
    return images.lerp_(per_row(fill, images), box)


def invert(images: Tensor) -> Tensor:
    return 1 - images


def solarize(images: Tensor, threshold: Values) -> Tensor:
    # |x - 1| above the threshold and |x - 0| below it, which is faster than torch.where.
    return images.sub_(images.clone().ge_(per_row(threshold, images))).abs_()


def posterize(images: Tensor, bits: Values) -> Tensor:
    step = per_row(2.0 ** (8 - bits), images)
    return images.mul_(255).round_().div_(step).floor_().mul_(step / 255)


def sharpness(images: Tensor, factor: Values) -> Tensor:
    kernel = send(constant([[1, 1, 1], [1, 5, 1], [1, 1, 1]], factor) / 13, images)
    inner = images[..., 1:-1, 1:-1]
    smooth = conv2d(images, kernel.expand(images.shape[1], 1, 3, 3), groups=images.shape[1])
    inner.copy_(torch.lerp(smooth, inner, per_row(factor, images)))
    return images


def autocontrast(images: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return torch.where(high > low, (images - low) / (high - low).clamp(min=1e-6), images)


def equalize(images: Tensor) -> Tensor:
    """Flatten each channel's histogram, with Pillow's rounding."""
    levels = images.mul(255).round_().long().clamp_(0, 255).flatten(2)
    counts = levels.new_zeros((*levels.shape[:2], 256)).scatter_add_(2, levels, torch.ones_like(levels))
    step = (levels.shape[2] - counts.gather(2, levels.amax(2, keepdim=True))) // 255
    table = ((counts.cumsum(2) - counts + step // 2) // step.clamp(min=1)).clamp_(max=255)
    return (torch.where(step > 0, table.gather(2, levels), levels) / 255).view(images.shape)

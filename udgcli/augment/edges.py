"""Edge maps of whole batches."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, pad

from udgcli.augment.pixels import blur, luminance

# Shares of each image's strongest gradient. Fixed thresholds would turn the views' noise into edges.
CANNY_THRESHOLDS = (0.2, 0.4)
FAINTEST_EDGE = 0.05
# A fixed number of passes, since testing for convergence would make the host wait for the device.
HYSTERESIS_PASSES = 3


def _sobel(plane: Tensor) -> tuple[Tensor, Tensor]:
    padded = pad(plane, (1, 1, 1, 1), mode="replicate")
    across, down = padded[..., 2:] - padded[..., :-2], padded[..., 2:, :] - padded[..., :-2, :]
    return (
        (across[..., :-2, :] + across[..., 2:, :]).add_(across[..., 1:-1, :], alpha=2),
        (down[..., :-2] + down[..., 2:]).add_(down[..., 1:-1], alpha=2),
    )


def sketch(images: Tensor) -> Tensor:
    """Dark outlines on white, from the gradient's magnitude."""
    across, down = _sobel(luminance(images))
    strength = across.square_().addcmul_(down, down).sqrt_()
    strength /= 0.7 * strength.amax((2, 3), keepdim=True) + 1e-3
    return (1 - strength.clamp_(max=1)).expand_as(images)


def canny(images: Tensor) -> Tensor:
    """Canny edges (sigma 1) of the channel mean: (n, 1, h, w), with 1 on an edge."""
    height, width = images.shape[2:]
    across, down = _sobel(blur(images.mean(1, keepdim=True), np.array([1 / width])))
    strength = torch.hypot(across, down)
    padded = pad(strength, (1, 1, 1, 1))

    def peaks_along(dy: int, dx: int) -> Tensor:
        ahead, behind = (
            padded[..., 1 + s * dy : 1 + s * dy + height, 1 + s * dx : 1 + s * dx + width] for s in (1, -1)
        )
        return (strength >= ahead) & (strength > behind)

    slope = float(np.tan(np.pi / 8))
    is_level, is_upright = down.abs() <= slope * across.abs(), across.abs() <= slope * down.abs()
    is_slanted, is_falling = ~(is_level | is_upright), across * down > 0
    ridge = (
        (is_level & peaks_along(0, 1))
        | (is_upright & peaks_along(1, 0))
        | (is_slanted & ((is_falling & peaks_along(1, 1)) | (~is_falling & peaks_along(1, -1))))
    )
    strongest = strength.amax((2, 3), keepdim=True).clamp(min=FAINTEST_EDGE)
    weak, edges = ((ridge & (strength > share * strongest)).to(images.dtype) for share in CANNY_THRESHOLDS)
    # With the batch as channels, the CPU pools whole vectors at a time.
    weak, edges = (plane.transpose(0, 1).contiguous(memory_format=torch.channels_last) for plane in (weak, edges))
    for _ in range(HYSTERESIS_PASSES):
        edges = max_pool2d(edges, 3, 1, 1) * weak
    return edges.transpose(0, 1).contiguous()

"""The channel statistics of a feature map, which stand for style."""

import torch
from torch import Tensor

EPSILON = 1e-5


def style_statistics(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and unbiased variance over positions. With no positions, as in a table's row, over the entries instead."""
    axes = tuple(range(2, maps.ndim)) if maps[0, 0].numel() > 1 else (1,)
    maps = maps.float()
    mean = maps.mean(axes, keepdim=True)
    count = maps.numel() // mean.numel()
    return mean, (maps - mean).square().sum(axes, keepdim=True) / max(count - 1, 1)


def randomise_style(maps: Tensor, partner: Tensor, share: Tensor) -> Tensor:
    """Keep each row's content, and blend its statistics with its partner's. `share` (n,) is what it keeps."""
    mean, variance = style_statistics(maps)
    share = share.view(-1, *[1] * (maps.ndim - 1))
    scale = ((torch.lerp(variance[partner], variance, share) + EPSILON) / (variance + EPSILON)).sqrt()
    shift = torch.lerp(mean[partner], mean, share) - mean * scale
    return maps * scale.to(maps.dtype) + shift.to(maps.dtype)


def randomise_content(maps: Tensor, partner: Tensor) -> Tensor:
    """Keep each row's statistics, and take its partner's content, through which no gradient flows."""
    mean, variance = style_statistics(maps)
    deviation = (variance + EPSILON).sqrt()
    content = ((maps - mean) / deviation).detach()[partner]
    return (content * deviation + mean).to(maps.dtype)

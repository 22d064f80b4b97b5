"""The optimiser and the schedule that all methods share."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from udgcli.settings.resolved import Training


def rate_factor(step: int, steps: int, warmup_share: float) -> float:
    """A linear rise and then a cosine fall. It depends on the step alone, so no scheduler needs saving."""
    warmup = int(warmup_share * steps)
    if step < warmup:
        return (step + 1) / warmup
    return (1 + math.cos(math.pi * (step - warmup) / max(steps - warmup, 1))) / 2


def shared_optimizer(
    parameters: Sequence[nn.Parameter], settings: Training, device: torch.device
) -> torch.optim.Optimizer:
    groups = [
        {"params": [tensor for tensor in parameters if tensor.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [tensor for tensor in parameters if tensor.ndim <= 1], "weight_decay": 0.0},
    ]
    rate, fused = float(settings.learning_rate), device.type in ("cpu", "cuda")
    if settings.optimizer == "sgd":
        # The fused kernel cannot take parameters that get their first gradient late, as SwAV's prototypes do.
        return torch.optim.SGD(groups, rate, momentum=0.9, foreach=True)
    return (torch.optim.AdamW if settings.optimizer == "adamw" else torch.optim.Adam)(groups, rate, fused=fused)

"""The optimiser and the schedule that all methods share."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from udgcli.settings.resolved import Training


def rate_factor(step: int, steps: int, warmup_share: float, hold_share: float = 0) -> float:
    """A linear rise, a plateau and a cosine fall. It depends on the step alone, so no scheduler needs saving."""
    warmup = int(warmup_share * steps)
    if step < warmup:
        return (step + 1) / warmup
    start = warmup + int(hold_share * steps)
    return (1 + math.cos(math.pi * max(step - start, 0) / max(steps - start, 1))) / 2


def shared_optimizers(
    parameters: Sequence[nn.Parameter], backbone: nn.Module, settings: Training, device: torch.device
) -> list[torch.optim.Optimizer]:
    """Those that follow the schedule. Muon takes the backbone's linear layers and convolutions."""
    layers = [layer for layer in backbone.modules() if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d)]
    # A depthwise convolution is many small filters, and not one matrix.
    weights = {layer.weight for layer in layers if settings.optimizer == "muon" and getattr(layer, "groups", 1) == 1}
    if not (matrices := [tensor for tensor in parameters if tensor in weights]):
        return [shared_optimizer(parameters, settings, device)]
    from udgcli.training.muon import Muon

    dtype = torch.bfloat16 if settings.precision == "bfloat16" else torch.float32
    muon = Muon(matrices, settings.learning_rate, settings.weight_decay, dtype)
    others = [tensor for tensor in parameters if tensor not in weights]
    return [shared_optimizer(others, settings, device), muon] if others else [muon]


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
    return (torch.optim.Adam if settings.optimizer == "adam" else torch.optim.AdamW)(groups, rate, fused=fused)

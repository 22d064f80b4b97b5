"""Muon (Jordan et al., 2024): each matrix moves along its momentum with all singular values set to about one."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from timm.optim.muon import zeropower_via_newtonschulz
from torch import nn

MOMENTUM = 0.95
ITERATIONS, COEFFICIENTS = 5, [(3.4445, -4.775, 2.0315)]
# Scales the step to AdamW's usual size (Liu et al., 2025), so that the two share one rate.
ADAMW_RMS = 0.2


class Muon(torch.optim.Optimizer):
    """timm's step in a `dtype` of the caller's. timm's own class always takes bfloat16, which on a processor without
    it is twenty times slower, and torch's takes no convolution."""

    def __init__(self, matrices: Iterable[nn.Parameter], rate: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                state = self.state[matrix]
                if not state:
                    state["momentum"] = torch.zeros_like(matrix)
                ahead = matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
                direction = zeropower_via_newtonschulz(ahead, ITERATIONS, COEFFICIENTS, dtype=self.dtype)
                size = group["lr"] * ADAMW_RMS * math.sqrt(max(ahead.shape))
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).add_(direction.reshape(matrix.shape), alpha=-size)

"""Ratios of exponentials need float32, whatever precision the network runs in."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import normalize

P = ParamSpec("P")
R = TypeVar("R")

# Stands for minus infinity in a logit. A finite value keeps the gradient finite when a whole row is masked.
MASKED = -1e9


def full_precision(loss: Callable[P, R]) -> Callable[P, R]:
    """Turn autocast off for a function whose first argument is a tensor."""

    @wraps(loss)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        first = next(value for value in (*args, *kwargs.values()) if isinstance(value, Tensor))
        with torch.autocast(first.device.type, enabled=False):
            return loss(*args, **kwargs)

    return wrapped


def widen(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def unit(vectors: Tensor) -> Tensor:
    return normalize(widen(vectors), dim=-1)


def masked_mean(values: Tensor, counted: Tensor | None) -> Tensor:
    """The mean over the counted rows, and 0 when there are none."""
    return values.mean() if counted is None else torch.where(counted, values, 0).sum() / counted.sum().clamp(min=1)

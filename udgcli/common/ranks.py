"""Sharing a batch between processes. In a single process every function here is the identity."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if world_size() > 1 else 0


def own_rows(total: int) -> slice:
    """This process's equal share of a global batch."""
    share = total // world_size()
    return slice(rank() * share, (rank() + 1) * share)


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        rows = rows.contiguous()
        parts = [torch.empty_like(rows) for _ in range(world_size())]
        dist.all_gather(parts, rows)
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        # Every rank's loss depends on these rows. The sum offsets the mean that DDP takes over ranks.
        total = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total[own_rows(len(total))]


def gather(rows: Tensor) -> Tensor:
    """Every rank's rows in rank order, with gradients flowing back to their owners."""
    return _Gather.apply(rows) if world_size() > 1 else rows


def mean_over_ranks(value: Tensor) -> Tensor:
    if world_size() == 1:
        return value
    total = value.detach().clone()
    dist.all_reduce(total)
    return total / world_size()


def from_first_rank(value: Tensor) -> Tensor:
    """Rank 0's value, for results that other hardware might round differently."""
    if world_size() > 1:
        value = value.contiguous()
        dist.broadcast(value, 0)
    return value

"""Swapped prediction of cluster assignments (Caron et al., 2020)."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from udgcli.losses.precision import full_precision, unit, widen


@torch.no_grad()
def sinkhorn(scores: Tensor, epsilon: float, iterations: int = 3) -> Tensor:
    """Codes (B, K) whose rows sum to 1 and whose columns tend to B / K. Logarithms keep a small epsilon finite."""
    codes = widen(scores) / epsilon
    for _ in range(iterations):
        codes = codes.log_softmax(0).log_softmax(1)
    return codes.exp()


@full_precision
def swav_loss(
    views: Tensor, prototypes: Tensor, temperature: float, epsilon: float, queued: Tensor | None = None
) -> Tensor:
    """`views` is (2, B, dim). `queued` (2, Q, dim) adds rows to Sinkhorn, whose codes are then dropped."""
    centres = unit(prototypes)
    scores = unit(views) @ centres.T
    return cross_entropy(
        scores.flatten(0, 1) / temperature, _codes(scores, centres, epsilon, queued).flip(0).flatten(0, 1)
    )


@full_precision
def swav_local_loss(
    small: Tensor, views: Tensor, prototypes: Tensor, temperature: float, epsilon: float, queued: Tensor | None = None
) -> Tensor:
    """Each of the `small` views (N, B, dim) predicts the codes of both large ones."""
    centres = unit(prototypes)
    codes = _codes(unit(views) @ centres.T, centres, epsilon, queued).mean(0)
    return cross_entropy(unit(small).flatten(0, 1) @ centres.T / temperature, codes.repeat(len(small), 1))


@torch.no_grad()
def _codes(scores: Tensor, centres: Tensor, epsilon: float, queued: Tensor | None) -> Tensor:
    balanced = scores if queued is None else torch.cat([scores, unit(queued) @ centres.T], dim=1)
    return torch.stack([sinkhorn(view, epsilon)[: scores.shape[1]] for view in balanced])

"""Terms that move the domain out of a representation, for SSRL-MD, DDM, BrAD and SagNet."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from udgcli.losses.contrastive import view_logits
from udgcli.losses.precision import MASKED, full_precision, masked_mean, unit, widen


class _Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, strength: Callable[[], float | Tensor]) -> Tensor:
        ctx.strength = strength
        return values.view_as(values)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return -ctx.strength() * gradient, None


def reverse_gradient(values: Tensor, strength: Callable[[], float | Tensor]) -> Tensor:
    """The identity, with the gradient times -strength. It is read late, so it can depend on the loss."""
    return _Reverse.apply(values, strength)


def domain_classification_loss(logits: Tensor, domains: Tensor, known: Tensor | None) -> Tensor:
    return masked_mean(cross_entropy(widen(logits), domains, reduction="none"), known)


def jensen_shannon_loss(matched: Tensor, mismatched: Tensor, counted: Tensor) -> Tensor:
    """The negated Jensen-Shannon bound on mutual information, from a critic's scores (B,)."""
    return masked_mean(softplus(-widen(matched)) + softplus(widen(mismatched)), counted)


@full_precision
def domain_prefix_loss(prefixes: Tensor, domains: Tensor, temperature: float, known: Tensor | None = None) -> Tensor:
    """DDM's L_var: -log(own domain's similarities / the others'). An anchor that lacks either is skipped."""
    prefixes = unit(prefixes)
    logits = (prefixes / temperature) @ prefixes.T
    pairs = ~torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    if known is not None:
        pairs = pairs & known & known[:, None]
    is_same = domains[:, None] == domains
    own, other = pairs & is_same, pairs & ~is_same
    losses = _masked_logsumexp(logits, other) - _masked_logsumexp(logits, own)
    return masked_mean(losses, own.any(1) & other.any(1))


def _masked_logsumexp(logits: Tensor, kept: Tensor) -> Tensor:
    # Through log_softmax, whose exponential stays fast on masked entries.
    masked = logits.masked_fill(~kept, MASKED)
    peak = masked.argmax(1, keepdim=True)
    return (masked.gather(1, peak) - masked.log_softmax(1).gather(1, peak)).squeeze(1)


def gradient_penalty(critic: Callable[[Tensor], Tensor], inputs: Tensor, counted: Tensor | None) -> Tensor:
    """The mean of (|gradient of the critic| - 1)^2 (Gulrajani et al., 2017)."""
    inputs = inputs.detach().requires_grad_()
    (slope,) = torch.autograd.grad(critic(inputs).sum(), inputs, create_graph=True)
    return masked_mean((torch.linalg.vector_norm(slope, dim=1) - 1).square(), counted)


def confusion_loss(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """SagNet's L_adv: the mean of -log softmax over each view's 2B - 1 others. It is least when none stands out."""
    log_shares = view_logits(first, second, temperature).log_softmax(1)
    count = len(log_shares)
    return -(log_shares * (1 - torch.eye(count, device=first.device))).sum() / (count * (count - 1))

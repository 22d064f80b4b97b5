"""Contrast between the views of a batch, and against stored negatives."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from udgcli.losses.precision import MASKED, full_precision, unit


@full_precision
def view_logits(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Similarities (2B, 2B) between all views, with each view's own entry masked."""
    views = unit(torch.cat([first, second]))
    logits = (views / temperature) @ views.T
    logits.diagonal().fill_(MASKED)
    return logits


def _other_view(logits: Tensor) -> Tensor:
    return torch.arange(len(logits), device=logits.device).roll(len(logits) // 2)


def simclr_loss(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """NT-Xent (Chen et al., 2020), averaged over the 2B views. Both inputs are (B, dim)."""
    logits = view_logits(first, second, temperature)
    return cross_entropy(logits, _other_view(logits))


def domain_wise_loss(
    first: Tensor, second: Tensor, domains: Tensor, temperature: float, keep_anchor: bool = False
) -> Tensor:
    """DomCLP's L_dcon: SimCLR's loss with only the anchor's own domain as negatives.

    With `keep_anchor`, the denominator also holds each view's similarity to itself.
    """
    both = domains.repeat(2)
    logits = view_logits(first, second, temperature).masked_fill(both[:, None] != both, MASKED)
    if keep_anchor:
        logits.diagonal().fill_(1 / temperature)
    return cross_entropy(logits, _other_view(logits))


@full_precision
def local_loss(small: Tensor, large: Tensor, temperature: float, domains: Tensor | None = None) -> Tensor:
    """InfoNCE from each view of `small` (N, B, dim) to each of `large` (V, B, dim), within `domains` (B,) if given."""
    logits = torch.einsum("nid,vjd->nvij", unit(small) / temperature, unit(large))
    if domains is not None:
        logits = logits.masked_fill(domains[:, None] != domains, MASKED)
    return -logits.log_softmax(3).diagonal(dim1=2, dim2=3).mean()


@full_precision
def info_nce(
    queries: Tensor, keys: Tensor, negatives: Tensor, temperature: float, allowed: Tensor | None = None
) -> Tensor:
    """Each query's loss (B,) against its key and the negatives (K, dim) that `allowed` (B, K) keeps."""
    scaled = unit(queries) / temperature
    others = scaled @ unit(negatives).T
    if allowed is not None:
        others = others.masked_fill(~allowed, MASKED)
    positive = (scaled * unit(keys)).sum(1, keepdim=True)
    return -torch.cat([positive, others], dim=1).log_softmax(1)[:, 0]


def byol_loss(predictions: Tensor, targets: Tensor) -> Tensor:
    """2 - 2 cos (Grill et al., 2020), averaged over rows. No gradient reaches the targets."""
    return 2 - 2 * (unit(predictions) * unit(targets.detach())).sum(1).mean()

"""DN2A's checked nearest neighbours, and their use as positives."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from udgcli.losses.precision import MASKED, full_precision, masked_mean, unit


@torch.no_grad()
@full_precision
def find_neighbours(
    first: Tensor, second: Tensor, domains: Tensor, support: Tensor, support_domains: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    """Each row's neighbour (B, dim), and whether it has one (B,). A support domain of -1 marks an empty slot."""
    first, second, support = unit(first), unit(second), unit(support)
    rows = torch.arange(len(first), device=first.device)

    def among_nearest(similarities: Tensor, candidate: Tensor) -> Tensor:
        nearest = similarities.topk(min(k, similarities.shape[1]), dim=1).indices
        return (nearest == candidate[:, None]).any(1)

    is_mate = (domains[:, None] == domains) & (rows[:, None] != rows)
    within = (first @ first.T).masked_fill(~is_mate, MASKED)
    mate, has_mate = within.argmax(1), is_mate.any(1)

    barrier = ((support_domains == domains[:, None]) | (support_domains < 0)) * MASKED
    across = torch.addmm(barrier, first, support.T)
    best, foreign = across.max(1)
    # A mate shares the row's domain, so its similarities are masked in the same places.
    is_witnessed = among_nearest(torch.addmm(barrier, second, support.T), foreign)
    is_witnessed |= has_mate & among_nearest(across[mate], foreign)
    takes_foreign = is_witnessed & (best > MASKED / 2)
    takes_mate = has_mate & among_nearest(within[mate], rows)
    return torch.where(takes_foreign[:, None], support[foreign], first[mate]), takes_foreign | takes_mate


@full_precision
def neighbour_loss(neighbours: Tensor, found: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Each neighbour has to pick its row's second view out of the batch."""
    logits = (unit(neighbours.detach()) / temperature) @ unit(second).T
    return masked_mean(cross_entropy(logits, torch.arange(len(second), device=second.device), reduction="none"), found)

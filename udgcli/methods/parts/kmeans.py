"""Seeded k-means on the device, in bounded memory."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

FITTED_POINTS = 20_000
CHUNK = 16_384
ITERATIONS = 20
SAME_POINT = 1e-10
SAME_DIRECTION = 1e-6


def squared_distances(points: Tensor, centres: Tensor) -> Tensor:
    """(n, k). Centred first, since the expanded square loses small distances far from the origin."""
    origin = centres.mean(0)
    return torch.cat([torch.cdist(chunk - origin, centres - origin).square() for chunk in points.split(CHUNK)])


def nearest(points: Tensor, centres: Tensor) -> Tensor:
    halved_norms = centres.square().sum(1) / 2
    return torch.cat([torch.addmm(-halved_norms, chunk, centres.T).max(1).indices for chunk in points.split(CHUNK)])


def kmeans(points: Tensor, k: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Centres and each point's cluster. There are fewer than k clusters where there are fewer distinct points."""
    fitted = points
    if len(points) > FITTED_POINTS:
        fitted = points[torch.from_numpy(np.sort(random.choice(len(points), FITTED_POINTS, replace=False)))]
    centres, previous = _spread_seeds(fitted, k, random), None
    for _ in range(ITERATIONS):
        cluster = nearest(fitted, centres)
        if previous is not None and torch.equal(cluster, previous):
            break
        # A product, not index_add, whose order of addition varies on a GPU.
        members, previous = one_hot(cluster, len(centres)).to(points.dtype), cluster
        sizes = members.sum(0)[:, None]
        centres = torch.where(sizes > 0, members.T @ fitted / sizes.clamp(min=1), centres)
    used, cluster = nearest(points, centres).unique(return_inverse=True)
    return centres[used], cluster


def _spread_seeds(points: Tensor, k: int, random: np.random.Generator) -> Tensor:
    """k-means++."""
    chosen = [int(random.integers(len(points)))]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < k:
        gaps = np.minimum(gaps, (points - points[chosen[-1]]).square_().sum(1).cpu().numpy())
        gaps[~(gaps > SAME_POINT)] = 0
        if not 0 < gaps.sum() < np.inf:
            break
        chosen.append(int(random.choice(len(points), p=gaps / gaps.sum())))
    return points[chosen]


def stacked_kmeans(points: Tensor, is_real: Tensor, k: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """k-means in many small sets of unit vectors at once, which are padded to (sets, n, dim).

    Gives centres (sets, k, dim), some of which may have no member, and clusters (sets, n), which are k for the padding.
    """
    centres, is_seeded = _stacked_seeds(points, is_real, k, random)
    cluster = torch.full_like(is_real, k, dtype=torch.long)
    for _ in range(ITERATIONS):
        scores = points @ centres.mT - centres.square().sum(2)[:, None] / 2
        closest = scores.masked_fill(~is_seeded[:, None], -torch.inf).argmax(2).masked_fill(~is_real, k)
        if torch.equal(closest, cluster):
            break
        cluster = closest
        members = one_hot(cluster, k + 1)[..., :k].to(points.dtype).mT
        sizes = members.sum(2, keepdim=True)
        centres = torch.where(sizes > 0, members @ points / sizes.clamp(min=1), centres)
    return centres, cluster


def _stacked_seeds(points: Tensor, is_real: Tensor, k: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """k-means++ in each set, and whether the set still had a distinct point for each seed."""
    sets = torch.arange(len(points), device=points.device)
    squares = 2 - 2 * points @ points.mT
    squares = squares.masked_fill(squares < SAME_DIRECTION, 0)
    # No two unit vectors lie further apart, so the first seed is drawn evenly.
    gaps = 4 * is_real.to(points.dtype)
    seeds, is_seeded = [], []
    for draws in torch.from_numpy(random.random((k, len(points), 1), np.float32)).to(points.device):
        totals = gaps.cumsum(1)
        chosen = (totals > draws * totals[:, -1:]).int().argmax(1)
        seeds.append(chosen)
        is_seeded.append(totals[:, -1] > 0)
        gaps = gaps.minimum(squares[sets, chosen])
    return points[sets[:, None], torch.stack(seeds, 1)], torch.stack(is_seeded, 1)

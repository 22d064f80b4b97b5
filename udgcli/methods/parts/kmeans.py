"""Seeded k-means on the device, in bounded memory."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

FITTED_POINTS = 20_000
CHUNK = 16_384
ITERATIONS = 20
SAME_POINT = 1e-10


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

"""DomCLP's prototype terms."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from udgcli.losses.precision import MASKED, full_precision, unit, widen

MEAN_CONCENTRATION = 0.2
MOST_DOMAINS_IN_ONE_PRODUCT = 16


def concentrations(distances: Tensor, cluster: Tensor, clusters: int) -> Tensor:
    """phi (..., clusters), from each member's distance (..., n) to its prototype. It is 0 for an empty cluster.

    Rows whose cluster is `clusters` are padding.
    """
    zeros = distances.new_zeros(*distances.shape[:-1], clusters + 1)
    sizes = zeros.scatter_add(-1, cluster, torch.ones_like(distances))[..., :clusters]
    totals = zeros.scatter_add(-1, cluster, distances)[..., :clusters]
    phi = totals / sizes.clamp(min=1) / (sizes + 10).log()
    phi = torch.where(sizes > 1, phi, phi.amax(-1, keepdim=True)).clamp(min=1e-3).masked_fill(sizes == 0, torch.nan)
    phi = phi.clamp(phi.nanquantile(0.1, -1, keepdim=True), phi.nanquantile(0.9, -1, keepdim=True))
    return (MEAN_CONCENTRATION * phi / phi.nanmean(-1, keepdim=True)).masked_fill(sizes == 0, 0)


@full_precision
def prototype_loss(embeddings: Tensor, prototypes: Tensor, phi: Tensor, domains: Tensor, cluster: Tensor) -> Tensor:
    """L_pcl for one clustering: prototypes (D, K, dim) and phi (D, K), where phi = 0 marks an unused slot."""
    if len(prototypes) <= MOST_DOMAINS_IN_ONE_PRODUCT:
        # Scoring every domain's prototypes is then faster than copying out each row's own.
        scores = (unit(embeddings) @ unit(prototypes).flatten(0, 1).T).unflatten(1, phi.shape)
        own_scores = scores.take_along_dim(domains[:, None, None], dim=1).squeeze(1)
    else:
        own_scores = (unit(prototypes[domains]) * unit(embeddings)[:, None]).sum(2)
    own_phi = phi[domains]
    return cross_entropy((own_scores / own_phi.clamp(min=1e-6)).masked_fill(own_phi == 0, MASKED), cluster)


def prototype_mixup_loss(mixed: Tensor, prototypes: Tensor, partner: Tensor, share: float, form: str = "l2") -> Tensor:
    """L_pmix: `mixed` (B, dim) embeds the blended samples, and `prototypes` (..., B, dim) holds each row's own."""
    own = unit(prototypes)
    targets = widen(share * own + (1 - share) * own[..., partner, :])
    if form == "cosine":
        return -(unit(targets) * unit(mixed)).sum(-1).mean()
    return torch.linalg.vector_norm(targets - unit(mixed), dim=-1).mean()

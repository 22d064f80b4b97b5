"""DomCLP's prototype terms."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from udgcli.losses.precision import MASKED, full_precision, unit, widen

MEAN_CONCENTRATION = 0.2


def concentrations(distances: Tensor, cluster: Tensor, clusters: int) -> Tensor:
    """phi of each cluster, from each member's distance to its prototype. No cluster is empty."""
    sizes = torch.bincount(cluster, minlength=clusters).to(distances.dtype)
    phi = torch.zeros_like(sizes).index_add_(0, cluster, distances) / sizes / (sizes + 10).log()
    phi = torch.where(sizes > 1, phi, phi.max()).clamp(min=1e-3)
    phi = phi.clamp(phi.quantile(0.1), phi.quantile(0.9))
    return MEAN_CONCENTRATION * phi / phi.mean()


@full_precision
def prototype_loss(embeddings: Tensor, prototypes: Tensor, phi: Tensor, domains: Tensor, cluster: Tensor) -> Tensor:
    """L_pcl for one clustering: prototypes (D, K, dim) and phi (D, K), where phi = 0 marks an unused slot."""
    scores = (unit(embeddings) @ unit(prototypes).flatten(0, 1).T).unflatten(1, phi.shape)
    own_scores = scores.take_along_dim(domains[:, None, None], dim=1).squeeze(1)
    own_phi = phi[domains]
    return cross_entropy((own_scores / own_phi.clamp(min=1e-6)).masked_fill(own_phi == 0, MASKED), cluster)


def prototype_mixup_loss(mixed: Tensor, prototypes: Tensor, partner: Tensor, share: float, form: str = "l2") -> Tensor:
    """L_pmix: `mixed` (B, dim) embeds the blended samples, and `prototypes` (..., B, dim) holds each row's own."""
    own = unit(prototypes)
    targets = widen(share * own + (1 - share) * own[..., partner, :])
    if form == "cosine":
        return -(unit(targets) * unit(mixed)).sum(-1).mean()
    return torch.linalg.vector_norm(targets - unit(mixed), dim=-1).mean()

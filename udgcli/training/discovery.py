"""Finding domains in sources that have no domain labels, by DDM's robust clustering (Kalibhat et al., 2023)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from udgcli.common.ranks import from_first_rank
from udgcli.common.seeds import derive_seed
from udgcli.methods.base import Context
from udgcli.methods.parts.kmeans import kmeans, squared_distances
from udgcli.methods.parts.style import EPSILON, style_statistics
from udgcli.networks.factory import require_split
from udgcli.networks.modes import evaluating
from udgcli.training.data import TrainingSet

RESTARTS = 3


def is_clear(distances: Tensor, margin: float, rival: str) -> Tensor:
    """Whether each row's nearest centre beats the rival one by the margin. Squared distances are (n, centres)."""
    ordered = distances.sort(1).values
    return ordered[:, -1 if rival == "farthest" else min(1, ordered.shape[1] - 1)] > (1 + margin) * ordered[:, 0]


def keep_names(found: np.ndarray, earlier: np.ndarray, count: int) -> np.ndarray:
    """Renumber new clusters to overlap most with the earlier ones, so that per-domain state keeps its meaning."""
    from scipy.optimize import linear_sum_assignment

    overlap = np.bincount(found * count + earlier, minlength=count * count).reshape(count, count)
    return linear_sum_assignment(overlap, maximize=True)[1][found]


class DomainDiscovery(nn.Module):
    """Until the first clustering, all rows share one domain and none counts as known."""

    domains: Tensor
    known: Tensor

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context, settings = context, context.settings
        if settings.discovery_features == "style":
            require_split(context.backbone, context.shape, settings.backbone, "`discovery_features: style`")
        self.start = min(context.step_at(settings.discovery_warmup), settings.steps - 1)
        self.interval = max(1, context.step_at(settings.discovery_interval))
        self.register_buffer("domains", torch.zeros(context.rows, dtype=torch.long))
        self.register_buffer("known", torch.zeros(context.rows, dtype=torch.bool))

    def update(self, step: int, data: TrainingSet) -> bool:
        """Cluster if it is due, and say whether it was."""
        if step < self.start or (step - self.start) % self.interval:
            return False
        settings = self.context.settings
        with evaluating(self.context.backbone):
            points = data.embed(self._describe)
        if settings.discovery_features == "style":
            points = points.sub_(points.mean(0)).div_(points.std(0) + EPSILON)
        random = np.random.default_rng(derive_seed(self.context.seed, "discovery", step))
        tries = [squared_distances(points, kmeans(points, self.context.domains, random)[0]) for _ in range(RESTARTS)]
        distances = min(tries, key=lambda candidate: float(candidate.amin(1).sum()))
        found = keep_names(distances.argmin(1).cpu().numpy(), self.domains.numpy(), self.context.domains)
        margin = 0.5 ** ((step - self.start) // self.interval)
        known = is_clear(distances, margin, settings.discovery_margin)
        agreed = from_first_rank(torch.stack([torch.from_numpy(found).to(known.device), known.long()])).cpu()
        self.domains, self.known = agreed[0], agreed[1].bool()
        return True

    def _describe(self, samples: Tensor) -> Tensor:
        backbone = self.context.backbone
        if self.context.settings.discovery_features == "backbone":
            return normalize(backbone(samples).float())
        middle = backbone.early(samples)
        if middle[0, 0].numel() == 1:
            return middle.flatten(1)
        mean, variance = style_statistics(middle)
        return torch.cat([mean, variance.sqrt()], dim=1).flatten(1)

"""Domain-wise Contrastive Learning with Prototype Mixup (Lee, Kim and Lee, 2025)."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from udgcli.augment.draws import Values, send
from udgcli.common.console import notice
from udgcli.common.ranks import gather, own_rows
from udgcli.common.seeds import derive_seed
from udgcli.losses.contrastive import domain_wise_loss
from udgcli.losses.precision import unit
from udgcli.losses.prototypes import concentrations, prototype_loss, prototype_mixup_loss
from udgcli.methods.base import Batch, Context, Method, Terms, TrainingRows
from udgcli.methods.parts.kmeans import kmeans, stacked_kmeans
from udgcli.networks.heads import EMBEDDING, Head
from udgcli.networks.modes import evaluating
from udgcli.settings.options import DomclpSettings

PADDING = -1
MOST_DOMAINS_ONE_BY_ONE, MOST_STACKED_ROWS, DOMAINS_IN_A_STACK = 10, 256, 64


def stack_domains(domains: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Stacks of domains to cluster together, and their padded rows. One by one, many small ones would take too long."""
    names, sizes = np.unique(domains, return_counts=True)
    members = np.split(np.argsort(domains, kind="stable"), sizes.cumsum()[:-1])
    is_alone = (sizes > MOST_STACKED_ROWS) | (len(names) <= MOST_DOMAINS_ONE_BY_ONE)
    for place in np.flatnonzero(is_alone):
        yield names[[place]], members[place][None]
    # By size, so that a stack needs little padding.
    small = [place for place in np.argsort(sizes, kind="stable") if not is_alone[place]]
    for start in range(0, len(small), DOMAINS_IN_A_STACK):
        stack = small[start : start + DOMAINS_IN_A_STACK]
        rows = np.full((len(stack), sizes[stack].max()), PADDING)
        for line, place in enumerate(stack):
            rows[line, : sizes[place]] = members[place]
        yield names[stack], rows


class Domclp(Method):
    Options = DomclpSettings
    no_local_crops = ""
    capturable = True
    prototypes: Tensor
    phi: Tensor
    cluster: Tensor
    clustered_domain: Tensor

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.options = options = context.options
        self.head = Head(self.backbone.width, self.backbone.width, EMBEDDING, hidden_norm=False)
        self.weights = {"dcon": options.dcon_weight, "pcl": options.pcl_weight, "pmix": options.pmix_weight}
        self.start = context.step_at(options.warmup if options.pcl_weight or options.pmix_weight else 1)
        self.phases = (0, self.start)
        self.interval = context.steps_per_epoch * math.ceil(options.cluster_steps / context.steps_per_epoch)
        self.facts = {"first_clustering_step": self.start, "steps_between_clusterings": self.interval}
        slots = (len(options.clusters), context.domains, min(max(options.clusters), context.rows))
        self.register_buffer("prototypes", torch.zeros(*slots, EMBEDDING))
        self.register_buffer("phi", torch.zeros(slots))
        self.register_buffer("cluster", torch.zeros(len(options.clusters), context.rows, dtype=torch.long))
        # Discovery can move a row between two clusterings; its cluster still belongs to the domain that it had.
        self.register_buffer("clustered_domain", torch.zeros(context.rows, dtype=torch.long))

    def start_step(self, step: int, data: TrainingRows) -> None:
        if step < self.start or (step - self.start) % self.interval:
            return
        with evaluating(self):
            embeddings = data.embed(lambda samples: unit(self.project(self.backbone(samples))))
        self.phi.zero_()
        self.clustered_domain.copy_(torch.from_numpy(data.domains))
        for domains, rows in stack_domains(data.domains):
            self._cluster(step, embeddings, domains, rows)
        counts = (self.phi > 0).sum(2).cpu().numpy()
        is_capped = (counts > 0) & (counts < np.array(self.options.clusters)[:, None])
        if step == self.start and (capped := is_capped.any(0).sum()):
            notice(f"domclp.clusters is capped in {capped} domain(s) with fewer distinct rows than prototypes.")

    def _cluster(self, step: int, embeddings: Tensor, domains: np.ndarray, rows: np.ndarray) -> None:
        """Renew the prototypes of a stack of domains."""
        places, members = send(domains, embeddings), send(rows, embeddings)
        points, is_real = embeddings[members], members != PADDING
        for level, k in enumerate(self.options.clusters):
            random = np.random.default_rng(derive_seed(self.context.seed, "kmeans", step, domains[0], level))
            if len(domains) > 1:
                centres, cluster = stacked_kmeans(points, is_real, min(k, rows.shape[1]), random)
            else:
                centres, cluster = (found[None] for found in kmeans(points[0], k, random))
            centres, count = unit(centres), centres.shape[1]
            own_centres = centres.take_along_dim(cluster.clamp(max=count - 1)[..., None], dim=1)
            distances = (points - own_centres).norm(dim=2)
            self.prototypes[level, places, :count] = centres
            self.phi[level, places, :count] = concentrations(distances.cpu(), cluster.cpu(), count).to(self.phi)
            self.cluster[level, members[is_real]] = cluster[is_real]

    def draw(self, random: np.random.Generator, rows: int) -> np.ndarray:
        """The mixing fraction, and then each row's partner."""
        share = random.beta(self.options.mixup_alpha, self.options.mixup_alpha)
        share = max(share, 1 - share) if self.options.pmix_form == "cosine" else share
        return np.append(share, random.permutation(rows))

    def forward(self, batch: Batch) -> Terms:
        options, views = self.options, batch.views
        is_warm = batch.step >= self.start
        if mixes := is_warm and options.pmix_weight > 0:
            drawn: Values = self.draw(batch.random, len(batch.rows)) if batch.drawn is None else batch.drawn
            share, partner = drawn[0], send(drawn[1:], views).long()
        features = self.encode_with_mixes(views, partner, share) if mixes else self.encode(views)
        first, second, *mixed = self.project(features).split(len(batch.rows))

        contrast = domain_wise_loss(first, second, batch.domains, options.temperature, options.keep_anchor)
        terms = {"dcon": contrast, "pcl": contrast.new_zeros(()), "pmix": contrast.new_zeros(())}
        if is_warm:
            domains = self.clustered_domain[batch.rows]
            levels = list(zip(self.prototypes, self.phi, self.cluster[:, batch.rows], strict=True))
            losses = [prototype_loss(first, centres, phi, domains, cluster) for centres, phi, cluster in levels]
            terms["pcl"] = torch.stack(losses).mean()
            if mixes:
                targets = torch.stack([centres[domains, cluster] for centres, _, cluster in levels])
                terms["pmix"] = prototype_mixup_loss(mixed[0], targets, partner, share, options.pmix_form)
        return terms | self.local_contrast(batch, [first, second], options.temperature, by_domain=True)

    def encode_with_mixes(self, views: Tensor, partner: Tensor, share: float) -> Tensor:
        """The features of both views, and then of each first view mixed with its partner's."""
        if isinstance(views, Tensor):
            own = views[: len(views) // 2]
            mixes = torch.lerp(gather(own)[partner[own_rows(len(partner))]], own, share)
            return self.encode(torch.cat([views, mixes]))
        # Graphs of different sizes have no weighted mean, so their pooled features are mixed instead.
        features = self.encode(views)
        return torch.cat([features, torch.lerp(features[partner], features[: len(partner)], share)])

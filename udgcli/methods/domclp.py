"""Domain-wise Contrastive Learning with Prototype Mixup (Lee, Kim and Lee, 2025)."""

import math
from typing import Literal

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
from udgcli.methods.parts.kmeans import kmeans
from udgcli.networks.heads import EMBEDDING, Head
from udgcli.networks.modes import evaluating
from udgcli.settings.options import Contrastive, Count, Positive, Share, SomeItems, Weight, Width


class Domclp(Method):
    class Options(Contrastive):
        clusters: SomeItems[Width] = [10, 20, 40]
        """Prototypes per domain, one clustering for each entry."""
        warmup: Share = 0.1
        """Fraction of the run before the prototype terms start."""
        cluster_steps: Count = 50
        """Cluster every epoch, or every few epochs so that at least this many steps lie between."""
        dcon_weight: Weight = 1.0
        """Weight of domain-wise contrast."""
        pcl_weight: Weight = 1.0
        """Weight of prototypical contrast."""
        pmix_weight: Weight = 1.0
        """Weight of prototype mixup."""
        pmix_form: Literal["l2", "cosine"] = "l2"
        """l2 (the paper) or cosine (the released code, which also keeps the larger fraction for the first image)."""
        mixup_alpha: Positive = 4.0
        """The mixing fraction is drawn from Beta(alpha, alpha)."""
        keep_anchor: bool = False
        """Leave each view's similarity to itself in L_dcon's denominator, as the released code does."""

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
        capped = set()
        for domain in np.unique(data.domains):
            rows = send(np.flatnonzero(data.domains == domain), embeddings)
            points = embeddings[rows]
            for level, k in enumerate(self.options.clusters):
                random = np.random.default_rng(derive_seed(self.context.seed, "kmeans", step, domain, level))
                centres, cluster = kmeans(points, k, random)
                centres, count = unit(centres), len(centres)
                distances = (points - centres[cluster]).norm(dim=1)
                self.prototypes[level, domain, :count] = centres
                self.phi[level, domain, :count] = concentrations(distances.cpu(), cluster.cpu(), count)
                self.cluster[level, rows] = cluster
                capped |= {domain} if count < k else set()
        if capped and step == self.start:
            notice(f"domclp.clusters is capped in {len(capped)} domain(s) with fewer distinct rows than prototypes.")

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

"""Bridge Across Domains (Harary et al., 2022), with a Canny teacher or fixed Canny edges."""

import numpy as np
import torch
from torch import Tensor, nn

from udgcli.augment.draws import send
from udgcli.augment.edges import canny
from udgcli.common.ranks import own_rows
from udgcli.losses.adversarial import domain_classification_loss, reverse_gradient
from udgcli.losses.contrastive import info_nce
from udgcli.losses.precision import unit
from udgcli.methods.base import Augment, Batch, Context, Terms
from udgcli.methods.parts.momentum import MomentumMethod, moco_head
from udgcli.methods.parts.queue import Queue
from udgcli.networks.heads import critic
from udgcli.networks.mapper import EdgeMapper
from udgcli.networks.modes import evaluating
from udgcli.settings.options import BradSettings

# The encoder opposes a discriminator only while that is at least this accurate.
ACCURACY_GATE = 0.18


class Brad(MomentumMethod):
    Options = BradSettings
    balanced_batches = True
    no_local_crops = "its mappers draw the bridge at one size"

    def __init__(self, context: Context) -> None:
        self.options = options = context.options
        super().__init__(context, options, moco_head(context.backbone.width, options))
        self.weights = {"edge": options.edge_weight}
        size = self.facts["queue"] = max(1, min(options.queue, 2 * context.rows // context.domains))
        self.queues = nn.ModuleList(Queue(size) for _ in range(context.domains))
        mappers = context.domains if options.bridge == "learned" else 0
        channels, side = context.shape[:2]
        self.mappers = nn.ModuleList(EdgeMapper(channels, side, options.mapper_width) for _ in range(mappers))
        with evaluating(self.backbone), torch.no_grad():
            map_width = self.backbone.feature_map(torch.zeros(2, *context.shape)).shape[1]
        # Two discriminators, since a backbone's last map and its output can differ in width.
        self.pool_adversary, self.grid_adversary = (
            critic(width, width // 2, width // 4, context.domains, dropout=0.25)
            for width in (self.backbone.width, map_width)
        )

    def make_views(self, samples: Tensor, augment: Augment, random: np.random.Generator) -> Tensor:
        return augment(samples, 4)

    def forward(self, batch: Batch) -> Terms:
        plain_query, to_bridge_key, to_bridge_query, plain_key = batch.views.chunk(4)
        bridge_query, bridge_key, edge = self.cross(to_bridge_query, to_bridge_key, batch)
        maps = self.backbone.feature_map(torch.cat([plain_query, bridge_query.expand_as(plain_query)]))
        features = self.gathered(self.backbone.pool(maps))
        self.latest_keys = self.keys(torch.cat([bridge_key.expand_as(plain_key), plain_key]), batch.random)
        contrast = self.contrast(
            self.project(features), self.latest_keys, batch.domains.repeat(2), batch.rows.repeat(2)
        )
        grid = self.gathered(maps[len(plain_query) :].flatten(2).mT)
        return {
            "contrast": contrast.mean(),
            "edge": edge,
            "pool": self.oppose(self.pool_adversary, features[len(batch.rows) :, None], batch),
            "grid": self.oppose(self.grid_adversary, grid, batch),
        }

    def cross(self, for_query: Tensor, for_key: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Both bridge images, and the mappers' distance from the teacher."""
        taught = self.teacher(for_query)
        if not self.mappers:
            return taught, self.teacher(for_key), taught.new_zeros(())
        mapped = self.bridge(for_query, batch)
        edge = ((mapped - taught).square() if self.options.edge_error == "squared" else (mapped - taught).abs()).mean()
        if batch.step < self.context.step_at(self.options.warmup):
            return taught, self.teacher(for_key), edge
        with torch.no_grad():
            key = self.bridge(for_key, batch)
        return mapped, key, edge

    def teacher(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return canny(images)

    def bridge(self, images: Tensor, batch: Batch) -> Tensor:
        domains = batch.host_domains[own_rows(len(batch.host_domains))]
        order = np.argsort(domains, kind="stable")
        present, counts = np.unique(domains, return_counts=True)
        groups = images[send(order, images)].split(counts.tolist())
        mapped = [self.mappers[domain](group) for domain, group in zip(present, groups, strict=True)]
        return torch.cat(mapped)[send(order.argsort(), images)]

    def contrast(self, queries: Tensor, keys: Tensor, domains: Tensor, rows: Tensor) -> Tensor:
        """Each query's loss against its own domain's queue, less the entries that came from its own image."""
        negatives, origins = (torch.cat([queue.get_buffer(name) for queue in self.queues]) for name in ("keys", "tags"))
        owners = torch.arange(len(negatives), device=keys.device) // (len(negatives) // len(self.queues))
        allowed = (owners == domains[:, None]) & (origins != rows[:, None])
        return info_nce(queries, keys, negatives, self.options.temperature, allowed)

    def oppose(self, adversary: nn.Module, features: Tensor, batch: Batch) -> Tensor:
        """The loss on features (B, positions, width), which the adversary descends and the encoder ascends."""
        positions = features.shape[1]
        domains = batch.domains.repeat_interleave(positions)
        logits = adversary(reverse_gradient(unit(features.flatten(0, 1)), lambda: strength))
        strength: Tensor = self.options.adversary_weight * (
            (logits.argmax(1) == domains).float().mean() >= ACCURACY_GATE
        )
        known = None if batch.known is None else batch.known.repeat_interleave(positions)
        return domain_classification_loss(logits, domains, known)

    def end_step(self, batch: Batch) -> None:
        super().end_step(batch)
        domains, rows = np.tile(batch.host_domains, 2), batch.rows.repeat(2)
        for domain, queue in enumerate(self.queues):
            own = send(np.flatnonzero(domains == domain), rows)
            assert isinstance(queue, Queue)
            queue.push(self.latest_keys[own], rows[own])

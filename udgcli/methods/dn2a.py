"""Dual Nearest Neighbours with strong Augmentation (Liu et al., 2023), re-implemented from its description."""

from udgcli.losses.contrastive import domain_wise_loss, simclr_loss
from udgcli.losses.neighbours import find_neighbours, neighbour_loss
from udgcli.methods.base import Batch, Context, Method, Terms
from udgcli.methods.parts.queue import Queue
from udgcli.methods.simclr import simclr_head
from udgcli.settings.options import Dn2aSettings


class Dn2a(Method):
    Options = Dn2aSettings
    no_local_crops = ""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.options = context.options
        self.head = simclr_head(self.backbone.width)
        self.support = Queue(min(self.options.support, context.rows))
        self.weights = {"neighbour": self.options.neighbour_weight}
        self.facts["support"] = len(self.support.keys)

    def forward(self, batch: Batch) -> Terms:
        options, support = self.options, self.support
        first, second = self.project(self.encode(batch.views)).chunk(2)
        self.latest = first.detach()
        if options.cross_domain_negatives:
            contrast = simclr_loss(first, second, options.temperature)
        else:
            contrast = domain_wise_loss(first, second, batch.domains, options.temperature)
        within = not options.cross_domain_negatives
        terms = {"contrast": contrast, **self.local_contrast(batch, [first, second], options.temperature, within)}
        if batch.step < self.context.step_at(options.warmup):
            return terms | {"neighbour": contrast.new_zeros(())}
        neighbours, found = find_neighbours(
            first, second, batch.domains, support.keys, support.tags, options.neighbours
        )
        return terms | {"neighbour": neighbour_loss(neighbours, found, second, options.temperature)}

    def end_step(self, batch: Batch) -> None:
        self.support.push(self.latest, batch.domains)

"""SwAV (Caron et al., 2020)."""

import math

import torch
from torch import Tensor, nn

from udgcli.losses.precision import unit
from udgcli.losses.swav import swav_local_loss, swav_loss
from udgcli.methods.base import Batch, Context, Method, Terms, TrainingRows
from udgcli.methods.parts.queue import Queue
from udgcli.networks.heads import EMBEDDING, Head
from udgcli.settings.options import SwavBase, SwavSettings


class SwavWithoutQueue(Method):
    no_local_crops = ""

    def __init__(self, context: Context, options: SwavBase) -> None:
        super().__init__(context)
        self.options = options
        self.head = Head(self.backbone.width, 2 * self.backbone.width, EMBEDDING)
        self.prototypes = nn.Parameter(torch.randn(max(2, min(options.prototypes, context.rows // 4)), EMBEDDING))
        self.facts["prototypes"] = len(self.prototypes)

    def start_step(self, step: int, data: TrainingRows) -> None:
        self.prototypes.copy_(unit(self.prototypes))

    def queued(self, step: int) -> Tensor | None:
        return None

    def forward(self, batch: Batch) -> Terms:
        options = self.options
        views = self.project(self.encode(batch.views)).unflatten(0, (2, -1))
        self.latest_views = views.detach()
        is_frozen = batch.step < self.context.step_at(options.freeze)
        prototypes = self.prototypes.detach() if is_frozen else self.prototypes
        given = views, prototypes, options.temperature, options.epsilon, self.queued(batch.step)
        return {"assignment": swav_loss(*given), **self.local_term(batch, lambda small: swav_local_loss(small, *given))}


class Swav(SwavWithoutQueue):
    Options = SwavSettings

    def __init__(self, context: Context) -> None:
        options = context.options
        super().__init__(context, options)
        self.size = self.facts["queue"] = min(options.queue, context.rows // 2)
        self.first_queue, self.second_queue = Queue(self.size), Queue(self.size)
        self.fills_from = context.step_at(options.queue_start)
        self.full_from = self.fills_from + math.ceil(self.size / context.batch_size)

    def queued(self, step: int) -> Tensor | None:
        if self.size and step >= self.full_from:
            return torch.stack([self.first_queue.keys, self.second_queue.keys])
        return None

    def end_step(self, batch: Batch) -> None:
        if self.size and batch.step >= self.fills_from:
            self.first_queue.push(self.latest_views[0])
            self.second_queue.push(self.latest_views[1])

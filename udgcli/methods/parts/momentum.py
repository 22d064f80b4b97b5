"""The base of the methods that keep a momentum encoder."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from udgcli.augment.draws import send
from udgcli.methods.base import Batch, Context, Method
from udgcli.networks.heads import EMBEDDING, Head
from udgcli.settings.options import KeyedContrast, Momentum

SHUFFLED_CHUNKS = 2
SMALLEST_CHUNK = 8


def moco_head(width: int, options: KeyedContrast, layers: int = 2) -> Head:
    return Head(*[width] * layers, EMBEDDING, hidden_norm=options.head_norm, output_norm=options.head_norm)


class MomentumMethod(Method):
    head: Head

    def __init__(self, context: Context, options: Momentum, head: Head) -> None:
        super().__init__(context)
        self.head = head
        self.slow_backbone = deepcopy(self.backbone).requires_grad_(False)
        self.slow_head = deepcopy(head).requires_grad_(False)
        self.momentum = max(0.0, 1 - 1 / (options.momentum_span * context.steps))
        self.facts["momentum"] = self.momentum

    def momentum_at(self, step: int) -> float:
        return self.momentum

    @torch.no_grad()
    def keys(self, views: Tensor, random: np.random.Generator | None = None) -> Tensor:
        """The momentum encoder's embeddings of the global batch.

        Given `random`, rows pass in shuffled chunks, so that BatchNorm's statistics cannot give the positive away.
        """
        if random is None or len(views) < SHUFFLED_CHUNKS * SMALLEST_CHUNK:
            return self.slow_head(self.gathered(self.slow_backbone(views)))
        order = random.permutation(len(views))
        chunks = views[send(order, views)].tensor_split(SHUFFLED_CHUNKS)
        keys = torch.cat([self.slow_head(self.slow_backbone(chunk)) for chunk in chunks])
        return self.gathered(keys[send(order.argsort(), views)])

    def end_step(self, batch: Batch) -> None:
        slow: list[Tensor] = [*self.slow_backbone.parameters(), *self.slow_head.parameters()]
        online: list[Tensor] = [*self.backbone.parameters(), *self.head.parameters()]
        get_ema_multi_avg_fn(self.momentum_at(batch.step))(slow, online, batch.step)

"""A method and views of your own, which udg loads from this file.

udg run --params examples/own_method.yaml
"""

import torch
from torch import Tensor

from udgcli.losses.contrastive import byol_loss, simclr_loss
from udgcli.methods.base import Batch, Context, Method, Terms
from udgcli.networks.heads import Head
from udgcli.settings.base import Group


class Aligned(Method):
    """SimCLR with an extra pull between the two views."""

    class Options(Group):
        temperature: float = 0.2
        pull_weight: float = 0.1

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.head = Head(self.backbone.width, 256, 128)
        self.weights = {"pull": context.options.pull_weight}

    def forward(self, batch: Batch) -> Terms:
        first, second = self.project(self.encode(batch.views)).chunk(2)
        temperature = self.context.options.temperature
        return {"contrast": simclr_loss(first, second, temperature), "pull": byol_loss(first, second)}


def speckle(samples: Tensor) -> Tensor:
    """One view of a batch. torch's random stream is seeded by the step."""
    return samples * (torch.rand_like(samples) > 0.3)

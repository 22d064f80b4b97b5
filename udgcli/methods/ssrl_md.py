"""Self-supervised learning from multi-domain data (Feng, Xu and Tao, 2019), re-implemented from its description."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from udgcli.augment.draws import send
from udgcli.common.errors import InputError
from udgcli.losses.adversarial import domain_classification_loss, jensen_shannon_loss, reverse_gradient
from udgcli.losses.contrastive import simclr_loss
from udgcli.methods.base import Batch, Context, Method, Terms
from udgcli.methods.simclr import simclr_head
from udgcli.networks.heads import critic
from udgcli.settings.options import SsrlMdSettings

QUARTER_TURNS = 4


def domain_partners(domains: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Another row of the same domain for each row. A row that is alone in its domain gets itself."""
    shuffled = random.permutation(len(domains))
    partners = np.empty_like(shuffled)
    for domain in np.unique(domains):
        members = shuffled[domains[shuffled] == domain]
        partners[members] = np.roll(members, 1)
    return partners


class SsrlMd(Method):
    Options = SsrlMdSettings
    balanced_batches = True
    no_local_crops = ""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.options, width = context.options, self.backbone.width
        if self.options.pretext == "simclr":
            self.head = simclr_head(width)
        elif not context.has_pixels:
            raise InputError("ssrl-md cannot rotate samples that have no pixels. Set `ssrl-md.pretext: simclr`.")
        else:
            self.no_local_crops = "its rotation task has no positives"
            self.turn_classifier = nn.Linear(width, QUARTER_TURNS)
        self.adversary = critic(width, 256, context.domains)
        self.critic = critic(context.middle_shape()[0] + width, 512, 1)
        self.weights = {"domain": self.options.domain_weight, "information": self.options.information_weight}

    def forward(self, batch: Batch) -> Terms:
        views, count = batch.views, len(batch.rows)
        if self.options.pretext == "rotation":
            turns = send(batch.random.integers(QUARTER_TURNS, size=len(views)), views)
            turned = torch.stack([views.rot90(turn, (2, 3)) for turn in range(QUARTER_TURNS)])
            views = turned[turns, torch.arange(len(views), device=views.device)]
        middle = self.backbone.early(views)
        features = self.gathered(self.backbone.late(middle))
        if self.options.pretext == "rotation":
            pretext = cross_entropy(self.turn_classifier(features).float(), self.gathered(turns))
            local = {}
        else:
            first, second = self.project(features).chunk(2)
            pretext = simclr_loss(first, second, self.options.temperature)
            local = self.local_contrast(batch, [first, second], self.options.temperature)

        strength = 2 / (1 + math.exp(-10 * batch.step / self.context.steps)) - 1
        logits = self.adversary(reverse_gradient(features[:count], lambda: strength))
        own = middle[: len(middle) // 2]
        pooled = self.gathered(own.mean(tuple(range(2, own.ndim))) if own.ndim > 2 else own)
        return {
            "pretext": pretext,
            "domain": domain_classification_loss(logits, batch.domains, batch.known),
            "information": self.information(pooled, features[:count], batch),
            **local,
        }

    def information(self, pooled: Tensor, features: Tensor, batch: Batch) -> Tensor:
        partners = domain_partners(batch.host_domains, batch.random)
        matched, mismatched = (
            self.critic(torch.cat([images, features], dim=1))[:, 0]
            for images in (pooled, pooled[send(partners, pooled)])
        )
        return jensen_shannon_loss(matched, mismatched, send(partners != np.arange(len(partners)), pooled))

"""The Domain Disentanglement Module (Kalibhat et al., 2023) on SimCLR, re-implemented from its description."""

import torch
from torch import Tensor
from torch.func import functional_call

from udgcli.augment.draws import per_row, send
from udgcli.common.errors import InputError
from udgcli.losses.adversarial import domain_prefix_loss, gradient_penalty
from udgcli.losses.contrastive import simclr_loss
from udgcli.losses.precision import full_precision, masked_mean
from udgcli.methods.base import Batch, Context, Method, Terms
from udgcli.methods.simclr import simclr_head
from udgcli.networks.heads import critic
from udgcli.settings.options import DdmSettings


class Ddm(Method):
    Options = DdmSettings
    no_local_crops = ""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.options = options = context.options
        if options.prefix >= self.backbone.width:
            raise InputError(f"ddm.prefix must be below the backbone's {self.backbone.width} features. Lower it.")
        self.domain_prefix = options.prefix
        remainder = self.backbone.width - options.prefix
        self.head = simclr_head(remainder)
        self.critic = critic(remainder + context.domains, 256, 256, 1)
        self.weights = {"prefix": options.prefix_weight, "invariance": options.invariance_weight}

    def extra_optimizers(self) -> list[torch.optim.Optimizer]:
        parameters = list(self.critic.parameters())
        return [torch.optim.Adam(parameters, self.options.critic_learning_rate, fused=not parameters[0].is_mps)]

    def forward(self, batch: Batch) -> Terms:
        features = self.encode(batch.views)
        prefix, remainder = features[:, : self.domain_prefix], features[:, self.domain_prefix :]
        first, second = self.project(remainder).chunk(2)
        known = None if batch.known is None else batch.known.repeat(2)
        return {
            "contrast": simclr_loss(first, second, self.options.temperature),
            "prefix": domain_prefix_loss(prefix, batch.domains.repeat(2), self.options.prefix_temperature, known),
            **self.wasserstein_terms(remainder[: len(first)].float(), batch),
            **self.local_contrast(batch, [first, second], self.options.temperature),
        }

    @full_precision
    def wasserstein_terms(self, remainder: Tensor, batch: Batch) -> Terms:
        """The encoder's term sees a frozen critic, and the critic's term frozen features."""
        order = send(batch.random.permutation(len(remainder)), remainder)
        true = torch.eye(self.context.domains, device=remainder.device)[batch.domains]
        pairs = torch.stack([torch.cat([remainder, domains], dim=1) for domains in (true, true[order])])
        known = None if batch.known is None else batch.known & batch.known[order]

        def distance(scores: Tensor) -> Tensor:
            return masked_mean((scores[0] - scores[1])[:, 0], known)

        frozen = {name: parameter.detach() for name, parameter in self.critic.named_parameters()}
        blends = torch.lerp(pairs[0], pairs[1], per_row(batch.random.random(len(remainder)), remainder))
        penalty = self.options.gradient_penalty * gradient_penalty(self.critic, blends, known)
        return {
            "invariance": distance(functional_call(self.critic, frozen, pairs)),
            "critic": penalty - distance(self.critic(pairs.detach())),
        }

"""DARLING (Zhang et al., 2022), re-implemented from its description."""

import torch
from torch import Tensor, nn

from udgcli.losses.adversarial import domain_classification_loss
from udgcli.losses.banks import darling_loss
from udgcli.methods.base import Batch, Context, Terms, mean_over_views
from udgcli.methods.parts.bank import BankMethod
from udgcli.settings.options import DarlingSettings

PREDICTOR_WIDTH = 64


def _domain_predictor(middle: torch.Size, domains: int) -> nn.Sequential:
    layers: list[nn.Module]
    if len(middle) == 3:
        layers = [nn.Conv2d(middle[0], PREDICTOR_WIDTH, 3, 2, 1, bias=False), nn.BatchNorm2d(PREDICTOR_WIDTH)]
        layers += [nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    elif len(middle) == 2:
        layers = [nn.Conv1d(middle[0], PREDICTOR_WIDTH, 1), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten()]
    else:
        layers = [nn.Linear(middle[0], PREDICTOR_WIDTH), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(PREDICTOR_WIDTH, domains))


class Darling(BankMethod):
    Options = DarlingSettings
    no_local_crops = ""

    def __init__(self, context: Context) -> None:
        super().__init__(context, context.options, banks=context.domains)
        self.predictor = _domain_predictor(context.middle_shape(), context.domains)
        self.weights = {"domain": context.options.domain_weight}

    def forward(self, batch: Batch) -> Terms:
        first, second = batch.views.chunk(2)
        middle = self.backbone.early(first)
        queries, keys = self.project(self.gathered(self.backbone.late(middle))), self.keys(second, batch.random)
        logits = self.gathered(self.predictor(middle.detach())).float()
        log_weights = logits.detach().log_softmax(1)
        self.latest = queries.detach(), keys, log_weights

        def loss(embeddings: Tensor) -> Tensor:
            return darling_loss(embeddings, keys, self.banks, log_weights, self.options.temperature)

        return {
            "contrast": loss(queries),
            "domain": domain_classification_loss(logits, batch.domains, batch.known),
            **self.local_term(batch, mean_over_views(loss)),
        }

    def end_step(self, batch: Batch) -> None:
        super().end_step(batch)
        queries, keys, log_weights = self.latest
        with torch.enable_grad():
            banks = self.banks.detach().requires_grad_()
            loss = darling_loss(queries, keys, banks, log_weights, self.options.bank_temperature)
            (gradient,) = torch.autograd.grad(loss, banks)
        self.ascend(gradient)

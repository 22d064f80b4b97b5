"""Adversarial Contrast (Hu et al., 2021)."""

import torch

from udgcli.losses.banks import adco_bank_gradient, adco_loss
from udgcli.methods.base import Batch, Context, Terms, mean_over_views
from udgcli.methods.parts.bank import BankMethod
from udgcli.settings.options import AdcoSettings


class Adco(BankMethod):
    Options = AdcoSettings
    options: AdcoSettings
    no_local_crops = ""

    def __init__(self, context: Context) -> None:
        super().__init__(context, context.options, banks=1)

    def forward(self, batch: Batch) -> Terms:
        first, second = batch.views.chunk(2)
        orders = [(first, second), (second, first)] if self.options.symmetric else [(first, second)]
        pairs = [(self.project(self.encode(one)), self.keys(other, batch.random)) for one, other in orders]
        self.latest_pairs = [(queries.detach(), keys) for queries, keys in pairs]
        losses = [adco_loss(queries, keys, self.banks[0], self.options.temperature) for queries, keys in pairs]
        local = mean_over_views(lambda small: adco_loss(small, pairs[0][1], self.banks[0], self.options.temperature))
        return {"contrast": torch.stack(losses).mean(), **self.local_term(batch, local)}

    def end_step(self, batch: Batch) -> None:
        super().end_step(batch)
        temperature = self.options.bank_temperature
        gradients = [
            adco_bank_gradient(queries, keys, self.banks[0], temperature) for queries, keys in self.latest_pairs
        ]
        self.ascend(torch.stack(gradients).mean(0))

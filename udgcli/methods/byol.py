"""Bootstrap Your Own Latent (Grill et al., 2020)."""

import math

from torch import Tensor

from udgcli.losses.contrastive import byol_loss
from udgcli.methods.base import Batch, Context, Terms, mean_over_views
from udgcli.methods.parts.momentum import MomentumMethod
from udgcli.networks.heads import Head
from udgcli.settings.options import ByolSettings

OUTPUT = 256


class Byol(MomentumMethod):
    Options = ByolSettings
    no_local_crops = ""

    def __init__(self, context: Context) -> None:
        options = context.options
        super().__init__(context, options, Head(context.backbone.width, options.hidden, OUTPUT))
        self.predictor = Head(OUTPUT, options.hidden, OUTPUT)

    def momentum_at(self, step: int) -> float:
        return 1 - (1 - self.momentum) * (1 + math.cos(math.pi * step / self.context.steps)) / 2

    def forward(self, batch: Batch) -> Terms:
        first, second = self.predictor(self.project(self.encode(batch.views))).chunk(2)
        first_target, second_target = self.keys(batch.views).chunk(2)

        def local(small: Tensor) -> Tensor:
            predictions = self.predictor(small)
            return byol_loss(predictions, first_target) + byol_loss(predictions, second_target)

        prediction = byol_loss(first, second_target) + byol_loss(second, first_target)
        return {"prediction": prediction, **self.local_term(batch, mean_over_views(local))}

"""SimCLR v1 and v2 (Chen et al., 2020)."""

from udgcli.losses.contrastive import simclr_loss
from udgcli.methods.base import Batch, Context, Method, Terms
from udgcli.networks.heads import EMBEDDING, Head
from udgcli.settings.options import SimclrSettings


def simclr_head(width: int, layers: int = 2) -> Head:
    return Head(*[width] * layers, EMBEDDING, output_norm=True)


class TwoViewContrast(Method):
    no_local_crops = ""

    def __init__(self, context: Context, temperature: float, layers: int) -> None:
        super().__init__(context)
        self.head = simclr_head(self.backbone.width, layers)
        self.temperature = temperature

    def forward(self, batch: Batch) -> Terms:
        first, second = self.project(self.encode(batch.views)).chunk(2)
        local = self.local_contrast(batch, [first, second], self.temperature)
        return {"contrast": simclr_loss(first, second, self.temperature), **local}


class Simclr(TwoViewContrast):
    Options = SimclrSettings
    capturable = True

    def __init__(self, context: Context) -> None:
        options = context.options
        super().__init__(context, options.temperature, layers=options.version + 1)

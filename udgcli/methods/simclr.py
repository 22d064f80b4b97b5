"""SimCLR v1 and v2 (Chen et al., 2020)."""

from udgcli.losses.contrastive import simclr_loss
from udgcli.methods.base import Batch, Context, Method, Terms
from udgcli.networks.heads import EMBEDDING, Head


def simclr_head(width: int, layers: int = 2) -> Head:
    return Head(*[width] * layers, EMBEDDING, output_norm=True)


class TwoViewContrast(Method):
    def __init__(self, context: Context, temperature: float, layers: int) -> None:
        super().__init__(context)
        self.head = simclr_head(self.backbone.width, layers)
        self.temperature = temperature

    def forward(self, batch: Batch) -> Terms:
        first, second = self.project(self.encode(batch.views)).chunk(2)
        return {"contrast": simclr_loss(first, second, self.temperature)}


class Simclr(TwoViewContrast):
    def __init__(self, context: Context) -> None:
        options = context.settings.simclr
        super().__init__(context, options.temperature, layers=options.version + 1)

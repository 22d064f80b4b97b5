"""MoCo v1 and v2 (He et al., 2020; Chen et al., 2020)."""

from torch import Tensor

from udgcli.losses.contrastive import info_nce
from udgcli.methods.base import Batch, Context, Terms, mean_over_views
from udgcli.methods.parts.momentum import MomentumMethod, moco_head
from udgcli.methods.parts.queue import Queue
from udgcli.settings.options import MocoSettings


class Moco(MomentumMethod):
    Options = MocoSettings
    no_local_crops = ""

    def __init__(self, context: Context) -> None:
        options = context.options
        super().__init__(context, options, moco_head(context.backbone.width, options, layers=options.version))
        self.temperature = options.temperature
        self.queue = Queue(min(options.queue, context.rows // 2))
        self.facts["queue"] = len(self.queue.keys)

    def forward(self, batch: Batch) -> Terms:
        first, second = batch.views.chunk(2)
        self.latest_keys = self.keys(second, batch.random)

        def loss(queries: Tensor) -> Tensor:
            return info_nce(queries, self.latest_keys, self.queue.keys, self.temperature).mean()

        return {"contrast": loss(self.project(self.encode(first))), **self.local_term(batch, mean_over_views(loss))}

    def end_step(self, batch: Batch) -> None:
        super().end_step(batch)
        self.queue.push(self.latest_keys)

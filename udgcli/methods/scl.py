"""Structured Contrastive Learning, and the same network without its domain terms."""

from udgcli.losses.scl import domain_loss, hsic, semantic_loss
from udgcli.methods.base import Batch, Context, Method, Terms
from udgcli.networks.heads import EMBEDDING, Head
from udgcli.settings.options import SclSettings


class NaiveScl(Method):
    Options = SclSettings
    no_local_crops = ""
    capturable = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        width = self.backbone.width
        self.head = Head(width, width, EMBEDDING)
        # Built here too, so that the pair starts from the same weights.
        self.domain_head = Head(width, width, EMBEDDING)

    def forward(self, batch: Batch) -> Terms:
        first, second = self.project(self.encode(batch.views)).chunk(2)
        tau_s = self.context.options.tau_s
        return {"semantic": semantic_loss(first, second, tau_s), **self.local_contrast(batch, [first, second], tau_s)}


class Scl(NaiveScl):
    domain_head: Head
    no_local_crops = ""
    capturable = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.weights = {"domain": context.options.lambda1, "hsic": context.options.lambda2}

    def forward(self, batch: Batch) -> Terms:
        options = self.context.options
        features = self.encode(batch.views)
        semantic, semantic_pair = self.project(features).chunk(2)
        domain, domain_pair = self.domain_head(features).chunk(2)
        return {
            "semantic": semantic_loss(semantic, semantic_pair, options.tau_s),
            "domain": domain_loss(domain, domain_pair, batch.domains, options.tau_d, batch.known),
            "hsic": hsic(semantic, domain, options.kernel),
            **self.local_contrast(batch, [semantic, semantic_pair], options.tau_s),
        }

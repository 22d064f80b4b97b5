"""Structured Contrastive Learning, and the same network without its domain terms."""

from udgcli.losses.scl import domain_loss, hsic, semantic_loss
from udgcli.methods.base import Batch, Context, Method, Terms
from udgcli.networks.heads import EMBEDDING, Head


class NaiveScl(Method):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        width = self.backbone.width
        self.head = Head(width, width, EMBEDDING)
        # Built here too, so that the pair starts from the same weights.
        self.domain_head = Head(width, width, EMBEDDING)

    def forward(self, batch: Batch) -> Terms:
        first, second = self.project(self.encode(batch.views)).chunk(2)
        return {"semantic": semantic_loss(first, second, self.context.settings.tau_s)}


class Scl(NaiveScl):
    domain_head: Head

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.weights = {"domain": context.settings.lambda1, "hsic": context.settings.lambda2}

    def forward(self, batch: Batch) -> Terms:
        settings = self.context.settings
        features = self.encode(batch.views)
        semantic, semantic_pair = self.project(features).chunk(2)
        domain, domain_pair = self.domain_head(features).chunk(2)
        return {
            "semantic": semantic_loss(semantic, semantic_pair, settings.tau_s),
            "domain": domain_loss(domain, domain_pair, batch.domains, settings.tau_d, batch.known),
            "hsic": hsic(semantic, domain, settings.kernel),
        }

"""Style-Agnostic Networks (Nam et al., 2021), with each image's identity in place of the class label."""

import torch
from torch import Tensor, nn

from udgcli.augment.draws import send
from udgcli.common.ranks import mean_over_ranks
from udgcli.losses.adversarial import confusion_loss
from udgcli.losses.contrastive import simclr_loss
from udgcli.methods.base import Batch, Context, Method, Terms
from udgcli.methods.parts.style import randomise_content, randomise_style
from udgcli.methods.simclr import simclr_head
from udgcli.settings.options import SagnetSettings

NORM_LAYERS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.SyncBatchNorm, nn.LayerNorm, nn.GroupNorm)


class Sagnet(Method):
    Options = SagnetSettings
    no_local_crops = ""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        context.middle_shape()
        self.options = context.options
        self.head = simclr_head(self.backbone.width)
        # Only its late part runs.
        self.style_branch = context.second_backbone()
        self.style_head = simclr_head(self.backbone.width)

    def forward(self, batch: Batch) -> Terms:
        temperature, random = self.options.temperature, batch.random
        middle = self.backbone.early(batch.views)
        count = len(middle)
        restyled = randomise_style(middle, send(random.permutation(count), middle), send(random.random(count), middle))
        first, second = self.project(self.gathered(self.backbone.late(restyled))).chunk(2)

        style_only = randomise_content(middle, send(random.permutation(count), middle))
        # Cut here, so that the style loss trains the style branch alone.
        cut = style_only.detach().requires_grad_()
        style_first, style_second = self.style_head(self.gathered(self.style_branch.late(cut))).chunk(2)
        confusion = self.options.adversary_weight * confusion_loss(style_first, style_second, temperature)
        return {
            "content": simclr_loss(first, second, temperature),
            "style": simclr_loss(style_first, style_second, temperature),
            "adversary": self.for_trunk_norms(confusion, cut, style_only),
            **self.local_contrast(batch, [first, second], temperature),
        }

    def adversarial_parameters(self) -> list[nn.Parameter]:
        """The early part's norm layers, or all of it where it has none."""
        early = self.backbone.early_modules()
        layers = [layer for layer in early if isinstance(layer, NORM_LAYERS)] or early
        return list(dict.fromkeys(parameter for layer in layers for parameter in layer.parameters()))

    def for_trunk_norms(self, loss: Tensor, cut: Tensor, uncut: Tensor) -> Tensor:
        """A term with the value of `loss`, whose clipped gradient reaches the adversarial parameters and no others."""
        parameters = self.adversarial_parameters()
        with torch.autocast(cut.device.type, enabled=False):
            at_cut = torch.autograd.grad(loss, cut, retain_graph=True)
            gradients = torch.autograd.grad(uncut, parameters, at_cut, retain_graph=True, materialize_grads=True)
        gradient = mean_over_ranks(torch.cat([part.flatten() for part in gradients]))
        gradient = gradient * (self.options.adversary_clip / (gradient.norm() + 1e-12)).clamp(max=1)
        carrier = (torch.cat([parameter.flatten() for parameter in parameters]) * gradient).sum()
        return loss.detach() + (carrier - carrier.detach())

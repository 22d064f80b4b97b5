"""SimCLR and SwAV with batch styles standardization (Scalbert et al., 2023), re-implemented from its description."""

import numpy as np
import torch
from torch import Tensor

from udgcli.augment.fourier import restyle
from udgcli.common.ranks import gather
from udgcli.methods.base import Augment, Context
from udgcli.methods.simclr import TwoViewContrast
from udgcli.methods.swav import SwavWithoutQueue
from udgcli.settings.options import SimclrBssSettings, StyleWindow, SwavBssSettings

ONE_STYLE = "each of its views is the whole batch in one style, which the small ones would not share"


def one_style_views(samples: Tensor, augment: Augment, random: np.random.Generator, window: StyleWindow) -> Tensor:
    """Two views, each the whole batch in the style of one of its images."""
    everyone = gather(samples)
    ratio = window.min_ratio + (window.max_ratio - window.min_ratio) * random.random()
    references = random.choice(len(everyone), 2, replace=False)
    styled = [restyle(samples, everyone[int(row)], ratio).clamp_(0, 1) for row in references]
    return torch.cat([augment(view, 1, one_style=True) for view in styled])


class SimclrBss(TwoViewContrast):
    Options = SimclrBssSettings
    no_local_crops = ONE_STYLE

    def __init__(self, context: Context) -> None:
        super().__init__(context, context.options.temperature, layers=2)

    def make_views(self, samples: Tensor, augment: Augment, random: np.random.Generator) -> Tensor:
        return one_style_views(samples, augment, random, self.context.options)


class SwavBss(SwavWithoutQueue):
    """A queue would mix styles, so there is none."""

    Options = SwavBssSettings
    no_local_crops = ONE_STYLE

    def __init__(self, context: Context) -> None:
        super().__init__(context, context.options)

    def make_views(self, samples: Tensor, augment: Augment, random: np.random.Generator) -> Tensor:
        return one_style_views(samples, augment, random, self.context.options)

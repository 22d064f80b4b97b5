"""Stored recordings in front of a small 1-D CNN."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from udgcli.common.errors import InputError
from udgcli.datasets.store import Store
from udgcli.kinds.inputs import Inputs, rows_that_fit
from udgcli.kinds.series.spectral import Spectral
from udgcli.kinds.series.twins import Constants, zero_for_nan
from udgcli.kinds.series.views import SERIES_POLICIES, SeriesPolicy, stretch
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import own_backbone
from udgcli.networks.published import Published
from udgcli.networks.small import Staged
from udgcli.settings import Settings
from udgcli.settings.resolved import Network, Views

CNN = "series_cnn"
SHORTEST_INPUT = 32


class SeriesInputs(Inputs):
    noun, policies, mild_policy = "time series", SERIES_POLICIES, "series-mild"

    spectral: Spectral
    """The `raw` control, which also knows the channels' sizes and the usual length."""

    @classmethod
    def choices(cls, settings: Settings, shape: Sequence[int]) -> dict[str, Any]:
        return {"backbone": CNN, "augment": "series", "flip": False}

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, network: Network) -> Self:
        return cls(spectral=Spectral.fit(store, rows))

    @property
    def shape(self) -> list[int]:
        return [self.spectral.shape[0], max(SHORTEST_INPUT, self.spectral.frame)]

    def layer(self, for_views: bool = False) -> nn.Module:
        return SeriesLayer(self.spectral, self.shape[1])

    def control(self) -> nn.Module:
        return self.spectral.module()

    def backbone(self, name: str, pretrained: bool | Path, published: Published | None, **options: Any) -> Backbone:
        if name != CNN:
            raise InputError(f"Time series need the backbone {CNN}, not '{name}'. Set `backbone: auto`.")
        return own_backbone(name, series_cnn(self.shape[0]), pretrained)

    def adjust(self, policy: SeriesPolicy, views: Views) -> SeriesPolicy:
        return policy.adjusted(views.augment_exclude)

    @property
    def rows_in_a_chunk(self) -> int:
        return rows_that_fit(self.spectral.shape)

    def example(self, count: int) -> np.ndarray:
        return self.spectral.example(count)


class SeriesLayer(nn.Module):
    """Scales each channel, and stretches each recording without its padding to one length."""

    def __init__(self, spectral: Spectral, length: int) -> None:
        super().__init__()
        self.length, self.sizes = length, Constants(levels=spectral.levels, spreads=spectral.spreads)

    def forward(self, samples: Tensor) -> Tensor:
        signals = zero_for_nan((samples - self.sizes["levels"][:, None]) / self.sizes["spreads"][:, None])
        places = torch.arange(samples.shape[2], device=samples.device, dtype=torch.float32)
        last = torch.where(samples.isnan(), 0, places).amax((1, 2), keepdim=True)
        # Drawn in, so that one spike cannot swamp a batch's statistics.
        return stretch(3 * (signals / 3).asinh(), 0, last, self.length)


class MeanOverTime(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(2)


def series_cnn(channels: int) -> Staged:
    """Four strided convolutions, and the mean over time."""

    def block(inputs: int, outputs: int, size: int) -> list[nn.Module]:
        convolution = nn.Conv1d(inputs, outputs, size, stride=2, padding=size // 2, bias=False)
        return [convolution, nn.BatchNorm1d(outputs), nn.ReLU()]

    later = [*block(32, 64, 5), *block(64, 96, 5), *block(96, 128, 3)]
    return Staged(block(channels, 32, 7), later, [MeanOverTime()], 128)

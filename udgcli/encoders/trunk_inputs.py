"""A frozen trunk's features in front of a small network, which sees them much as it would a table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from udgcli.augment.policies import TABLE_POLICIES, TablePolicy
from udgcli.datasets.store import Store
from udgcli.kinds.inputs import Inputs
from udgcli.kinds.tables.scaling import TableScaling
from udgcli.networks.backbone import Backbone
from udgcli.networks.published import Published
from udgcli.networks.small import adapter
from udgcli.settings import Settings
from udgcli.settings.resolved import Network, Views


class TrunkInputs(Inputs):
    noun, policies = "frozen features", TABLE_POLICIES

    width: int
    centre: list[float] | None = None
    """Of the features in the training rows. None where nothing is trained, and they pass as they are."""
    scaling: TableScaling | None = None
    """Of the table's cells that come with the samples. They follow the features, and reach only the layer `joined`."""
    cell_weight: float = 1

    @classmethod
    def choices(cls, settings: Settings, shape: Sequence[int]) -> dict[str, Any]:
        return {"augment": "neighbours", "flip": False}

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, network: Network) -> Self:
        """The store's samples are the trunk's features."""
        centre = store.samples[rows].mean(0, "float64").tolist() if network.is_trained else None
        return cls(width=store.samples.shape[1], centre=centre)

    def with_cells(self, scaling: TableScaling, features: np.ndarray) -> Self:
        """`features` are those of the training rows, whose spread the scaled cells are matched to."""
        spread = 1 if self.centre else float(np.sqrt(features.var(0).sum())) or 1
        return self.model_copy(update={"scaling": scaling, "cell_weight": spread * scaling.beside_unit_vector})

    @property
    def shape(self) -> list[int]:
        return [self.width]

    def layer(self, for_views: bool = False) -> nn.Module:
        layer = UnitLayer(self.centre) if self.centre else nn.Identity()
        return nn.Sequential(FirstColumns(self.width), layer) if self.scaling else layer

    def control(self) -> nn.Module | None:
        return WithCells(self.layer(), self.scaling, self.cell_weight) if self.scaling else None

    def backbone(self, name: str, pretrained: bool | Path, published: Published | None, **options: Any) -> Backbone:
        return adapter(self.width)

    def adjust(self, policy: TablePolicy, views: Views) -> TablePolicy:
        return policy.adjusted(views.augment_exclude, np.arange(self.width))


class UnitLayer(nn.Module):
    """Frozen features, centred on the training rows and scaled to unit length."""

    centre: Tensor

    def __init__(self, centre: list[float]) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(centre), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return normalize(features - self.centre)


class FirstColumns(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def forward(self, rows: Tensor) -> Tensor:
        return rows[:, : self.count]


class WithCells(nn.Module):
    """Rows that end in a table's cells in, and `layer`'s output beside the scaled cells out."""

    def __init__(self, layer: nn.Module, scaling: TableScaling, weight: float) -> None:
        super().__init__()
        self.layer, self.scaling, self.count, self.weight = layer, scaling.module(), scaling.width, weight

    def forward(self, rows: Tensor) -> Tensor:
        return torch.cat([self.layer(rows), self.weight * self.scaling(rows[:, -self.count :])], 1)

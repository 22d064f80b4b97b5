"""A table's rows in front of a network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from udgcli.augment.policies import TABLE_POLICIES, TablePolicy
from udgcli.common.errors import InputError
from udgcli.datasets.store import Store
from udgcli.kinds.inputs import Inputs
from udgcli.kinds.tables.scaling import IS_MISSING, LARGEST_VALUE, NUMBER, TableScaling, fit_scaling
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import MLP, own_backbone
from udgcli.networks.published import Published
from udgcli.networks.small import mlp
from udgcli.settings import Settings
from udgcli.settings.resolved import Network, Views


class TableInputs(Inputs):
    noun, policies, mild_policy = "a table", TABLE_POLICIES, "table-noise"

    scaling: TableScaling

    @classmethod
    def choices(cls, settings: Settings, shape: Sequence[int]) -> dict[str, Any]:
        return {"backbone": MLP, "augment": "table-drift", "flip": False}

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, network: Network) -> Self:
        return cls(scaling=fit_scaling(store.samples, rows, store.meta.columns, network))

    @property
    def shape(self) -> list[int]:
        return [len(self.scaling.column)]

    def layer(self, for_views: bool = False) -> nn.Module:
        return ScalingLayer(self.scaling)

    def backbone(self, name: str, pretrained: bool | Path, published: Published | None, **options: Any) -> Backbone:
        if name != MLP:
            raise InputError(f"A table needs the backbone mlp, not '{name}'. Set `backbone: auto`.")
        return own_backbone(name, mlp(*self.shape), pretrained)

    def adjust(self, policy: TablePolicy, views: Views) -> TablePolicy:
        return policy.adjusted(views.augment_exclude, np.array(self.scaling.column))

    def example(self, count: int) -> np.ndarray:
        return self.scaling.example(count)


class ScalingLayer(nn.Module):
    """Stored rows (n, columns) in, network inputs (n, inputs) out."""

    column: Tensor
    code: Tensor
    fill: Tensor
    centre: Tensor
    scale: Tensor
    squashed_centre: Tensor
    squashed_scale: Tensor

    def __init__(self, scaling: TableScaling) -> None:
        super().__init__()
        for name, values in scaling.model_dump(exclude={"width"}).items():
            dtype = torch.long if name == "column" else torch.float32
            self.register_buffer(name, torch.tensor(values, dtype=dtype), persistent=False)

    def forward(self, rows: Tensor) -> Tensor:
        cells = rows.index_select(1, self.column)
        scores = (torch.where(cells.isfinite(), cells, self.fill) - self.centre) / self.scale
        if len(self.squashed_scale):
            scores = (scores.asinh() - self.squashed_centre) / self.squashed_scale
        indicators = torch.where(self.code == IS_MISSING, (~cells.isfinite()).float(), (cells == self.code).float())
        return torch.where(self.code == NUMBER, scores.clamp(-LARGEST_VALUE, LARGEST_VALUE), indicators)

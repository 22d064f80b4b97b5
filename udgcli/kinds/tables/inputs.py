"""A table's rows in front of a network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import nn

from udgcli.augment.policies import TABLE_POLICIES, TablePolicy
from udgcli.common.errors import InputError
from udgcli.datasets.store import Store
from udgcli.kinds.inputs import Inputs
from udgcli.kinds.tables.scaling import TableScaling, fit_scaling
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
        return self.scaling.module()

    def backbone(self, name: str, pretrained: bool | Path, published: Published | None, **options: Any) -> Backbone:
        if name != MLP:
            raise InputError(f"A table needs the backbone mlp, not '{name}'. Set `backbone: auto`.")
        return own_backbone(name, mlp(*self.shape), pretrained)

    def adjust(self, policy: TablePolicy, views: Views) -> TablePolicy:
        return policy.adjusted(views.augment_exclude, np.array(self.scaling.column))

    def example(self, count: int) -> np.ndarray:
        return self.scaling.example(count)

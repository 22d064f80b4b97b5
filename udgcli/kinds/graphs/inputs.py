"""Stored graphs in front of a network."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from udgcli.common.errors import InputError
from udgcli.datasets.store import Store
from udgcli.kinds.graphs.batches import GraphBatch
from udgcli.kinds.graphs.extra import require_extra
from udgcli.kinds.graphs.features import GraphFeatures, encode, fit_graph_features
from udgcli.kinds.graphs.packed import PackedGraphs
from udgcli.kinds.graphs.views import GRAPH_POLICIES, GraphPolicy
from udgcli.kinds.inputs import Inputs
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import own_backbone
from udgcli.networks.published import Published
from udgcli.settings import Settings
from udgcli.settings.resolved import Network, Views

GRAPH_NETWORKS = ("gin", "gcn")


class GraphInputs(Inputs):
    noun, policies, mild_policy = "graphs", GRAPH_POLICIES, "graph-mild"

    features: GraphFeatures

    @classmethod
    def choices(cls, settings: Settings, shape: Sequence[int]) -> dict[str, Any]:
        return {"backbone": "gin", "augment": "graph", "flip": False}

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, network: Network) -> Self:
        return cls(features=fit_graph_features(store.samples[rows], store.meta.columns, network))

    @property
    def shape(self) -> list[int]:
        return self.features.shape

    def layer(self, for_views: bool = False) -> nn.Module:
        return GraphLayer(self.features)

    def control(self) -> nn.Module:
        return GraphControl(self.features)

    def backbone(self, name: str, pretrained: bool | Path, published: Published | None, **options: Any) -> Backbone:
        if name not in GRAPH_NETWORKS:
            raise InputError(f"Graphs need the backbone gin or gcn, not '{name}'. Set `backbone: auto`.")
        require_extra("torch_geometric")
        from udgcli.kinds.graphs.networks import GraphNetwork

        return own_backbone(name, GraphNetwork(name, *self.shape), pretrained)

    def adjust(self, policy: GraphPolicy, views: Views) -> GraphPolicy:
        return policy.adjusted(views.augment_exclude)

    def batch(self, samples: PackedGraphs) -> Tensor:
        """A GraphBatch passes for a tensor."""
        return cast(
            Tensor, GraphBatch(samples.sizes, samples.nodes, samples.edges, samples.edge_values, cells=samples.cells)
        )

    @property
    def rows_in_a_chunk(self) -> int:
        return 128


class GraphLayer(nn.Module):
    """Stored graphs in, graphs of network inputs out. An edge's first value is its weight."""

    def __init__(self, features: GraphFeatures) -> None:
        super().__init__()
        self.features = features

    def forward(self, graphs: GraphBatch) -> GraphBatch:
        features, stored = self.features, graphs.edge_values
        weights = stored / features.weight_scale if features.weight_scale else np.ones((len(stored), 1), np.float32)
        edge_values = np.hstack([weights, encode(stored, features.edges)])
        return replace(graphs, nodes=encode(graphs.nodes, features.nodes), edge_values=edge_values)


class GraphControl(nn.Module):
    """Stored graphs in, the vectors (graphs, width) of the `raw` control out."""

    def __init__(self, features: GraphFeatures) -> None:
        super().__init__()
        self.features = features

    def forward(self, graphs: GraphBatch) -> Tensor:
        return torch.from_numpy(self.features(graphs)).to(graphs.device)

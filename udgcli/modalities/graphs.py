"""Graphs: one graph is one sample."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from udgcli.modalities.base import Listing, Modality
from udgcli.settings.resolved import Network, Views

if TYPE_CHECKING:
    import numpy as np

    from udgcli.augment.graphs import GraphPolicy
    from udgcli.augment.policies import Policy
    from udgcli.datasets.store import Column, Store
    from udgcli.networks.encoder import EncoderSpec


class Graphs(Modality):
    noun, reader, controls = "graphs", "udgcli.datasets.graphs.reader:read_graphs", ("raw",)

    def read_new(
        self,
        source: Any,
        shape: Sequence[int],
        columns: Sequence["Column"],
        reading: dict[str, Any],
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[list[str], Any]]:
        from udgcli.datasets.graphs.new_graphs import read_new_graphs

        return read_new_graphs(source, columns, reading, skip_unreadable)

    def list_new(
        self, source: Any, columns: Sequence["Column"], reading: dict[str, Any], classes: Sequence[str]
    ) -> Listing:
        from udgcli.datasets.graphs.new_graphs import open_graphs

        found = open_graphs(source, reading)
        if found.rows:
            return Listing(found, found.ids, found.rows, files=[file.path for file in found.rows.files])
        return Listing(found, found.ids, labels=found.folder_labels(classes, reading))

    def describe(self, shape: Sequence[int]) -> str:
        return "one graph each"

    def choices(self, backbone: str, pretrained: bool | str, shape: Sequence[int]) -> dict[str, Any]:
        return {"backbone": "gin", "augment": "graph", "flip": False}

    def input_layer(self, network: Network, store: "Store", rows: "np.ndarray") -> "EncoderSpec":
        from udgcli.networks.encoder import EncoderSpec
        from udgcli.networks.graph_inputs import fit_graph_features

        features = fit_graph_features(store.samples[rows], store.meta.columns)
        return EncoderSpec(backbone=network.backbone, shape=store.meta.shape, graphs=features)

    def policies(self) -> Mapping[str, "Policy"]:
        from udgcli.augment.graphs import GRAPH_POLICIES

        return GRAPH_POLICIES

    def adjust(self, policy: "GraphPolicy", views: Views, encoder: "EncoderSpec") -> "Policy":
        return policy.adjusted(views.augment_exclude)

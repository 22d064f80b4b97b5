"""The scaling of nodes and edges, and the fixed vectors of a whole graph."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from udgcli.datasets.store import Column, Store
from udgcli.kinds.features import Features
from udgcli.kinds.graphs.packed import DEGREE, IDENTITY, MORGAN_BITS, MORGAN_COLUMNS, WEIGHT, PackedGraphs
from udgcli.kinds.tables.scaling import TableScaling, fit_other_columns, fit_scaling
from udgcli.settings import Settings
from udgcli.settings.evaluation import ScalingSettings

MOST_CATEGORIES = 2000
# In standard deviations.
LARGEST_VALUE = 10
# The weights at a node add up to about this, as a molecule's bonds do, so that a node's own features still count.
USUAL_STRENGTH = 2


class Feature(BaseModel):
    """One stored column: an indicator for each of its `codes`, or else a standard score."""

    column: int
    codes: list[int] = []
    centre: float = 0
    scale: float = 1


class GraphFeatures(Features):
    nodes: list[Feature]
    edges: list[Feature]
    weight_scale: float | None = None
    """What weights are divided by, where the edges have any."""
    control: Literal["fingerprint", "matrix", "counts", "degrees"]
    scaling: TableScaling | None = None
    """Of the table's other columns, which follow the graph's own vector."""

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, settings: Settings) -> "GraphFeatures":
        return fit_graph_features(store.samples[rows], store.meta.columns, settings)

    def __call__(self, graphs: PackedGraphs) -> np.ndarray:
        if self.control == "matrix":
            side = len(graphs.nodes) // len(graphs)
            row, column = graphs.edges.T.astype(np.int64)
            vectors = np.zeros((len(graphs), side * (side - 1) // 2), np.float32)
            vectors[graphs.graph_of_edge, row * (2 * side - row - 1) // 2 + column - row - 1] = graphs.edge_values[:, 0]
        elif self.control == "fingerprint":
            bits = graphs.nodes[:, -len(MORGAN_COLUMNS) :].astype(np.int64)
            places = (bits + graphs.graph_of_node[:, None] * MORGAN_BITS)[bits >= 0]
            vectors = np.log1p(np.bincount(places, minlength=len(graphs) * MORGAN_BITS)).reshape(len(graphs), -1)
        else:
            counted = [feature for feature in self.nodes if feature.codes or self.control == "degrees"]
            # Plain counts grow with a graph's size, and a linear probe on them fails at other sizes.
            sums = np.add.reduceat(encode(graphs.nodes, counted), graphs.offsets[:, 0])
            vectors = np.sign(sums) * np.log1p(np.abs(sums))
        if self.scaling:
            vectors = np.hstack([vectors, self.scaling(graphs.cells)])
        return vectors.astype(np.float32)

    @property
    def shape(self) -> list[int]:
        """The number of inputs for a node and for an edge, besides its weight."""
        return [sum(len(feature.codes) or 1 for feature in features) for features in (self.nodes, self.edges)]


class Descriptors(Features):
    """A table with a row for each graph: the other columns, RDKit's descriptors of a molecule, and a few sizes."""

    averaged: list[Feature]
    """The node features whose mean over a graph stands in for descriptors, where there are none."""
    scaling: TableScaling

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, settings: Settings) -> "Descriptors":
        graphs, columns = store.samples[rows], store.meta.columns
        others, own = columns[: graphs.cells.shape[1]], columns[graphs.cells.shape[1] :]
        averaged = [] if graphs.descriptors.shape[1] else _fit(graphs.nodes, own[: graphs.shape[1]])
        averaged = [feature for feature in averaged if own[feature.column].name != IDENTITY]
        table = _as_table(graphs, averaged)
        numbers = [Column(name=str(place), kind="number") for place in range(len(others), table.shape[1])]
        return cls(averaged=averaged, scaling=fit_scaling(table, np.arange(len(table)), others + numbers, settings))

    def __call__(self, graphs: PackedGraphs) -> np.ndarray:
        return self.scaling(_as_table(graphs, self.averaged)).astype(np.float32)


def _as_table(graphs: PackedGraphs, averaged: Sequence[Feature]) -> np.ndarray:
    nodes, edges = graphs.sizes.T
    means = np.add.reduceat(encode(graphs.nodes, averaged), graphs.offsets[:, 0]) / nodes[:, None]
    sizes = np.column_stack([np.log(nodes), np.log1p(edges), edges / nodes])
    return np.hstack([graphs.cells, graphs.descriptors, sizes, means]).astype(np.float32)


def fit_graph_features(graphs: PackedGraphs, columns: Sequence[Column], settings: ScalingSettings) -> GraphFeatures:
    """A category that these graphs lack will have no indicator."""
    others, columns = columns[: graphs.cells.shape[1]], columns[graphs.cells.shape[1] :]
    scaling = fit_other_columns(graphs.cells, np.arange(len(graphs)), others, settings)
    names, split = [column.name for column in columns], graphs.shape[1]
    by_column = {MORGAN_COLUMNS[0]: "fingerprint", IDENTITY: "matrix", DEGREE: "degrees"}
    strength = 2 * np.abs(graphs.edge_values).sum(dtype=np.float64) / len(graphs.nodes)
    return GraphFeatures(
        nodes=_fit(graphs.nodes, columns[:split]),
        edges=_fit(graphs.edge_values, columns[split:]),
        weight_scale=(strength / USUAL_STRENGTH or 1) if WEIGHT in names else None,
        control=next((control for name, control in by_column.items() if name in names), "counts"),
        scaling=scaling,
    )


def _fit(values: np.ndarray, columns: Sequence[Column]) -> list[Feature]:
    features = []
    for place, column in enumerate(columns):
        known = values[np.isfinite(values[:, place]), place].astype(np.float64)
        if column.name in (*MORGAN_COLUMNS, WEIGHT) or not len(known):
            continue
        if column.kind == "category":
            codes, counts = np.unique(known, return_counts=True)
            commonest = np.sort(codes[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]])
            features.append(Feature(column=place, codes=commonest.astype(int).tolist()))
        elif known.min() < known.max():
            features.append(Feature(column=place, centre=known.mean(), scale=known.std()))
    return features


def encode(values: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    blocks = [np.zeros((len(values), 0), np.float32)]
    for feature in features:
        cells = values[:, feature.column, None]
        if feature.codes:
            blocks.append(cells == np.array(feature.codes, np.float32))
        else:
            blocks.append(np.nan_to_num((cells - feature.centre) / feature.scale).clip(-LARGEST_VALUE, LARGEST_VALUE))
    return np.concatenate(blocks, axis=1, dtype=np.float32)

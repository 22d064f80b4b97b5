"""GraphCL's views (You et al., 2020), cut from a whole batch at once."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from udgcli.augment.draws import Draws
from udgcli.kinds.graphs.packed import PackedGraphs

OPERATIONS = ("drop_nodes", "drop_edges", "mask", "subgraph")


@dataclass(frozen=True)
class GraphPolicy:
    """Each view takes one of the operations, which touches `share` of the nodes or edges."""

    share: float = 0
    chosen_from: tuple[str, ...] = OPERATIONS
    max_rotation = 0.0

    def __call__(self, graphs: Any, draws: Draws, one_style: bool = False) -> Any:
        views = graphs.joined([graphs] * draws.views)
        if not self.operations:
            return views
        values = draws.unit(3)
        operation = np.array(self.operations)[(values[:, 0] * len(self.operations)).astype(np.int64)]
        seeds = (values[:, 1:] * 2**24).astype(np.uint64) @ np.array([2**24, 1], np.uint64)
        node_draws, edge_draws = _uniform(seeds, views.sizes[:, 0]), _uniform(~seeds, views.sizes[:, 1])
        graph, counts = views.graph_of_node, views.sizes[:, 0]

        # The nodes in the order in which they are kept: at random, or as a subgraph grows.
        lateness = _growth(views, operation == "subgraph", node_draws, edge_draws)
        place = np.empty(len(graph), np.int64)
        place[np.argsort(graph + lateness / (1 + lateness.max()))] = np.arange(len(graph)) - views.offsets[graph, 0]
        # Rounded at random, so that small graphs change too. One node always stays.
        kept = np.maximum(1, counts - np.floor(self.share * counts + values[:, 2]))
        is_touched = (place >= kept[graph]) & (operation != "drop_edges")[graph]
        is_masked = is_touched & (operation == "mask")[graph]
        views.nodes[is_masked] = 0
        is_dropped = (edge_draws < self.share) & np.repeat(operation == "drop_edges", views.sizes[:, 1])
        return views.keeping(~is_touched | is_masked, ~is_dropped)

    @property
    def operations(self) -> list[str]:
        return list(self.chosen_from) if self.share else []

    def adjusted(self, excluded: Collection[str]) -> "GraphPolicy":
        return replace(self, chosen_from=tuple(name for name in self.chosen_from if name not in excluded))


def _uniform(seeds: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`count` draws in [0, 1) from each seed, by SplitMix64, so that a graph's draws do not depend on its batch."""
    step = np.uint64(0x9E3779B97F4A7C15)
    starts = (counts.cumsum() - counts).astype(np.uint64)
    state = np.repeat(seeds - starts * step, counts) + np.arange(1, counts.sum() + 1, dtype=np.uint64) * step
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    return (state >> np.uint64(40)).astype(np.float32) / np.float32(2**24)


def _growth(graphs: PackedGraphs, grows: np.ndarray, node_draws: np.ndarray, edge_draws: np.ndarray) -> np.ndarray:
    """In the graphs that `grows` marks, each node's distance from a random root over edges of random length.

    The nearest nodes form a connected subgraph. Other components come last. Other graphs keep their draws.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    if not grows.any():
        return node_draws.astype(np.float64)
    first, counts = graphs.offsets[grows, 0], graphs.sizes[grows, 0]
    roots = first + (node_draws[first].astype(np.float64) * counts).astype(np.int64)
    edges = np.flatnonzero(np.repeat(grows, graphs.sizes[:, 1]))
    ends = graphs.ends.take(edges, 1).astype(np.int32)
    lengths = csr_array((edge_draws[edges] + 1e-3, tuple(ends)), shape=(len(node_draws),) * 2, dtype=np.float64)
    distance = dijkstra(lengths, directed=False, indices=roots, min_only=True)
    return np.where(np.isfinite(distance), 1 - 1 / (1 + distance), 1.0 + node_draws.astype(np.float64))


GRAPH_POLICIES = {"graph": GraphPolicy(0.2), "graph-mild": GraphPolicy(0.1), "none": GraphPolicy()}

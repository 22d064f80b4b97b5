"""Graphs of any sizes, end to end in flat arrays."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from udgcli.common.arrays import save_array

_PART_FILES = {"nodes": "nodes.npy", "edges": "edges.npy", "edge_values": "edge_values.npy"}
# With a row for each graph.
_ROW_FILES = {"cells": "cells.npy", "descriptors": "descriptors.npy"}
ARRAY_FILES = _PART_FILES | _ROW_FILES
# The columns that have a meaning of their own.
ELEMENT, IDENTITY, DEGREE, NODE_LABEL, WEIGHT = "element", "identity", "degree", "node label", "weight"
MORGAN_COLUMNS = ("Morgan bit at radius 0", "Morgan bit at radius 1", "Morgan bit at radius 2")
MORGAN_BITS = 2048


def _nothing() -> np.ndarray:
    return np.zeros((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class PackedGraphs:
    """Undirected graphs, which can be sliced and indexed like the rows of an array."""

    sizes: np.ndarray
    """int64 (graphs, 2): the number of nodes and of edges."""
    nodes: np.ndarray
    """float32 (nodes, node columns)."""
    edges: np.ndarray
    """int32 (edges, 2): each edge once, with its ends counted from its own graph's first node."""
    edge_values: np.ndarray
    """float32 (edges, edge columns)."""
    cells: np.ndarray = field(default_factory=_nothing, kw_only=True)
    """float32 (graphs, table columns): the other columns of a table of molecules."""
    descriptors: np.ndarray = field(default_factory=_nothing, kw_only=True)
    """float32 (graphs, descriptors)."""

    def __post_init__(self) -> None:
        for name in _ROW_FILES:
            if not getattr(self, name).shape[1]:
                object.__setattr__(self, name, np.zeros((len(self), 0), np.float32))

    @classmethod
    def single(cls, nodes: Any, edges: Any, edge_values: Any) -> Self:
        """One graph."""
        arrays = np.asarray(nodes, np.float32), np.asarray(edges, np.int32), np.asarray(edge_values, np.float32)
        return cls(np.array([[len(nodes), len(edges)]], np.int64), *arrays)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = ("sizes", *ARRAY_FILES)
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return replace(parts[0], **arrays)

    @classmethod
    def open(cls, samples_path: Path) -> Self:
        """What `save` wrote, memory-mapped."""
        arrays = (np.asarray(np.load(samples_path.with_name(name), mmap_mode="r")) for name in _PART_FILES.values())
        paths = {name: samples_path.with_name(file) for name, file in _ROW_FILES.items()}
        rows = {name: np.load(path) for name, path in paths.items() if path.exists()}
        return cls(np.load(samples_path)[:, :2], *arrays, **rows)

    def save(self, samples_path: Path) -> None:
        """Each graph's row in `samples_path` is its sizes and its digest, so that file's hash covers the others."""
        save_array(samples_path, np.column_stack([self.sizes, self.digests()]))
        for array, name in ARRAY_FILES.items():
            save_array(samples_path.with_name(name), getattr(self, array))

    def digests(self) -> np.ndarray:
        """int64 (graphs, 2): a hash of each graph as it is numbered."""
        rows = zip(self.each(), self.cells, self.descriptors, strict=True)
        contents = (b"".join(part.tobytes() for part in (*graph, *values)) for graph, *values in rows)
        hashes = (hashlib.blake2b(content, digest_size=16) for content in contents)
        return np.frombuffer(b"".join(found.digest() for found in hashes), "<i8").reshape(-1, 2)

    def each(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The nodes, edges and edge values of each graph."""
        for (node, edge), (last_node, last_edge) in zip(self.offsets, self.offsets + self.sizes, strict=True):
            yield self.nodes[node:last_node], self.edges[edge:last_edge], self.edge_values[edge:last_edge]

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: Any) -> Self:
        sizes, offsets = self.sizes[rows].reshape(-1, 2), self.offsets[rows].reshape(-1, 2)
        nodes, edges = (ranges(starts, counts) for starts, counts in zip(offsets.T, sizes.T, strict=True))
        return replace(
            self,
            sizes=sizes,
            nodes=self.nodes.take(nodes, 0),
            edges=self.edges.take(edges, 0),
            edge_values=self.edge_values.take(edges, 0),
            cells=np.atleast_2d(self.cells[rows]),
            descriptors=np.atleast_2d(self.descriptors[rows]),
        )

    def take(self, rows: np.ndarray, axis: int = 0) -> Self:
        return self[rows]

    @property
    def shape(self) -> tuple[int, int, int]:
        """(graphs, node columns, edge columns)."""
        return len(self), self.nodes.shape[1], self.edge_values.shape[1]

    @property
    def nbytes(self) -> int:
        return self.nodes.nbytes + self.edges.nbytes + self.edge_values.nbytes

    @cached_property
    def offsets(self) -> np.ndarray:
        """(graphs, 2): the position of each graph's first node and first edge."""
        return self.sizes.cumsum(0) - self.sizes

    @cached_property
    def graph_of_node(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.sizes[:, 0])

    @cached_property
    def graph_of_edge(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.sizes[:, 1])

    @cached_property
    def ends(self) -> np.ndarray:
        """(2, edges): the ends as positions in `nodes`."""
        return np.add(self.edges.T, np.repeat(self.offsets[:, 0], self.sizes[:, 1]), order="C")

    def keeping(self, nodes: np.ndarray, edges: np.ndarray) -> Self:
        """Only the nodes and edges that these masks mark. An edge goes with either of its ends."""
        kept = np.flatnonzero(edges & nodes[self.ends[0]] & nodes[self.ends[1]])
        before = np.r_[0, nodes.cumsum()]
        numbers = (before[:-1] - before[self.offsets[:, 0]][self.graph_of_node]).astype(np.int32)
        counts = np.diff(before[self.offsets[:, 0]], append=before[-1])
        return replace(
            self,
            sizes=np.column_stack([counts, np.diff(kept.searchsorted(self.offsets[:, 1]), append=len(kept))]),
            nodes=self.nodes[nodes],
            edges=numbers[self.ends.take(kept, 1)].T,
            edge_values=self.edge_values.take(kept, 0),
        )


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each pair, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)

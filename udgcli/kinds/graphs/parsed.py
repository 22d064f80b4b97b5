"""What the three readers of graphs share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from udgcli.common.console import progress
from udgcli.common.errors import InputError, some
from udgcli.datasets import limits
from udgcli.datasets.store import Column
from udgcli.kinds.graphs.packed import DEGREE, PackedGraphs

T = TypeVar("T")
LARGEST_DEGREE = 64
DEGREE_COLUMNS = [Column(name=DEGREE, kind="category"), Column(name="log degree", kind="number")]


class Unreadable(Exception):
    """Why one sample is no graph."""


@dataclass
class Parsed:
    graphs: PackedGraphs
    columns: list[Column]
    """The nodes', and then the edges'. A category is stored as the source's own whole number."""
    rows: list[int]
    """The samples that could be read."""
    failures: list[str] = field(default_factory=list)
    """The others, each with its place and cause."""
    notices: list[str] = field(default_factory=list)

    def take(self, rows: Sequence[int]) -> "Parsed":
        return replace(self, graphs=self.graphs[np.asarray(rows)], rows=[self.rows[row] for row in rows])

    def check(self, skip: bool, remedy: str) -> None:
        """Stop at unreadable samples, or count them."""
        if not self.failures:
            return
        if not skip:
            raise InputError(f"Cannot read {self.failed}. Correct or remove them, or {remedy}.")
        self.notices.append(f"Skipped as unreadable {self.failed}.")

    @property
    def failed(self) -> str:
        return f"{len(self.failures):,} of {len(self.failures) + len(self.rows):,} graphs: {some(self.failures, 5)}"


def parse_each(
    items: Sequence[T], parse: Callable[[T], PackedGraphs], where: Callable[[int], str], columns: list[Column]
) -> Parsed:
    """`parse` gives one graph, or raises Unreadable."""
    graphs, rows, failures, totals = [], [], [], np.zeros(2, np.int64)
    with progress("Reading graphs", len(items)) as advance:
        for row, item in enumerate(items):
            try:
                graphs.append(parse(item))
            except Unreadable as cause:
                failures.append(f"{where(row)} ({cause})")
            else:
                rows.append(row)
                totals += graphs[-1].sizes[0]
                check_sizes(where(row), graphs[-1].sizes[0], totals)
            advance(row + 1)
    if not graphs:
        raise InputError(f"Cannot read any of the {len(items):,} graphs: {some(failures, 5)}. Correct them.")
    return Parsed(PackedGraphs.joined(graphs), columns, rows, failures)


def check_sizes(name: str, sizes: np.ndarray, totals: np.ndarray) -> None:
    """`sizes` and `totals` count the nodes and edges of one graph, and of the source."""
    limits.check_limit(name, sizes[0], limits.GRAPH_NODES, "nodes in a graph", "Remove it.")
    limits.check_limit(name, sizes[1], limits.GRAPH_EDGES, "edges in a graph", "Remove it, or its weakest edges.")
    limits.check_limit("The source", totals[0], limits.ALL_NODES, "nodes", "Use a part of it.")
    limits.check_limit("The source", totals[1], limits.ALL_EDGES, "edges", "Use a part of it, or drop weak edges.")


def degree_values(ends: np.ndarray, nodes: int) -> np.ndarray:
    """(nodes, 2), for DEGREE_COLUMNS."""
    degree = np.bincount(ends.ravel(), minlength=nodes)
    return np.column_stack([degree.clip(max=LARGEST_DEGREE), np.log1p(degree)])

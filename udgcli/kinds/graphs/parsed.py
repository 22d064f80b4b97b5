"""What the three readers of graphs share."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from udgcli.common.console import progress
from udgcli.common.errors import InputError, some
from udgcli.datasets import limits
from udgcli.datasets.names import quoted
from udgcli.datasets.store import Column
from udgcli.kinds.graphs.packed import DEGREE, PackedGraphs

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
    smiles: list[str] = field(default_factory=list)
    """For each molecule, the string that all its spellings share."""
    scaffolds: list[str] = field(default_factory=list)
    """For each molecule, where they were asked for."""

    def take(self, rows: Sequence[int]) -> "Parsed":
        return replace(self, graphs=self.graphs[np.asarray(rows)], rows=[self.rows[row] for row in rows])

    def report(self, skip: bool, remedy: str) -> list[str]:
        """Stop at unreadable samples, or give the notice that counts them."""
        if self.failures and not skip:
            raise InputError(f"Cannot read {self.failed}. Correct or remove them, or {remedy}.")
        return [f"Skipped as unreadable {self.failed}."] if self.failures else []

    def under_columns(self, columns: Sequence[Column]) -> PackedGraphs:
        """The graphs, if they have a model's columns. Graphs without an edge may lack those of the edges."""
        graphs, trained = self.graphs, [column.name for column in columns]
        found = [column.name for column in self.columns]
        if not len(graphs.edges):
            found += [name for name in trained if name.startswith("edge") and name not in found]
            graphs = replace(graphs, edge_values=np.zeros((0, len(found) - graphs.shape[1]), np.float32))
        if found != trained:
            raise InputError(
                f"The model reads graphs with {quoted(trained)}, and these have {quoted(found)}. "
                "Give the same files of labels and attributes as in training."
            )
        return graphs

    @property
    def failed(self) -> str:
        return f"{len(self.failures):,} of {len(self.failures) + len(self.rows):,} graphs: {some(self.failures, 5)}"


def parse_each(
    wanted: Collection[int], parse: Callable[[int], PackedGraphs], where: Callable[[int], str], columns: list[Column]
) -> Parsed:
    """`parse` gives the graph of a row, or raises Unreadable."""
    graphs, rows, failures, totals = [], [], [], np.zeros(2, np.int64)
    with progress("Reading graphs", len(wanted)) as advance:
        for done, row in enumerate(wanted, 1):
            try:
                graphs.append(parse(row))
            except Unreadable as cause:
                failures.append(f"{where(row)} ({cause})")
            else:
                rows.append(row)
                totals += graphs[-1].sizes[0]
                check_sizes(where(row), graphs[-1].sizes[0], totals)
            advance(done)
    if not graphs:
        raise InputError(f"Cannot read any of the {len(wanted):,} graphs: {some(failures, 5)}. Correct them.")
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

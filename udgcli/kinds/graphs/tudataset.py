"""The TUDataset text layout (Morris et al., 2020): NAME_A.txt, NAME_graph_indicator.txt and optional others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from udgcli.common.errors import InputError, some
from udgcli.datasets.files.entries import Entry
from udgcli.datasets.store import Column
from udgcli.datasets.tables.table import cell_text
from udgcli.kinds.graphs.files import decode, read_bytes
from udgcli.kinds.graphs.packed import NODE_LABEL, PackedGraphs
from udgcli.kinds.graphs.parsed import DEGREE_COLUMNS, Parsed, Unreadable, check_sizes, degree_values

_PART = re.compile(r"(.*?)_?(?<![^_/])(A|graph_indicator|(?:graph|node|edge)_(?:labels|attributes))\.txt", re.I)
LARGEST_CODE = 2**24


@dataclass(frozen=True)
class TuDataset:
    parts: dict[str, Entry]
    """By the end of the file's name, in lower case."""
    encoding: str

    @classmethod
    def among(cls, files: Sequence[Entry], encoding: str) -> "TuDataset | None":
        found = [(match[1], match[2].lower(), file) for file in files if (match := _PART.fullmatch(file.id))]
        names = sorted({name for name, part, _ in found if part not in ("a", "graph_attributes")})
        if len(names) > 1:
            raise InputError(f"The source holds several TUDatasets: {some(names, 4)}. Give the folder of one.")
        if not names:
            return None
        parts = {part: file for name, part, file in found if name == names[0]}
        for part in ("A", "graph_indicator"):
            if part.lower() not in parts:
                raise InputError(f"The TUDataset layout needs {names[0]}_{part}.txt. Add it to the source.")
        return cls(parts, encoding)

    def count(self) -> int:
        return int(self._graph_of_node().max()) + 1

    def parse(self) -> Parsed:
        graph = self._graph_of_node()
        order, counts = np.argsort(graph, kind="stable"), np.bincount(graph)
        number = order.argsort() - (counts.cumsum() - counts)[graph]
        listed = self._edges(graph)
        # Both directions of an edge are usually listed.
        ends = np.sort(listed, axis=1)
        first = np.unique(ends[:, 0] * len(graph) + ends[:, 1], return_index=True)[1]
        kept = first[np.argsort(graph[ends[first, 0]], kind="stable")]
        ends = ends[kept]

        nodes, node_columns = self._features("node", len(graph))
        if "node_labels" not in self.parts:
            nodes, node_columns = np.hstack([degree_values(ends, len(graph)), nodes]), DEGREE_COLUMNS + node_columns
        edge_values, edge_columns = self._features("edge", len(listed))
        sizes = np.column_stack([counts, np.bincount(graph[ends[:, 0]], minlength=len(counts))])
        for largest in sizes.argmax(0):
            check_sizes(f"Graph {largest + 1}", sizes[largest], sizes.sum(0))
        graphs = PackedGraphs(
            sizes, nodes[order].astype(np.float32), number[ends].astype(np.int32), edge_values[kept].astype(np.float32)
        )
        return Parsed(graphs, node_columns + edge_columns, list(range(len(graphs))))

    def labels(self, count: int, are_numbers: bool) -> list[str]:
        """Empty strings where the layout has none. Numbers come from the graphs' attributes, if they have any."""
        part = "graph_attributes" if are_numbers and "graph_attributes" in self.parts else "graph_labels"
        if part not in self.parts:
            return [""] * count
        values = self._numbers(part, count, "graphs")
        if values.shape[1] != 1:
            raise InputError(f"{self.parts[part].id} has {values.shape[1]} labels for each graph. Keep one column.")
        return [cell_text(value) if np.isfinite(value) else "" for value in values[:, 0].tolist()]

    def _graph_of_node(self) -> np.ndarray:
        values, name = self._whole_numbers("graph_indicator", 1)[:, 0], self.parts["graph_indicator"].id
        present = np.unique(values)
        if len(present) == 0 or present[0] != 1:
            raise InputError(f"{name} must number the graphs from 1, one line for each node. Correct it.")
        if len(gaps := np.flatnonzero(np.diff(present) > 1)):
            raise InputError(f"{name} gives graph {present[gaps[0]] + 1} no node. Number the graphs without gaps.")
        return values - 1

    def _edges(self, graph: np.ndarray) -> np.ndarray:
        edges = self._whole_numbers("a", 2)
        if len(wrong := np.argwhere((edges < 1) | (edges > len(graph)))):
            raise InputError(
                f"{self._where('a', wrong[0, 0])}: node {edges[tuple(wrong[0])]} is out of range, as the nodes are "
                f"numbered 1 to {len(graph)}. Correct it."
            )
        owners = graph[edges - 1]
        for edge in np.flatnonzero(owners[:, 0] != owners[:, 1])[:1]:
            first, second = owners[edge] + 1
            raise InputError(f"{self._where('a', edge)}: the edge joins graphs {first} and {second}. Correct it.")
        return edges - 1

    def _features(self, owner: str, count: int) -> tuple[np.ndarray, list[Column]]:
        blocks, columns = [np.zeros((count, 0))], []
        for part, name in (
            (f"{owner}_labels", NODE_LABEL if owner == "node" else "edge label"),
            (f"{owner}_attributes", f"{owner} attribute"),
        ):
            if part in self.parts and count:
                blocks.append(values := self._numbers(part, count, f"{owner}s"))
                is_label = part.endswith("labels")
                if is_label:
                    self._check_whole(part, values, LARGEST_CODE)
                names = [name, *(f"{name} {place + 1}" for place in range(1, values.shape[1]))]
                columns += [Column(name=each, kind="category" if is_label else "number") for each in names]
        return np.hstack(blocks), columns

    def _whole_numbers(self, part: str, width: int) -> np.ndarray:
        values = self._numbers(part)
        if len(values) and values.shape[1] != width:
            raise InputError(f"{self._where(part, 0)} holds {values.shape[1]} values, not {width}. Correct it.")
        self._check_whole(part, values, 2**53)
        return values.astype(np.int64).reshape(-1, width)

    def _check_whole(self, part: str, values: np.ndarray, largest: int) -> None:
        if len(wrong := np.argwhere((values != values.round()) | (np.abs(values) > largest))):
            raise InputError(
                f"{self._where(part, wrong[0, 0])}: {values[tuple(wrong[0])]:g} is not a whole number of at most "
                f"{largest:,}. Correct it."
            )

    def _numbers(self, part: str, count: int | None = None, what: str = "") -> np.ndarray:
        lines = self._lines(part)
        try:
            values = np.loadtxt(lines, ndmin=2, comments=None) if any(map(str.strip, lines)) else np.zeros((0, 1))
        except ValueError:
            raise InputError(f"{self.parts[part].id}, {_first_fault(lines)}. Correct it.") from None
        if count not in (None, len(values)):
            raise InputError(
                f"{self.parts[part].id} has {len(values):,} lines for {count:,} {what}. Give one for each."
            )
        return values

    def _lines(self, part: str) -> list[str]:
        file = self.parts[part]
        try:
            return decode(read_bytes(file), self.encoding, file.id).replace(",", " ").splitlines()
        except Unreadable as cause:
            raise InputError(f"Cannot read {file.id}: {cause}. Copy it again.") from None

    def _where(self, part: str, row: int) -> str:
        filled = [number for number, line in enumerate(self._lines(part), 1) if line.strip()]
        return f"{self.parts[part].id}, line {filled[row]}"


def _first_fault(lines: list[str]) -> str:
    width = len(next(filter(str.strip, lines)).split())
    for number, line in enumerate(lines, 1):
        try:
            if len([float(cell) for cell in line.split()]) not in (0, width):
                return f"line {number}: it holds {len(line.split())} values, and the first line {width}"
        except ValueError:
            return f"line {number}: '{line.strip()[:40]}' is not a list of numbers"
    return "a line is not a list of plain numbers"

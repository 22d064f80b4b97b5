"""New graphs, read as the store's were."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.datasets import formats
from udgcli.datasets.files.entries import DiskFile, system_name
from udgcli.datasets.files.ignoring import kept_rows
from udgcli.datasets.names import quoted
from udgcli.datasets.source import check_exists
from udgcli.datasets.store import Column
from udgcli.datasets.tables.new_rows import NewRows, open_rows
from udgcli.datasets.tables.roles import expected_names
from udgcli.datasets.tables.table import Cells, Table
from udgcli.kinds.graphs.files import list_files
from udgcli.kinds.graphs.matrices import parse_matrices, with_identity
from udgcli.kinds.graphs.molecules import SMILES_NAMES, find_smiles_column, parse_molecules
from udgcli.kinds.graphs.packed import PackedGraphs
from udgcli.kinds.graphs.parsed import Parsed
from udgcli.kinds.graphs.reader import MATRICES, MOLECULES, TUDATASET
from udgcli.kinds.graphs.tables import find_matrix_column
from udgcli.kinds.graphs.tudataset import TuDataset
from udgcli.kinds.images.manifest import _listed_files as listed_files
from udgcli.kinds.images.new_listing import _folder_labels as folder_labels
from udgcli.settings.data import EVERY_COLUMN, SourceSettings

GRAPHS_IN_A_CHUNK = 4096
WANTED = {
    MOLECULES: "This model reads molecules. Give a table or DataFrame with a column of SMILES, or a list of SMILES.",
    TUDATASET: "This model reads the TUDataset layout. Give a folder or archive that holds it.",
    MATRICES: "This model reads matrices. Give a file, folder, archive or manifest, or a list of arrays or paths.",
}


@dataclass
class NewGraphs:
    """A source that has been parsed. `ids` and `rows` include the unreadable graphs."""

    ids: list[str]
    parsed: Parsed
    rows: NewRows | None = None
    """The columns that come with the graphs. A TUDataset has one, `label`."""

    def folder_labels(self, classes: Sequence[str], reading: dict[str, Any]) -> list[str]:
        """The labels where there are no `rows`."""
        return folder_labels(self.ids, classes, reading.get("missing_values", {}).get(EVERY_COLUMN, []))


def read_new_graphs(
    source: Any, columns: Sequence[Column], reading: dict[str, Any], skip_unreadable: bool
) -> Iterator[tuple[list[str], PackedGraphs]]:
    """Chunks of ids and graphs."""
    found = open_graphs(source, reading)
    parsed = replace(found.parsed, notices=[])
    parsed.check(skip_unreadable, "pass --skip-unreadable")
    for message in parsed.notices:
        notice(message)
    graphs = _under_trained_columns(parsed, columns)
    for start in range(0, len(graphs), GRAPHS_IN_A_CHUNK):
        chunk = slice(start, start + GRAPHS_IN_A_CHUNK)
        yield [found.ids[row] for row in parsed.rows[chunk]], graphs[chunk]


def open_graphs(source: Any, reading: dict[str, Any]) -> NewGraphs:
    """The result is a valid `source` in its turn, so that nothing is parsed twice."""
    if isinstance(source, NewGraphs):
        return source
    if isinstance(source, list | tuple) and not source:
        raise InputError(f"The list is empty. {WANTED[reading['graphs']]}")
    with ExitStack() as stack:
        notices: list[str] = []
        opener = {MOLECULES: _open_molecules, TUDATASET: _open_tudataset, MATRICES: _open_matrices}[reading["graphs"]]
        found = opener(source, reading, stack, notices)
    if found is None:
        raise InputError(WANTED[reading["graphs"]])
    if found.rows:
        found.rows.show_notices()
    for message in notices + found.parsed.notices:
        notice(message)
    return found


def _open_molecules(source: Any, reading: dict[str, Any], stack: ExitStack, notices: list[str]) -> NewGraphs | None:
    from pandas import DataFrame, Series

    if isinstance(source, list | tuple | Series | np.ndarray):
        source = DataFrame({"smiles": list(source)}) if np.ndim(source) == 1 else None
    if not isinstance(source, DataFrame | NewRows) and not formats.is_table(str(_path(source))):
        return None
    rows = _open_rows(source, reading, reading["smiles_column"], *SMILES_NAMES)
    column = rows.table.find(reading["smiles_column"]) or find_smiles_column(rows.table, "auto")
    if column is None:
        raise InputError(f"{rows.table.name} has no column of SMILES. Add one named '{reading['smiles_column']}'.")
    return NewGraphs(rows.ids, parse_molecules(rows.text(column), rows.table.where), rows)


def _open_tudataset(source: Any, reading: dict[str, Any], stack: ExitStack, notices: list[str]) -> NewGraphs | None:
    path = _path(source)
    dataset = TuDataset.among(
        list_files(path, reading["encoding"], stack, notices) if path else [], reading["encoding"]
    )
    if dataset is None:
        return None
    parsed = dataset.parse()
    numbers = np.arange(len(parsed.rows)) + 1
    ids, labels = list(map(str, numbers)), dataset.labels(len(numbers), reading["has_numbers"])
    return NewGraphs(ids, parsed, NewRows(Table(str(path), {"label": Cells.of(labels)}, numbers), reading, ids))


def _open_matrices(source: Any, reading: dict[str, Any], stack: ExitStack, notices: list[str]) -> NewGraphs | None:
    path, rows = _path(source), None
    matrices: Sequence[Any]
    if isinstance(source, list | tuple | np.ndarray):
        given = [source] if isinstance(source, np.ndarray) and source.ndim == 2 else source
        matrices = [DiskFile(str(item), str(item)) if _path(item) else np.asarray(item) for item in given]
        ids = [str(row) for row in range(len(matrices))]
    elif path is None:
        return None
    else:
        if path.is_dir() or formats.is_archive(path.name):
            files = list_files(path, reading["encoding"], stack, notices)
            matrices = [files[row] for row in kept_rows([file.id for file in files], reading["ignore_files"], notices)]
        elif rows := _open_manifest(path, reading):
            matrices = rows.files
        else:
            matrices = [DiskFile(system_name(path.name), str(path))] * formats.is_matrix(path.name)
        ids = [file.id for file in matrices]
    if not ids:
        return None
    parsed = parse_matrices(matrices, ids, reading["encoding"], reading.get("nodes"))
    return NewGraphs(ids, with_identity(parsed) if reading.get("nodes") else parsed, rows)


def _open_manifest(path: Path, reading: dict[str, Any]) -> NewRows | None:
    """None for what may be one matrix."""
    try:
        rows = _open_rows(path, reading, reading.get("path_column", ""))
    except InputError:
        if formats.is_matrix(path.name) or not formats.is_table(path.name):
            return None
        raise
    column = rows.table.find(reading.get("path_column", "")) or find_matrix_column(rows.table, SourceSettings())
    if column is None:
        return None
    rows.files = listed_files(path, rows.table, column)
    rows.ids = [file.id for file in rows.files]
    return rows


def _open_rows(source: Any, reading: dict[str, Any], *expected: str) -> NewRows:
    names = filter(None, (*expected, reading.get("label_column"), *expected_names(SourceSettings())))
    return open_rows(source, list(names), reading)


def _path(source: Any) -> Path | None:
    return check_exists(Path(source)) if isinstance(source, str | os.PathLike) else None


def _under_trained_columns(parsed: Parsed, columns: Sequence[Column]) -> PackedGraphs:
    """Only a TUDataset can have other columns than the model's."""
    graphs, trained, found = parsed.graphs, [column.name for column in columns], [each.name for each in parsed.columns]
    if not len(graphs.edges):
        found, graphs = (
            found + (absent := [name for name in trained if name.startswith("edge") and name not in found]),
            replace(graphs, edge_values=np.zeros((0, graphs.shape[2] + len(absent)), np.float32)),
        )
    if found != trained:
        raise InputError(
            f"The model reads graphs with {quoted(trained)}, and these have {quoted(found)}. "
            "Give the same files of labels and attributes as in training."
        )
    return graphs

"""Tables whose rows are graphs: a column of SMILES, or a manifest of matrix files."""

from pathlib import Path

from udgcli.datasets.files.entries import DiskFile
from udgcli.datasets.formats import is_matrix
from udgcli.datasets.names import words
from udgcli.datasets.tables.labels import holds_measurements
from udgcli.datasets.tables.loading import Dialect, load_table
from udgcli.datasets.tables.roles import expected_names
from udgcli.datasets.tables.table import Table
from udgcli.kinds.graphs.molecules import CELLS_TRIED, SMILES_NAMES
from udgcli.kinds.images.manifest import _listed_files as listed_files
from udgcli.settings.data import SourceSettings

_NOT_MEASURED = {"id", "cid", "index", "num", "number", "no", "unnamed", "subject"}


def open_table(source: Path, settings: SourceSettings) -> Table:
    expected = [settings.smiles_column, *SMILES_NAMES, *expected_names(settings)]
    return load_table(source, Dialect(settings.sheet, settings.encoding), expected)


def find_matrix_column(table: Table, settings: SourceSettings) -> str | None:
    """The one that `path_column` names, or else the first, if it holds the names of matrix files."""
    if settings.smiles_column not in ("", "auto"):
        return None
    is_named = settings.path_column not in ("", "auto")
    for name in [table.require(settings.path_column, "path_column")] if is_named else table.columns:
        first = [] if (written := table.columns[name].written) is None else written[:CELLS_TRIED].to_pylist()
        if 2 * sum(map(is_matrix, first)) > len(first):
            return name
    return None


def only_measurement(table: Table, taken: set[str]) -> list[str]:
    """Graphs need no column of features, so a lone column of measurements is their label."""
    free = [name for name in table.columns if name not in taken and not _NOT_MEASURED & set(words(name))]
    found = [name for name in free if holds_measurements(table, name, {})]
    return found if len(found) == 1 else []


def manifest_files(source: Path, settings: SourceSettings) -> list[DiskFile]:
    """Empty for a table of molecules."""
    table = open_table(source, settings)
    column = find_matrix_column(table, settings)
    return listed_files(source, table, column) if column else []

"""Whether a source holds graphs, and the settings that it calls for."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from udgcli.common.errors import InputError
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.entries import Entry
from udgcli.datasets.files.layout import unlabelled_folders
from udgcli.datasets.tables.table import Table
from udgcli.kinds.graphs.files import list_files
from udgcli.kinds.graphs.matrices import parse_matrices
from udgcli.kinds.graphs.reader import MATRICES, MOLECULES, SKIP_REMEDY, TUDATASET, load_graphs
from udgcli.kinds.graphs.tables import find_matrix_column
from udgcli.kinds.graphs.tudataset import TuDataset
from udgcli.kinds.images.manifest import _listed_files as listed_files
from udgcli.settings.data import EVERY_COLUMN, SourceSettings

FILES_TRIED = 10
_FOUND = {
    MOLECULES: "molecules as SMILES in '{smiles_column}'. `dataset: table` reads the other columns instead",
    TUDATASET: "graphs in the TUDataset layout",
    MATRICES: "graphs as square matrices",
}


def holds_graphs(source: Path, settings: SourceSettings) -> bool:
    """Whether a folder or archive has the TUDataset layout, or several square matrices."""
    with ExitStack() as stack:
        files = list_files(source, settings.encoding, stack, [])
        return bool(TuDataset.among(files, settings.encoding)) or _are_matrices(files, settings)


def lists_matrices(source: Path, table: Table, settings: SourceSettings) -> bool:
    """A table of measurements may also name files, such as those that its rows came from."""
    with suppress(InputError):
        if column := find_matrix_column(table, settings):
            return _are_matrices(listed_files(source, table, column), settings)
    return False


def _are_matrices(files: Sequence[Entry], settings: SourceSettings) -> bool:
    tried = files[:: max(1, len(files) // FILES_TRIED)]
    with suppress(InputError):
        sizes = parse_matrices(tried, [file.id for file in tried], settings.encoding).graphs.sizes
        return (sizes[:, 0] > 1).sum() > 1
    return False


def survey_graphs(source: Path, settings: SourceSettings, has_task: bool) -> tuple[dict[str, Any], Catalogue, str]:
    """Settings to write down, what the source holds under them, and a line that says so."""
    with ExitStack() as stack:
        files = list_files(source, settings.encoding, stack, [])
    dataset, overrides = TuDataset.among(files, settings.encoding), dict[str, Any]()
    if dataset and not has_task and "graph_attributes" in dataset.parts and "graph_labels" not in dataset.parts:
        overrides["task"] = "regression"
    if not settings.missing_values and (names := unlabelled_folders([file.id for file in files], settings.classes)):
        overrides["missing_values"] = {EVERY_COLUMN: names}
    found = load_graphs(source, settings.model_copy(update=overrides))
    parsed, catalogue = found.parsed, found.catalogue
    overrides |= {key: catalogue.reading[key] for key in ("smiles_column", "path_column") if key in catalogue.reading}
    overrides |= {} if found.layout in (None, "flat") else {"layout": found.layout}
    if parsed.failures and not settings.skip_unreadable:
        parsed.notices.append(f"Cannot read {parsed.failed}. Correct them before you run, or {SKIP_REMEDY}.")
    catalogue.notices += parsed.notices
    return overrides, catalogue, f"Found {len(catalogue.ids):,} {_FOUND[found.kind].format(**catalogue.reading)}."

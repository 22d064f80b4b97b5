"""A table that lists images: a path, and optionally a domain, a label, a split and a group."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Any

from udgcli.common.errors import InputError
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.formats import is_junk
from udgcli.datasets.images.entries import DiskFile
from udgcli.datasets.tables.loading import Dialect, load_table
from udgcli.datasets.tables.new_rows import NewRows, open_rows
from udgcli.datasets.tables.roles import expected_names, find_path_column, find_roles, read_catalogue
from udgcli.datasets.tables.table import Table
from udgcli.settings.data import SourceSettings
from udgcli.settings.loading import project_path

# Enough paths to tell which folder they start from.
PATHS_TRIED = 50


def read_manifest(source: Path, settings: SourceSettings) -> tuple[list[DiskFile], Catalogue]:
    table = load_table(source, Dialect(settings.sheet, settings.encoding), expected_names(settings))
    column = find_path_column(table, settings)
    if column is None:
        raise InputError(
            f"{source} has no column of image paths. Set `path_column`, or `dataset: table` if its rows are the "
            "samples. For list files, set `source` to the folder that holds them and `split_lists` to true."
        )
    catalogue = read_catalogue(table, find_roles(table, settings, is_manifest=True), settings)
    files = _listed_files(source, table, column)
    catalogue.ids = [file.id for file in files]
    catalogue.reading["path_column"] = column
    return files, catalogue


def open_manifest(source: Path, reading: dict[str, Any]) -> NewRows:
    """A manifest of new images, with the ids that a store would give them."""
    trained = [reading[key] for key in ("path_column", "label_column") if reading.get(key)]
    rows = open_rows(source, [*trained, *expected_names(SourceSettings())], reading)
    column = rows.table.find(reading.get("path_column", "")) or find_path_column(rows.table, SourceSettings())
    if column is None:
        raise InputError(f"This model reads images, and {source} lists none. Add a column of their paths.")
    rows.files = _listed_files(source, rows.table, column)
    rows.ids = [file.id for file in rows.files]
    rows.show_notices()
    return rows


def _listed_files(source: Path, table: Table, column: str) -> list[DiskFile]:
    paths = [path.replace("\\", "/") for path in table.columns[column].texts()]
    if "" in paths:
        raise InputError(f"{table.where(paths.index(''))}: '{column}' is empty. Fill it in, or remove the row.")
    start = _starting_folder(source, paths)
    return [
        DiskFile(name, _locate(start, path)) for name, path in zip(_relative_ids(paths, source), paths, strict=True)
    ]


def _starting_folder(source: Path, paths: list[str]) -> Path:
    """The manifest's folder, or else the project's, or else the one folder beside the manifest that has the files."""
    tried = paths[:: max(1, len(paths) // PATHS_TRIED)]

    def holds_some(folder: Path) -> bool:
        return any(_is_file(_locate(folder, path)) for path in tried)

    for folder in (source.parent, project_path("")):
        if holds_some(folder):
            return folder
    beside = [item for item in sorted(source.parent.iterdir()) if not is_junk(item.name) and holds_some(item)]
    if len(beside) != 1:
        raise InputError(
            f"The images that {source} lists, such as {paths[0]}, are not in {source.parent}. "
            "Write the paths relative to the manifest's folder."
        )
    return beside[0]


def _locate(start: Path, path: str) -> str:
    """macOS and other systems write accents differently, so a copied file may not match its listed name."""
    spellings = [path] if path.isascii() else [path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD"))]
    found = [str(start / spelling) for spelling in spellings]
    return found[0] if len(found) == 1 else next(filter(_is_file, found), found[0])


def _is_file(path: str) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (unlike Path.is_file, it answers False for any error)


def _relative_ids(paths: list[str], source: Path) -> list[str]:
    """Ids reach reports, so absolute paths lose the part that they share with the manifest."""
    absolute = [path for path in paths if re.match(r"/|[A-Za-z]:/", path)]
    folder = f"{source.parent.absolute().as_posix()}/"
    if not all(path.startswith(folder) for path in absolute):
        folder = os.path.commonprefix(absolute).rpartition("/")[0] + "/"  # noqa: RUF071 (they may be Windows paths)
    return [path.removeprefix(folder).removeprefix("./") for path in paths]

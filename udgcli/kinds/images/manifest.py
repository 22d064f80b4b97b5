"""A table that lists images."""

from dataclasses import replace
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.datasets.files.entries import DiskFile
from udgcli.datasets.files.manifest import FILE_WORDS, find_stem_column, listed_files
from udgcli.datasets.formats import is_image
from udgcli.datasets.names import words
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.features import choose_features
from udgcli.datasets.tables.roles import find_path_column, find_roles
from udgcli.datasets.tables.table import Table
from udgcli.settings.data import SourceSettings


def lists_images(path: Path, table: Table, settings: SourceSettings) -> bool:
    """Whether the table is a manifest, and not a table of measurements."""
    if find_path_column(table, settings):
        return True
    column = find_stem_column(path, table, is_image)
    if column is None or FILE_WORDS & set(words(column)):
        return column is not None
    # A plain id may only link a table of measurements to pictures of the same samples.
    trial = replace(table, notices=[])
    roles = find_roles(trial, settings, is_manifest=True)
    numbers, categories = choose_features(trial, [column, *roles.names()], settings, {})
    # Where no column is called a label, one of the others will be guessed.
    if len(numbers) + len(categories) <= (0 if roles.label else 1):
        return True
    table.notices.append(f"'{column}' also names images beside the table. `dataset: images` reads those instead.")
    return False


def listed_images(
    path: Path, table: Table, settings: SourceSettings, trained: Schema | None
) -> tuple[str, list[DiskFile]]:
    """The column of paths, and the file of each row."""
    column = table.find(trained.reading.get("path_column", "")) if trained else None
    column = column or find_path_column(table, settings) or find_stem_column(path, table, is_image)
    if column is None and trained:
        raise InputError(f"This model reads images, and {path} lists none. Add a column of their paths.")
    if column is None:
        raise InputError(
            f"{path} has no column of image paths. Set `path_column`, or `dataset: table` if its rows are the "
            "samples. For list files, set `source` to the folder that holds them and `split_lists` to true."
        )
    return column, listed_files(path, table, column, is_image)

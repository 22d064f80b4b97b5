"""Which new images there are, and the labels and other columns that come with them."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from udgcli.common.errors import InputError
from udgcli.datasets.formats import is_archive, is_table
from udgcli.datasets.images.entries import DiskFile, Entry, system_name
from udgcli.datasets.images.files import find_images, is_manifest
from udgcli.datasets.images.ignoring import kept_rows
from udgcli.datasets.images.layout import folder_of, unlabelled_folders
from udgcli.datasets.names import fold, tidy
from udgcli.datasets.source import check_exists
from udgcli.settings.data import SourceSettings

if TYPE_CHECKING:
    from udgcli.datasets.tables.table import Table

# The settings that `reading` carries for listing new images.
CARRIED = ("encoding", "ignore_files", "path_column", "label_column", "missing_values", "task")
_WANTED = "an image file, a folder, an archive, a manifest, or a list of images or their paths"
_NO_ROLES = {"domain_column": "", "split_column": ""}


@dataclass
class NewListing:
    ids: list[str]
    images: Sequence[Entry | Image.Image]
    table: "Table | None" = None
    """A manifest's or a Parquet file's columns, with one row for each image."""
    label_column: str = "auto"


@dataclass(frozen=True)
class Description:
    """Each list has one entry for each image, readable or not, in the order of `read_new_images`."""

    ids: list[str]
    labels: list[str]
    """Empty where the source gives none."""
    columns: dict[str, list[str]] = field(default_factory=dict)


def describe_new_images(
    source: Any,
    reading: Mapping[str, Any],
    classes: Sequence[str] = (),
    keep: Sequence[str] = (),
    label_column: str | None = None,
) -> Description:
    """The labels and the columns `keep`, without opening an image. An empty `label_column` asks for no labels.

    `classes` are the model's. They show which folders are classes, and a label takes their spelling.
    """
    with ExitStack() as stack:
        listing = list_new_images(source, reading, stack, [])
    table, spellings = listing.table, {fold(name): name for name in classes}
    if table is None and (wanted := [*keep, *filter(None, [label_column])]):
        raise InputError(f"These images come with no column '{wanted[0]}'. List them in a manifest that has it.")
    if label_column == "":
        labels = [""] * len(listing.ids)
    elif table is None:
        labels = _folder_labels(listing.ids, classes, _settings(reading))
    else:
        labels = _column_labels(table, label_column, listing.label_column, _settings(reading))
    respelt = {label: spellings.get(fold(label), label) for label in set(labels)}
    columns = {name: table.columns[table.require(name, "--keep")].texts() for name in keep if table is not None}
    return Description(listing.ids, [respelt[label] for label in labels], columns)


def list_new_images(source: Any, reading: Mapping[str, Any], stack: ExitStack, notices: list[str]) -> NewListing:
    """The images can be read until `stack` closes."""
    if not isinstance(source, str | os.PathLike):
        return _list_given(source)
    path, settings = check_exists(Path(source)), _settings(reading)
    if not (path.is_dir() or is_archive(path.name) or is_table(path.name)):
        return NewListing([system_name(path.name)], [DiskFile(system_name(path.name), str(path))])
    if is_manifest(path):
        listing = _list_manifest(path, settings)
    elif (contents := find_images(path, settings.encoding, stack, notices)).shards:
        listing = _list_shards(contents.shards, settings, stack)
    else:
        listing = NewListing([entry.id for entry in contents.images], contents.images)
    rows = kept_rows(listing.ids, settings.ignore_files, notices)
    table = None if listing.table is None else listing.table.take(rows)
    images = [listing.images[row] for row in rows]
    return NewListing([listing.ids[row] for row in rows], images, table, listing.label_column)


def _settings(reading: Mapping[str, Any]) -> SourceSettings:
    carried = {key: reading[key] for key in CARRIED if key in reading}
    return SourceSettings.model_validate({"dataset": "images", **_NO_ROLES, **carried})


def _list_given(source: Any) -> NewListing:
    items = [source] if isinstance(source, Image.Image) else source
    if not isinstance(items, Sequence) or not all(isinstance(item, Image.Image | str | os.PathLike) for item in items):
        raise InputError(f"This model reads images. Give {_WANTED}.")
    if not items:
        raise InputError(f"The list of images is empty. Give {_WANTED}.")
    images = [item if isinstance(item, Image.Image) else DiskFile(os.fspath(item), os.fspath(item)) for item in items]
    return NewListing([str(row) for row in range(len(items))], images)


def _list_manifest(path: Path, settings: SourceSettings) -> NewListing:
    # Imported on demand, here and below: only tables need these libraries.
    from udgcli.datasets.images.manifest import read_manifest
    from udgcli.datasets.tables.loading import Dialect, load_table
    from udgcli.datasets.tables.roles import expected_names, find_path_column

    table = load_table(path, Dialect("", settings.encoding), expected_names(settings))
    # The new site may call the column otherwise than the training manifest did.
    column = table.find(settings.path_column) or "auto"
    settings = settings.model_copy(update={"path_column": column, "label_column": "", "missing_values": {}})
    if find_path_column(table, settings) is None:
        raise InputError(f"This model reads images, and {path} has no column of their paths. Give {_WANTED}.")
    entries, catalogue = read_manifest(path, settings)
    return NewListing(catalogue.ids, entries, table)


def _list_shards(files: Sequence[DiskFile], settings: SourceSettings, stack: ExitStack) -> NewListing:
    from udgcli.datasets.images.parquet import list_shards

    shards = list_shards(files, settings.path_column, stack, is_required=False)
    return NewListing([entry.id for entry in shards.entries], shards.entries, shards.table, shards.label_column)


def _column_labels(table: "Table", asked: str | None, otherwise: str, settings: SourceSettings) -> list[str]:
    from udgcli.datasets.tables.roles import find_roles, read_catalogue

    column = asked or table.find(settings.label_column) or otherwise
    missing = {name: words for name, words in settings.missing_values.items() if name == "*" or table.find(name)}
    settings = settings.model_copy(update={"label_column": column, "missing_values": missing})
    return read_catalogue(table, find_roles(table, settings, is_manifest=True), settings).labels


def _folder_labels(ids: list[str], classes: Sequence[str], settings: SourceSettings) -> list[str]:
    """The folders of the level where most of `classes` are found, or else of the deepest level."""
    known = set(map(fold, classes))
    no_label = {*map(fold, unlabelled_folders(ids, classes)), *settings.unlabelled_names}
    paths = {folder: folder.split("/") for folder in set(map(folder_of, ids))}
    found = {(level, fold(part)) for parts in paths.values() for level, part in enumerate(parts) if fold(part) in known}
    votes = Counter(level for level, _ in found)
    level = max(votes, key=lambda level: (votes[level], level), default=max(map(len, paths.values())) - 1)
    labels = {}
    for folder, parts in paths.items():
        # One site may keep its classes a level deeper than the others.
        candidates = [part for part in parts[level:] if fold(part) in known] + parts[level:]
        labels[folder] = tidy(candidates[0]) if candidates and not no_label & set(map(fold, parts)) else ""
    return [labels[folder_of(path)] for path in ids]

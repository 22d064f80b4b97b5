"""Which new images there are, and the labels and other columns that come with them."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from udgcli.common.errors import InputError
from udgcli.datasets.files.entries import DiskFile, Entry, system_name
from udgcli.datasets.files.ignoring import kept_rows
from udgcli.datasets.files.layout import folder_of, unlabelled_folders
from udgcli.datasets.formats import is_archive, is_table
from udgcli.datasets.names import fold, tidy
from udgcli.datasets.source import check_exists
from udgcli.kinds.images.files import find_images, is_manifest
from udgcli.settings.data import EVERY_COLUMN

if TYPE_CHECKING:
    from udgcli.datasets.tables.new_rows import NewRows

_WANTED = "an image file, a folder, an archive, a manifest, or a list of images or their paths"


@dataclass
class NewListing:
    ids: list[str]
    images: Sequence[Entry | Image.Image]
    rows: "NewRows | None" = None
    """A manifest's or a Parquet file's, one for each image."""


@dataclass(frozen=True)
class Description:
    """Each list has one entry for each image, readable or not, in the order of `read_new_images`."""

    ids: list[str]
    labels: list[str]
    """Empty where the source gives none."""
    columns: dict[str, list[str]] = field(default_factory=dict)
    rows: "NewRows | None" = None
    """Of a manifest or Parquet, whose `values` are the labels of a regression."""


def describe_new_images(
    source: Any,
    reading: dict[str, Any],
    classes: Sequence[str] = (),
    keep: Sequence[str] = (),
    label_column: str | None = None,
) -> Description:
    """The labels and the columns `keep`, without opening an image. An empty `label_column` asks for no labels.

    `classes` are the model's. They show which folders are classes, and a label takes their spelling.
    """
    with ExitStack() as stack:
        listing = list_new_images(source, reading, stack, [])
    if rows := listing.rows:
        labels = [""] * len(rows.ids) if label_column == "" else rows.classes(classes, label_column)
        return Description(rows.ids, labels, {name: rows.text(name) for name in keep}, rows)
    if wanted := [*keep, *filter(None, [label_column])]:
        raise InputError(f"These images come with no column '{wanted[0]}'. List them in a manifest that has it.")
    no_label = reading.get("missing_values", {}).get(EVERY_COLUMN, [])
    return Description(listing.ids, _folder_labels(listing.ids, classes, no_label))


def list_new_images(source: Any, reading: dict[str, Any], stack: ExitStack, notices: list[str]) -> NewListing:
    """The images can be read until `stack` closes."""
    if isinstance(source, str | os.PathLike):
        path = check_exists(Path(source))
        if not (path.is_dir() or is_archive(path.name) or is_table(path.name)):
            return NewListing([system_name(path.name)], [DiskFile(system_name(path.name), str(path))])
        listing = _list_path(path, reading, stack, notices)
    elif isinstance(source, Image.Image | Sequence):
        return _list_given(source)
    else:
        # Imported on demand, here and below: only tables need these libraries.
        from udgcli.datasets.tables.new_rows import NewRows

        if not isinstance(source, NewRows):
            raise InputError(f"This model reads images. Give {_WANTED}.")
        listing = NewListing(source.ids, source.files, source)
    kept = kept_rows(listing.ids, reading.get("ignore_files", []), notices)
    ids = [listing.ids[row] for row in kept]
    rows = listing.rows and replace(listing.rows, table=listing.rows.table.take(kept), ids=ids, files=[])
    return NewListing(ids, [listing.images[row] for row in kept], rows)


def _list_path(path: Path, reading: dict[str, Any], stack: ExitStack, notices: list[str]) -> NewListing:
    if is_manifest(path):
        from udgcli.kinds.images.manifest import open_manifest

        rows = open_manifest(path, reading)
        return NewListing(rows.ids, rows.files, rows)
    contents = find_images(path, reading.get("encoding", "auto"), stack, notices)
    if not contents.shards:
        return NewListing([entry.id for entry in contents.images], contents.images)
    from udgcli.kinds.images.parquet import open_shards

    entries, rows = open_shards(contents.shards, reading, stack)
    return NewListing(rows.ids, entries, rows)


def _list_given(source: Image.Image | Sequence[Any]) -> NewListing:
    items = [source] if isinstance(source, Image.Image) else source
    if not all(isinstance(item, Image.Image | str | os.PathLike) for item in items):
        raise InputError(f"This model reads images. Give {_WANTED}.")
    if not items:
        raise InputError(f"The list of images is empty. Give {_WANTED}.")
    images = [item if isinstance(item, Image.Image) else DiskFile(os.fspath(item), os.fspath(item)) for item in items]
    return NewListing([str(row) for row in range(len(items))], images)


def _folder_labels(ids: list[str], classes: Sequence[str], missing: list[str]) -> list[str]:
    """The folders of the level where most of `classes` are found, or else of the deepest level."""
    known = {fold(name): name for name in classes}
    no_label = set(map(fold, unlabelled_folders(ids, classes) + missing))
    paths = {folder: folder.split("/") for folder in set(map(folder_of, ids))}
    found = {(level, fold(part)) for parts in paths.values() for level, part in enumerate(parts) if fold(part) in known}
    votes = Counter(level for level, _ in found)
    level = max(votes, key=lambda level: (votes[level], level), default=max(map(len, paths.values())) - 1)
    labels = {}
    for folder, parts in paths.items():
        # One site may keep its classes a level deeper than the others.
        candidates = [known[fold(part)] for part in parts[level:] if fold(part) in known] + parts[level:]
        labels[folder] = tidy(candidates[0]) if candidates and not no_label & set(map(fold, parts)) else ""
    return [labels[folder_of(path)] for path in ids]

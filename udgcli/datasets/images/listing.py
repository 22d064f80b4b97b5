"""Which images a source holds, and the domain, class and given split of each."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.images.entries import Entry, file_name
from udgcli.datasets.images.files import find_images, is_manifest
from udgcli.datasets.images.layout import folder_of, read_layout
from udgcli.datasets.images.split_lists import apply_split_lists, split_of
from udgcli.datasets.names import fold
from udgcli.datasets.splits import pool_held_out
from udgcli.settings.data import SourceSettings


@dataclass
class Listing:
    entries: Sequence[Entry]
    catalogue: Catalogue
    layout: str | None = None
    """None for a manifest."""


def list_images(source: Path, settings: SourceSettings, stack: ExitStack) -> Listing:
    """The images of the chosen classes, none of them opened yet. They can be read until `stack` closes."""
    if is_manifest(source):
        # Imported on demand: only a manifest needs the table libraries.
        from udgcli.datasets.images.manifest import read_manifest

        listing = Listing(*read_manifest(source, settings))
    else:
        listing = _list_folders(source, settings, stack)
    rows = listing.catalogue.rows_of_classes(settings.classes)
    return Listing([listing.entries[row] for row in rows], listing.catalogue.take(rows), listing.layout)


def _list_folders(source: Path, settings: SourceSettings, stack: ExitStack) -> Listing:
    notices: list[str] = []
    contents = find_images(source, settings.encoding, stack, notices)
    layout, by_folder = read_layout([entry.id for entry in contents.images], settings.layout, notices)
    entries = [entry for entry in contents.images if folder_of(entry.id) in by_folder]
    # By domain and then by file name, so that renaming the class folders does not reorder the batches.
    domain_keys = {folder: fold(place.domain) for folder, place in by_folder.items()}
    label_keys = {folder: fold(place.label) for folder, place in by_folder.items()}
    entries.sort(key=lambda entry: label_keys[folder_of(entry.id)])
    entries.sort(key=lambda entry: file_name(entry.id))
    entries.sort(key=lambda entry: domain_keys[folder_of(entry.id)])
    places = [by_folder[folder_of(entry.id)] for entry in entries]
    catalogue = Catalogue(
        ids=[entry.id for entry in entries],
        domains=[place.domain for place in places],
        labels=[place.label for place in places],
        splits=[place.split for place in places],
        groups=[""] * len(entries),
        notices=notices,
    )
    if settings.split_lists:
        apply_split_lists(catalogue, contents.lists, settings)
    elif any(split_of(file_name(entry.id)) for entry in contents.lists):
        notices.append("The source has list files. `split_lists: true` takes the splits from them.")
    if settings.group_column:
        notices.append("`group_column` has no effect on folders. List the images in a manifest to group them.")
    catalogue = catalogue.with_merged_names()
    catalogue.splits = pool_held_out(catalogue.domains, catalogue.splits)
    return Listing(entries, catalogue, layout)

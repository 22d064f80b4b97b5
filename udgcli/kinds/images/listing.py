"""Which images a source holds, and the domain, class and given split of each."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.entries import Entry, file_name
from udgcli.datasets.files.ignoring import kept_rows
from udgcli.datasets.files.layout import folder_of, read_layout, unlabelled_folders
from udgcli.datasets.files.split_lists import apply_split_lists, split_of
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.splits import pool_held_out
from udgcli.kinds.images.files import Contents, find_images, is_manifest
from udgcli.settings.data import SourceSettings


@dataclass
class Listing:
    entries: Sequence[Entry]
    catalogue: Catalogue
    layout: str | None = None
    """None for a manifest or Parquet."""

    def take(self, rows: Sequence[int]) -> "Listing":
        return Listing([self.entries[row] for row in rows], self.catalogue.take(rows), self.layout)


def list_images(source: Path, settings: SourceSettings, stack: ExitStack) -> Listing:
    """The images of the chosen classes, none of them opened yet. They can be read until `stack` closes."""
    notices: list[str] = []
    # Imported on demand: only a manifest or Parquet needs the table libraries.
    if is_manifest(source):
        from udgcli.kinds.images.manifest import read_manifest

        listing = Listing(*read_manifest(source, settings))
    elif (contents := find_images(source, settings.encoding, stack, notices)).shards:
        from udgcli.kinds.images.parquet import read_shards

        listing = Listing(*read_shards(contents.shards, settings, stack))
    else:
        listing = _list_folders(contents, settings, notices)
    if listing.layout is None:
        listing = listing.take(kept_rows(listing.catalogue.ids, settings.ignore_files, listing.catalogue.notices))
    return listing.take(listing.catalogue.rows_of_classes(settings.classes))


def _list_folders(contents: Contents[Entry], settings: SourceSettings, notices: list[str]) -> Listing:
    kept = kept_rows([entry.id for entry in contents.images], settings.ignore_files, notices)
    images = [contents.images[row] for row in kept]
    ids = [entry.id for entry in images]
    layout, by_folder = read_layout(ids, settings.layout, notices, settings.unlabelled_names)
    names = [name for name in unlabelled_folders(ids, settings.classes) if fold(name) not in settings.unlabelled_names]
    if names and layout != "flat":
        notices.append(f"If the images in {quoted(names)} have no class, set `missing_values: {names}`.")
    entries = [entry for entry in images if folder_of(entry.id) in by_folder]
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

"""The site, class and split that a file's folders give it."""

from collections import Counter
from collections.abc import Sequence

from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.entries import Entry, file_name
from udgcli.datasets.files.layout import folder_of, read_layout, unlabelled_folders
from udgcli.datasets.files.split_lists import apply_split_lists, split_of
from udgcli.datasets.names import fold, quoted, tidy
from udgcli.datasets.splits import pool_held_out
from udgcli.settings.data import SourceSettings


def read_folders(
    files: Sequence[Entry], lists: Sequence[Entry], settings: SourceSettings, notices: list[str]
) -> tuple[list[Entry], Catalogue, str]:
    """The files that have a place, in the order of their catalogue, and the layout that was taken."""
    ids = [file.id for file in files]
    layout, by_folder = read_layout(ids, settings.layout, notices, settings.unlabelled_names)
    names = [name for name in unlabelled_folders(ids, settings.classes) if fold(name) not in settings.unlabelled_names]
    if names and layout != "flat":
        notices.append(f"If the files in {quoted(names)} have no class, set `missing_values: {names}`.")
    entries = [file for file in files if folder_of(file.id) in by_folder]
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
        apply_split_lists(catalogue, list(lists), settings)
    elif any(split_of(file_name(entry.id)) for entry in lists):
        notices.append("The source has list files. `split_lists: true` takes the splits from them.")
    if settings.group_column:
        notices.append("`group_column` has no effect on folders. List the files in a manifest to group them.")
    catalogue = catalogue.with_merged_names()
    catalogue.splits = pool_held_out(catalogue.domains, catalogue.splits)
    return entries, catalogue, layout


def read_new_folders(ids: list[str], classes: Sequence[str], settings: SourceSettings) -> Catalogue:
    """New files, in any layout. Their labels lie at the level where most of `classes` are found, or else the deepest.

    The folders above that level stand for the site.
    """
    known = {fold(name): name for name in classes}
    no_label = {*map(fold, unlabelled_folders(ids, classes)), *settings.unlabelled_names}
    paths = {folder: folder.split("/") for folder in set(map(folder_of, ids))}
    found = {(level, fold(part)) for parts in paths.values() for level, part in enumerate(parts) if fold(part) in known}
    votes = Counter(level for level, _ in found)
    level = max(votes, key=lambda level: (votes[level], level), default=max(map(len, paths.values())) - 1)
    labels, sites = {}, {}
    for folder, parts in paths.items():
        # One site may keep its classes a level deeper than the others.
        candidates = [known[fold(part)] for part in parts[level:] if fold(part) in known] + parts[level:]
        labels[folder] = tidy(candidates[0]) if candidates and not no_label & set(map(fold, parts)) else ""
        others = [part for part in parts if fold(part) not in known and fold(part) not in no_label]
        sites[folder] = "/".join(others[: max(1, level)])
    folders, nothing = list(map(folder_of, ids)), [""] * len(ids)
    return Catalogue(ids, [sites[name] for name in folders], [labels[name] for name in folders], nothing, nothing)

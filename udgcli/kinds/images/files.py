"""Finding the images and list files of a folder or an archive, without reading them."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Generic, TypeVar

from udgcli.common.errors import InputError, some
from udgcli.datasets import formats, limits
from udgcli.datasets.files.archives import list_archive
from udgcli.datasets.files.entries import DICOM_HEADER_BYTES, DiskFile, Entry, file_name, is_dicom, system_name
from udgcli.datasets.files.walking import folder_files

E = TypeVar("E", bound=Entry)
# Scanners name their files IM0001 or 1.2.840.1, beside an index.
_BARE_NAME = re.compile(r"(?!DICOMDIR$)[^.]+|.+\.\d+")


@dataclass
class Contents(Generic[E]):
    """Files by kind, each kind in the order of its ids."""

    images: list[E] = field(default_factory=list)
    lists: list[E] = field(default_factory=list)
    archives: list[E] = field(default_factory=list)
    others: list[E] = field(default_factory=list)
    shards: list[DiskFile] = field(default_factory=list)
    """Parquet files that hold the images. Where there are any, nothing else counts."""


def find_images(source: Path, encoding: str, stack: ExitStack, notices: list[str]) -> Contents[Entry]:
    """The contents of a folder, with its archives opened, or of one archive. Readable until `stack` closes."""
    entries: list[Entry]
    if source.is_dir():
        folder = folder_contents(source, encoding)
        if folder.shards:
            return Contents(shards=folder.shards)
        entries = [*folder.images, *folder.lists, *folder.others]
        for archive in folder.archives:
            entries += _as_folder(archive.id, list_archive(Path(archive.path), encoding, stack, notices))
    elif formats.is_archive(source.name):
        entries = list_archive(source, encoding, stack, notices)
    elif is_image_parquet(str(source)):
        return Contents(shards=[DiskFile(system_name(source.name), str(source))])
    else:
        raise InputError(
            f"Cannot read images from {source}. Give a folder, a zip or tar archive, or a table that lists them."
        )
    contents = _sort_out(entries)
    if not contents.images:
        if contents.archives:
            raise InputError(
                f"{source} holds {some((entry.id for entry in contents.archives), 3)}: "
                "an archive inside an archive is past the nesting limit. Unpack the outer one."
            )
        raise _no_images(source, contents.others)
    if packed := [entry.id for entry in contents.archives + contents.others if formats.is_archive(entry.id)]:
        notices.append(f"Did not open archives that lie among images: {some(packed, 5)}. Unpack any that hold more.")
    if unread := [entry.id for entry in contents.others if not formats.is_archive(entry.id)]:
        hint = " To read a manifest, set `source` to it." if any(map(formats.is_table, unread)) else ""
        notices.append(f"Passed over files that are not images ({len(unread):,}): {some(unread, 5)}.{hint}")
    return contents


def folder_contents(folder: Path, encoding: str) -> Contents[DiskFile]:
    """`archives` holds those that stand in for folders. Among loose images, an archive is taken for a copy."""
    contents = _sort_out(folder_files(folder, encoding))
    packed = [file for file in contents.others if file.id.lower().endswith(formats.PARQUET_SUFFIXES)]
    # A data set's page may come with a few figures.
    if len(contents.images) <= len(packed) and (shards := [file for file in packed if is_image_parquet(file.path)]):
        return Contents(shards=shards)
    if len(contents.images) > len(contents.archives):
        contents.others += contents.archives
        contents.archives = []
    if not contents.images and not contents.archives:
        raise _no_images(folder, contents.others)
    return contents


def _sort_out(entries: Iterable[E]) -> Contents[E]:
    contents: Contents[E] = Contents()
    for entry in sorted(entries, key=attrgetter("id")):
        name = file_name(entry.id)
        if formats.is_image(name):
            contents.images.append(entry)
            limits.check_limit("The source", len(contents.images), limits.FILES, "files", "Use a part of it.")
        elif formats.is_archive(name):
            contents.archives.append(entry)
        elif not formats.is_paperwork(name):
            (contents.lists if name.lower().endswith(".txt") else contents.others).append(entry)
    if all(entry.id.lower().endswith(formats.DICOM_SUFFIXES) for entry in contents.images):
        scans = {entry.id for entry in contents.others if _is_bare_dicom(entry)}
        contents.images += [entry for entry in contents.others if entry.id in scans]
        contents.images.sort(key=attrgetter("id"))
        contents.others = [entry for entry in contents.others if entry.id not in scans]
    return contents


def _is_bare_dicom(entry: Entry) -> bool:
    if not _BARE_NAME.fullmatch(file_name(entry.id)):
        return False
    try:
        with entry.open() as file:
            return is_dicom(file.read(DICOM_HEADER_BYTES))
    except Exception:  # Each archive format has errors of its own. The file is named among those passed over.
        return False


def is_image_parquet(path: str) -> bool:
    if not path.lower().endswith(formats.PARQUET_SUFFIXES):
        return False
    # Imported on demand: only Parquet needs the table libraries.
    from udgcli.datasets.files.parquet import holds_images

    return holds_images(Path(path))


def _no_images(source: Path, others: list[E]) -> InputError:
    found = f", only {some((entry.id for entry in others), 3)}" if others else ""
    return InputError(
        f"{source} holds no images{found}. Give a folder of JPEG, PNG, TIFF or similar files, or a table's own path."
    )


def _as_folder(archive_id: str, entries: list[Entry]) -> list[Entry]:
    """Place an archive's files in a folder of its name, unless they already lie in one."""
    suffix = next(suffix for suffix in formats.ARCHIVE_SUFFIXES if archive_id.lower().endswith(suffix))
    parent, stem = posixpath.split(archive_id[: -len(suffix)])
    is_wrapped = all(entry.id.startswith(f"{stem}/") for entry in entries if formats.is_image(entry.id))
    for entry in entries:
        entry.id = posixpath.join(parent, "" if is_wrapped else stem, entry.id)
    return entries

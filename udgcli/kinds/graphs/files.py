"""The files of a folder or an archive that may hold graphs."""

import os
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.datasets import formats, limits
from udgcli.datasets.encoding import find_encoding
from udgcli.datasets.files.archives import list_archive
from udgcli.datasets.files.entries import DiskFile, Entry, file_name
from udgcli.kinds.graphs.parsed import Unreadable
from udgcli.kinds.images.files import _walk as walk


def folder_files(folder: Path, encoding: str) -> list[DiskFile]:
    files = [file for file in walk(f"{folder}{os.sep}", "", encoding, ()) if _is_wanted(file)]
    limits.check_limit(str(folder), len(files), limits.FILES, "files", "Use a part of it.")
    return sorted(files, key=attrgetter("id"))


def list_files(source: Path, encoding: str, stack: ExitStack, notices: list[str]) -> list[Entry]:
    """They can be read until `stack` closes."""
    if source.is_dir():
        return [*folder_files(source, encoding)]
    if formats.is_archive(source.name):
        return list(filter(_is_wanted, list_archive(source, encoding, stack, notices)))
    return []


def read_bytes(file: Entry) -> bytes:
    try:
        with file.open() as opened:
            content = opened.read(limits.GRAPH_FILE_BYTES + 1)
    except InputError:
        raise
    except Exception as error:  # Each archive format has errors of its own.
        raise Unreadable(getattr(error, "strerror", None) or str(error)) from None
    limits.check_limit(file.id, len(content), limits.GRAPH_FILE_BYTES, "bytes", "Use a smaller one.")
    return content


def decode(content: bytes, encoding: str, name: str) -> str:
    is_ascii = content.isascii() and b"\0" not in content
    try:
        return content.decode("ascii" if is_ascii else find_encoding(content, encoding, name))
    except InputError:
        raise Unreadable("it is not text") from None


def _is_wanted(file: Entry) -> bool:
    return formats.is_matrix(file.id) and not formats.is_paperwork(file_name(file.id))

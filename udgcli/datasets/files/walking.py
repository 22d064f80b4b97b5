"""The files of a folder or an archive, without hidden ones and without what udg wrote."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.datasets import formats, limits
from udgcli.datasets.files.archives import list_archive
from udgcli.datasets.files.entries import DiskFile, Entry, system_name
from udgcli.datasets.files.own_files import is_output_folder, is_own_file


def list_files(source: Path, encoding: str, stack: ExitStack, notices: list[str]) -> list[Entry]:
    """In the order of their ids, and none for a plain file. They can be read until `stack` closes."""
    if source.is_dir():
        return [*folder_files(source, encoding)]
    if formats.is_archive(source.name):
        return list_archive(source, encoding, stack, notices)
    return []


def folder_files(folder: Path, encoding: str, is_wanted: Callable[[str], bool] = bool) -> list[DiskFile]:
    """Those whose ids are wanted, in the order of their ids."""
    files = []
    for file in _walk(f"{folder}{os.sep}", "", encoding, ()):
        if is_wanted(file.id):
            files.append(file)
            limits.check_limit("The source", len(files), limits.FILES, "files", "Use a part of it.")
    return sorted(files, key=attrgetter("id"))


def _walk(root: str, prefix: str, encoding: str, ancestors: tuple[Path, ...]) -> Iterator[DiskFile]:
    folder = root + prefix
    real = Path(folder).resolve()
    if any(ancestor.is_relative_to(real) for ancestor in ancestors):
        raise InputError(f"{folder} is a symlink loop: it leads back to {real}. Remove the link.")
    limits.check_limit(folder, len(ancestors), limits.FOLDER_DEPTH, "nested folders", "Move its files up.")
    try:
        with os.scandir(folder) as listing:
            items = {item.name: item for item in listing}
        here = Path(folder)
        if prefix and is_output_folder(here, items):
            return
        for item in items.values():
            if formats.is_junk(item.name) or is_own_file(here, item.name, items):
                continue
            name = prefix + item.name
            if item.is_dir():
                yield from _walk(root, f"{name}/", encoding, (*ancestors, real))
            elif item.is_file() or (item.is_symlink() and not Path(item.path).exists()):
                yield DiskFile(system_name(name, encoding), name, root)
    except OSError as error:
        cause = "it is a symlink loop" if error.errno == errno.ELOOP else error.strerror
        raise InputError(f"Cannot list {error.filename or folder}: {cause}. Repair or remove it.") from None

"""A hash of the source's content: editing a file changes it, and touching or moving the source does not."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from udgcli.datasets.files.entries import DiskFile
from udgcli.datasets.files.ignoring import is_ignored
from udgcli.datasets.hash_cache import cached_hashes


def hash_files(source: Path, files: Sequence[DiskFile] = ()) -> str:
    """Of these files by their ids, and of the source itself if that is a file. Its own name does not count."""
    files = files if source.is_dir() else [DiskFile("", str(source)), *files]
    total = hashlib.sha256()
    for digest, file in zip(cached_hashes(source, (file.path for file in files)), files, strict=True):
        total.update(f"{digest}{file.id}\0".encode())
    return total.hexdigest()[:32]


def without_ignored(files: Sequence[DiskFile], globs: Sequence[str]) -> list[DiskFile]:
    return [file for file in files if not is_ignored(file.id, globs)]

"""A hash of the source's content: editing a file changes it, and touching or moving the source does not."""

import hashlib
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file, hash_json
from udgcli.datasets.formats import is_table
from udgcli.datasets.graphs.files import folder_files
from udgcli.datasets.hash_cache import cached_hashes
from udgcli.datasets.images.entries import DiskFile
from udgcli.datasets.images.files import folder_contents, is_manifest
from udgcli.datasets.images.ignoring import is_ignored
from udgcli.datasets.mnist import find_idx_files
from udgcli.datasets.source import source_path
from udgcli.settings.data import SourceSettings
from udgcli.settings.loading import project_path


def source_fingerprint(settings: SourceSettings) -> str | None:
    if settings.is_digits:
        if settings.digits == "embedded" or not settings.source:
            return None
        return hash_json([hash_file(path) for path in find_idx_files(project_path(settings.source))])
    source = source_path(settings)
    files = _files(source, settings)
    total = hashlib.sha256()
    for digest, file in zip(cached_hashes(source, (file.path for file in files)), files, strict=True):
        total.update(f"{digest}{file.id}\0".encode())
    return total.hexdigest()[:32]


def _files(source: Path, settings: SourceSettings) -> list[DiskFile]:
    """Every file that the store depends on. The source's own name does not count, so it has no id."""
    if settings.dataset == "graphs":
        return _graph_files(source, settings)
    if source.is_dir():
        if settings.is_table:
            raise InputError(f"{source} is a folder. Set `source` to the table's file, or `dataset` to images.")
        contents = folder_contents(source, settings.encoding)
        lists = contents.lists if settings.split_lists else []
        return _kept(contents.images, settings) + contents.archives + contents.shards + lists
    if settings.is_table or not is_manifest(source):
        return [DiskFile("", str(source))]
    # Imported on demand: only a manifest needs the table libraries.
    from udgcli.datasets.images.manifest import read_manifest

    return [DiskFile("", str(source)), *_kept(read_manifest(source, settings)[0], settings)]


def _graph_files(source: Path, settings: SourceSettings) -> list[DiskFile]:
    if source.is_dir():
        return _kept(folder_files(source, settings.encoding), settings)
    if not is_table(source.name):
        return [DiskFile("", str(source))]
    from udgcli.datasets.graphs.tables import manifest_files

    return [DiskFile("", str(source)), *manifest_files(source, settings)]


def _kept(images: list[DiskFile], settings: SourceSettings) -> list[DiskFile]:
    return [image for image in images if not is_ignored(image.id, settings.ignore_files)]

"""The files that a column of a table points to. `is_sample` tells by its name whether a file is of the wanted kind."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.common.files import project_path
from udgcli.datasets.files.entries import DiskFile
from udgcli.datasets.formats import is_junk
from udgcli.datasets.names import quoted, tidy, words
from udgcli.datasets.tables.table import Table

# Enough paths to tell which folder they start from.
PATHS_TRIED = 50
FILE_WORDS = {"image", "img", "file", "filename", "path", "photo", "picture", "scan"}
IsSample = Callable[[str], bool]


def listed_files(source: Path, table: Table, column: str, is_sample: IsSample) -> list[DiskFile]:
    paths = [path.replace("\\", "/") for path in table.columns[column].texts()]
    if "" in paths:
        raise InputError(f"{table.where(paths.index(''))}: '{column}' is empty. Fill it in, or remove the row.")
    if not any(map(is_sample, paths)) and (files := _by_stem(source, paths, is_sample)):
        return files
    start = _starting_folder(source, paths)
    ids = _relative_ids(paths, source)
    return [DiskFile(name, _locate(start, path)) for name, path in zip(ids, paths, strict=True)]


def find_stem_column(source: Path, table: Table, is_sample: IsSample) -> str | None:
    """A column of ids that are the names of files without their endings."""
    find = _stem_finder(source, is_sample)
    named = [name for name in table.columns if (FILE_WORDS | {"id", "name"}) & set(words(name))]
    for name in sorted(named, key=lambda name: FILE_WORDS.isdisjoint(words(name))):
        first = table.columns[name].text[:PATHS_TRIED].to_pylist()
        if 2 * sum(bool(find(stem.replace("\\", "/"))) for stem in set(first)) > len(first):
            return name
    return None


def _by_stem(source: Path, stems: list[str], is_sample: IsSample) -> list[DiskFile]:
    """Empty if no stem names a file. One that names none stays as it is, and is reported as unreadable."""
    matches = list(map(_stem_finder(source, is_sample), stems))
    if not any(matches):
        return []
    files = []
    for name, stem, found in zip(_relative_ids(stems, source), stems, matches, strict=True):
        if len(found) > 1:
            raise InputError(f"'{stem}' in {source.name} could be any of {quoted(found)}. Write the paths in full.")
        path = found[0] if found else source.parent / stem
        files.append(DiskFile(name + path.name.removeprefix(_stem(path.name)) if found else name, str(path)))
    return files


def _stem_finder(source: Path, is_sample: IsSample) -> Callable[[str], list[Path]]:
    """Looks in the manifest's folder, and then in those beside the manifest."""

    @cache
    def samples_in(folder: Path) -> dict[str, list[Path]]:
        found = defaultdict(list)
        with suppress(OSError, ValueError):
            for path in sorted(path for path in folder.iterdir() if is_sample(path.name) and not is_junk(path.name)):
                found[tidy(_stem(path.name))].append(path)
        return found

    @cache
    def beside() -> list[Path]:
        return [item for item in sorted(source.parent.iterdir()) if not is_junk(item.name) and os.path.isdir(item)]  # noqa: PTH112

    def find(stem: str) -> list[Path]:
        folder, slash, name = stem.rpartition("/")

        def within(start: Path) -> list[Path]:
            return samples_in(start / (folder + slash)).get(tidy(name), [])

        return within(source.parent) or [path for start in beside() for path in within(start)]

    return find


def _stem(name: str) -> str:
    return Path(name.removesuffix(".gz")).stem


def _starting_folder(source: Path, paths: list[str]) -> Path:
    """The manifest's folder, or else the project's, or else the one folder beside the manifest that has the files."""
    tried = paths[:: max(1, len(paths) // PATHS_TRIED)]

    def holds_some(folder: Path) -> bool:
        return any(_is_file(_locate(folder, path)) for path in tried)

    for folder in (source.parent, project_path("")):
        if holds_some(folder):
            return folder
    beside = [item for item in sorted(source.parent.iterdir()) if not is_junk(item.name) and holds_some(item)]
    if len(beside) != 1:
        raise InputError(
            f"The files that {source} lists, such as {paths[0]}, are not in {source.parent}. "
            "Write the paths relative to the manifest's folder."
        )
    return beside[0]


def _locate(start: Path, path: str) -> str:
    """macOS and other systems write accents differently, so a copied file may not match its listed name."""
    spellings = [path] if path.isascii() else [path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD"))]
    found = [str(start / spelling) for spelling in spellings]
    return found[0] if len(found) == 1 else next(filter(_is_file, found), found[0])


def _is_file(path: str) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (unlike Path.is_file, it answers False for any error)


def _relative_ids(paths: list[str], source: Path) -> list[str]:
    """Ids reach reports, so absolute paths lose the part that they share with the manifest."""
    absolute = [path for path in paths if re.match(r"/|[A-Za-z]:/", path)]
    folder = f"{source.parent.absolute().as_posix()}/"
    if not all(path.startswith(folder) for path in absolute):
        folder = os.path.commonprefix(absolute).rpartition("/")[0] + "/"  # noqa: RUF071 (they may be Windows paths)
    return [path.removeprefix(folder).removeprefix("./") for path in paths]

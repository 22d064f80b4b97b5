"""Parquet files that hold the images themselves, as Hugging Face data sets do."""

import errno
import io
import json
import posixpath
import re
import tempfile
import threading
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from udgcli.common.errors import InputError
from udgcli.datasets import formats, limits
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.entries import DiskFile, Entry, file_name
from udgcli.datasets.files.split_lists import split_of
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.splits import SPLIT_WORDS, pool_held_out
from udgcli.datasets.tables.new_rows import NewRows
from udgcli.datasets.tables.roles import DOMAIN_NAMES, LABEL_NAMES, find_roles, read_catalogue
from udgcli.datasets.tables.table import Cells, Table
from udgcli.settings.data import SourceSettings

ROWS_IN_A_BATCH = 32
BUFFER_BYTES = 2**20
_IMAGE_START = re.compile(rb"\xff\xd8\xff|\x89PNG|II[*+]\0|MM\0[*+]|GIF8|RIFF....WEBP|BM....\0\0|.{128}DICM", re.S)


@dataclass
class _Spool:
    """Parquet cannot seek to a row, so the first read in a row group copies its images to a temporary file."""

    file: IO[bytes]
    lock: threading.Lock = field(default_factory=threading.Lock)
    offsets: dict[tuple[Path, int], Sequence[int]] = field(default_factory=dict)

    def read(self, path: Path, column: str, group: int, row: int) -> bytes:
        with self.lock:
            if (path, group) not in self.offsets:
                ends = array("q", [self.file.seek(0, io.SEEK_END)])
                with _opened(path) as file:
                    ends.extend(ends[-1] + self.file.write(image) for image in _images(file, column, group))
                self.offsets[path, group] = ends
            start, end = self.offsets[path, group][row : row + 2]
            self.file.seek(start)
            return self.file.read(end - start)


@dataclass(slots=True)
class _Row:
    id: str
    spool: _Spool
    path: Path
    column: str
    group: int
    row: int

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.spool.read(self.path, self.column, self.group, self.row))


@dataclass
class _Shards:
    """The rows of one or more files."""

    entries: list[Entry]
    table: Table
    """The other columns, with class numbers replaced by their names."""
    files: list[str]
    """The id of each row's file."""
    label_column: str
    """The only column of named classes, where no column has a usual name for the label. Otherwise `auto`."""


def holds_images(path: Path) -> bool:
    """Whether this is a Parquet file with a column of encoded images. A damaged one is an error."""
    if not path.name.lower().endswith(formats.PARQUET_SUFFIXES):
        return False
    with _opened(path) as file:
        return bool(_image_columns(file))


def _list_shards(files: Sequence[DiskFile], wanted: str, stack: ExitStack, is_required: bool = True) -> _Shards:
    """`wanted` is `path_column`. The images can be read until `stack` closes."""
    spool = _Spool(stack.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
    entries: list[Entry] = []
    columns: dict[str, list[object]] = {}
    named_classes: set[str] = set()
    paths, sources = [], []
    for shard in files:
        path, start = Path(shard.path), len(entries)
        with _opened(path) as file:
            column = _choose(_image_columns(file), wanted, is_required, path)
            prefix = f"{shard.id}#" if len(files) > 1 else ""
            for group in range(file.num_row_groups):
                for row in range(file.metadata.row_group(group).num_rows):
                    entries.append(_Row(f"{prefix}{len(entries) - start}", spool, path, column, group, row))
            limits.check_limit("The source", len(entries), limits.FILES, "images", "Use a part of it.")
            paths += _stored_paths(file, column)
            class_names, cells = _class_names(file), _other_cells(file)
        if start and cells.keys() != columns.keys():
            raise InputError(f"{shard.id} has other columns than {files[0].id}. Give a folder of one data set's files.")
        named_classes |= class_names.keys()
        for name, values in cells.items():
            columns.setdefault(name, []).extend(_named(values, class_names[name]) if name in class_names else values)
        sources += [shard.id] * (len(entries) - start)
    if all(paths) and len(set(paths)) == len(entries):
        for entry, stored in zip(entries, paths, strict=True):
            entry.id = stored
    title = files[0].id + (" and the files after it" if len(files) > 1 else "")
    table = Table(title, {name: Cells.of(values) for name, values in columns.items()}, np.arange(1, len(entries) + 1))
    others = named_classes - set(map(table.find, (*DOMAIN_NAMES, "split")))
    is_label = len(others) == 1 and not any(map(table.find, LABEL_NAMES))
    return _Shards(entries, table, sources, others.pop() if is_label else "auto")


def read_shards(files: Sequence[DiskFile], settings: SourceSettings, stack: ExitStack) -> tuple[list[Entry], Catalogue]:
    """Columns give the domain, label and split. Failing that, file names give the split, and folders the domain."""
    shards = _list_shards(files, settings.path_column, stack)
    if settings.label_column == "auto" and shards.label_column not in ("auto", settings.domain_column):
        settings = settings.model_copy(update={"label_column": shards.label_column})
        shards.table.notices.append(f"`label_column: auto` chose '{shards.label_column}'.")
    folders = {file.id: _folder_name(file.id) for file in files}
    has_domains = settings.domain_column != "auto" or any(map(shards.table.find, DOMAIN_NAMES))
    if not has_domains and len(set(folders.values())) > 1:
        shards.table.columns["domain"] = Cells.of([folders[name] or "_" for name in shards.files])
        shards.table.notices.append("The folders that the Parquet files lie in stand in for a column 'domain'.")
    roles = find_roles(shards.table, settings, is_manifest=True)
    catalogue = read_catalogue(shards.table, roles, settings)
    catalogue.ids = [entry.id for entry in shards.entries]
    catalogue.reading["path_column"] = settings.path_column
    splits = {file.id: split_of(file.id) or "" for file in files}
    if roles.split is None and settings.split_column == "auto" and len(set(splits.values())) > 1:
        catalogue.splits = pool_held_out(catalogue.domains, [splits[name] for name in shards.files])
        catalogue.notices.append("Took the splits from the names of the Parquet files.")
    return shards.entries, catalogue


def open_shards(files: Sequence[DiskFile], reading: dict[str, Any], stack: ExitStack) -> tuple[list[Entry], NewRows]:
    """New images, whose columns may have other names than those that the model was trained on."""
    shards = _list_shards(files, reading.get("path_column", "auto"), stack, is_required=False)
    if shards.label_column != "auto" and not reading.get("label_column"):
        reading = reading | {"label_column": shards.label_column}
    return shards.entries, NewRows(shards.table, reading, [entry.id for entry in shards.entries])


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        remedy = "Make room in TMPDIR" if getattr(error, "errno", 0) == errno.ENOSPC else "Save or copy it again"
        raise InputError(f"Cannot read {path} as Parquet: {str(error).rstrip('.')}. {remedy}.") from None


def _is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary())


def _image_columns(file: pq.ParquetFile) -> list[str]:
    """Hugging Face's pairs of `bytes` and `path`, and plain bytes that start as an image file does."""
    return [
        column.name
        for column in (file.schema_arrow if file.metadata.num_rows else [])
        if (pa.types.is_struct(column.type) and any(part.name == "bytes" for part in column.type))
        or (_is_binary(column.type) and _IMAGE_START.match(next(filter(None, _images(file, column.name, 0)), b"")))
    ]


def _choose(columns: list[str], wanted: str, is_required: bool, path: Path) -> str:
    found = [column for name in (wanted, "image", "img") for column in columns if fold(column) == fold(name)]
    is_missing = is_required and fold(wanted) not in ("", "auto", *map(fold, columns))
    if is_missing or (not found and len(columns) > 1):
        raise InputError(f"The images of {path} are in {quoted(columns)}. Set `path_column` to one such column.")
    return (found + columns)[0]


def _images(file: pq.ParquetFile, column: str, group: int) -> Iterator[bytes]:
    for batch in file.iter_batches(ROWS_IN_A_BATCH, row_groups=[group], columns=[column], use_threads=False):
        for cell in batch[0].to_pylist():
            yield (cell["bytes"] if isinstance(cell, dict) else cell) or b""


def _stored_paths(file: pq.ParquetFile, column: str) -> list[str]:
    """Ids reach reports, so an absolute path keeps only its file's name."""
    if f"{column}.path" not in [leaf.path for leaf in file.schema]:
        return [""]
    paths = [cell or "" for cell in file.read([f"{column}.path"]).flatten()[0].to_pylist()]
    return [file_name(path.replace("\\", "/")) if re.match(r"/|\w+:", path) else path for path in paths]


def _other_cells(file: pq.ParquetFile) -> dict[str, list[object]]:
    plain = [item.name for item in file.schema_arrow if not (pa.types.is_nested(item.type) or _is_binary(item.type))]
    return dict(file.read(plain).to_pydict())


def _class_names(file: pq.ParquetFile) -> dict[str, list[str]]:
    try:
        features = json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        return {name: about["names"] for name, about in features.items() if "names" in about}
    except (KeyError, TypeError, ValueError):
        return {}


def _named(numbers: list[object], names: list[str]) -> list[object]:
    """Hugging Face writes -1 for no label."""
    meanings: dict[object, object] = {-1: "", **dict(enumerate(names))}
    return [meanings.get(number, number) for number in numbers]


def _folder_name(path: str) -> str:
    return "/".join(part for part in posixpath.dirname(path).split("/") if fold(part) not in (*SPLIT_WORDS, "data"))

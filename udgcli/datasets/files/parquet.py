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
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from udgcli.common.errors import InputError
from udgcli.datasets import formats, limits
from udgcli.datasets.files.entries import DiskFile, Entry, file_name
from udgcli.datasets.files.split_lists import split_of
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.splits import SPLIT_WORDS
from udgcli.datasets.tables.roles import DOMAIN_NAMES, LABEL_NAMES
from udgcli.datasets.tables.table import Cells, Table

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
class Shards:
    """The rows of one or more files."""

    entries: list[Entry]
    table: Table
    """The other columns, with class numbers replaced by their names."""
    files: list[str]
    """The id of each row's file."""
    image_column: str
    label_column: str | None
    """The only column of named classes, where no column has a usual name for the label."""

    def add_domains(self) -> None:
        """Where the files lie in several folders and no column names the domain, the folders do."""
        folders = {name: _folder_name(name) for name in set(self.files)}
        if len(set(folders.values())) > 1 and not any(map(self.table.find, DOMAIN_NAMES)):
            columns = self.table.columns | {"domain": Cells.of([folders[name] or "_" for name in self.files])}
            self.table = replace(self.table, columns=columns)
            self.table.notices.append("The folders that the Parquet files lie in stand in for a column 'domain'.")

    def splits(self) -> dict[str, str]:
        """By id, as the files' names give them. Empty where those do not differ."""
        found = {name: split_of(name) or "" for name in set(self.files)}
        if len(set(found.values())) == 1:
            return {}
        return {entry.id: found[name] for entry, name in zip(self.entries, self.files, strict=True)}


def holds_images(path: Path) -> bool:
    """Whether this is a Parquet file with a column of encoded images. A damaged one is an error."""
    if not path.name.lower().endswith(formats.PARQUET_SUFFIXES):
        return False
    with _opened(path) as file:
        return bool(_image_columns(file))


def list_shards(files: Sequence[DiskFile], wanted: str, stack: ExitStack, is_required: bool) -> Shards:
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
    return Shards(entries, table, sources, column, others.pop() if is_label else None)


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

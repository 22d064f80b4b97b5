"""One file for each recording, joined into a long table."""

import io
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from udgcli.common.errors import InputError
from udgcli.datasets import formats
from udgcli.datasets.files.entries import DiskFile, Entry, file_name
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.loading import Dialect, load_table
from udgcli.datasets.tables.numbers import MARK_REMEDY, checked_values, scan_columns, settle_mark
from udgcli.datasets.tables.roles import expected_names
from udgcli.datasets.tables.table import Cells, Table, check_size, column_key
from udgcli.kinds.series import columns
from udgcli.kinds.series.arrays import load_arrays
from udgcli.kinds.series.long_table import WORD_REMEDY
from udgcli.kinds.series.recordings import numbered
from udgcli.settings.data import SourceSettings

FILE = "file"
FILES_TRIED, FEWEST_ROWS = 5, 4


def may_hold_a_recording(path: str) -> bool:
    return (formats.is_table(path) or path.lower().endswith(".npy")) and not formats.is_paperwork(file_name(path))


def are_recordings(files: Sequence[Entry], settings: SourceSettings) -> bool:
    """Whether most of a few of these files, evenly spaced, are tables with a column of numbers."""
    tried, count = files[:: max(1, len(files) // FILES_TRIED)], 0
    for file in tried:
        with suppress(InputError):
            table = _load(file, settings)
            scanned = scan_columns(table, list(table.columns)[:100], {}).values()
            count += len(table) >= FEWEST_ROWS and any(numbers.is_number.mean() > 0.5 for numbers in scanned)
    return 2 * count > len(tried)


def hold_labels(files: Sequence[Entry], settings: SourceSettings, trained: Schema | None) -> bool:
    """Whether the first readable file has a column of labels."""
    for file in files[:FILES_TRIED]:
        with suppress(InputError):
            table = _load(file, settings)
            return columns.label_column(table, columns.as_trained(table, settings, trained)) is not None
    return False


def site_folders(ids: Sequence[str], labels: Collection[str]) -> list[str]:
    """Each file's folder at the first level that differs and does not name the labels. Empty if there is none."""
    for level in zip(*(name.split("/")[:-1] for name in ids), strict=False):
        if len(set(level)) > 1 and not set(map(fold, level)) <= set(map(fold, labels)):
            return list(level)
    return []


def join_files(files: Sequence[Entry], settings: SourceSettings, notices: list[str]) -> tuple[Table, dict[int, str]]:
    """A long table whose column FILE names the files. Beside it, why some cannot be read, by their place."""
    read, failures, remarks = {}, {}, Counter[str]()
    for place, file in enumerate(files):
        try:
            read[place] = _with_typed_numbers(_load(file, settings), settings)
            remarks.update(read[place].notices[:1])
        except InputError as error:
            failures[place] = str(error) if file.id in str(error) else f"{file.id}: {error}"
    if not read:
        raise InputError(failures[0])
    # One row of another file holds an unreadable file's place, so that recordings and files stay in step.
    stand_in = next(iter(read.values())).take([0])
    tables = [read.get(place, stand_in) for place in range(len(files))]
    if remarks:
        notices.append(f"{next(iter(remarks))} (Files with such a remark: {remarks.total():,}.)")
    names = _all_names(tables)
    check_size("The files together", sum(map(len, tables)), len(names))
    ids = np.repeat(np.arange(len(files)), [len(table) for table in tables])
    joined = {name: _joined(tables, name) for name in names if column_key(name) != FILE}
    joined[FILE] = Cells(pa.array([file.id for file in files], pa.large_string()).take(ids))
    table = _Joined("The files", joined, np.concatenate([table.lines for table in tables]), notices=notices)
    table.rename_values(settings.rename_values)
    return table, failures


class _Joined(Table):
    def where(self, row: int) -> str:
        return f"{self.columns[FILE].text[row].as_py()}, row {self.lines[row]}"


def _load(file: Entry, settings: SourceSettings) -> Table:
    if isinstance(file, DiskFile):
        return replace(_load_path(Path(file.path), settings), name=file.id)
    # The readers of tables take a path.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"recording{''.join(Path(file.id).suffixes[-2:])[-16:]}")
        with file.open() as packed, path.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        return replace(_load_path(path, settings), name=file.id)


def _load_path(path: Path, settings: SourceSettings) -> Table:
    if path.suffix.lower() == ".npy":
        values = np.atleast_2d(load_arrays(path)["x"])
        if values.ndim != 2 or values.dtype.kind not in "biuf" or values.size == 0:
            raise InputError(f"It holds {values.dtype} of shape {values.shape}. Give numbers (channels, time).")
        return _of_numbers(values.T if len(values) < values.shape[1] else values)
    if (bare := bare_numbers(path)) is not None:
        return _of_numbers(bare)
    expected = [*expected_names(settings), settings.time_column, "time", "timestamp"]
    return load_table(path, Dialect(settings.sheet, settings.encoding, is_sheet_required=False), expected)


def bare_numbers(path: Path) -> np.ndarray | None:
    """(points, columns) of a text file that has no header, as `np.savetxt` and many loggers write it."""
    with suppress(ValueError, OSError), path.open(encoding="utf-8-sig") as file:
        first = file.readline()
        cells = first.replace(",", " ").replace(";", " ").split()
        # pandas names columns 0, 1, 2 and so on.
        if cells and np.array(cells, float).tolist() != list(range(len(cells))):
            text = first + file.read()
            comma = "." if ";" in first or "\t" in first else " "
            return np.loadtxt(io.StringIO(text.replace(",", comma).replace(";", " ")), ndmin=2)
    return None


def _of_numbers(values: np.ndarray) -> Table:
    """A first column that only rises is the time."""
    has_time = values.shape[1] > 1 and len(values) >= 2 * FEWEST_ROWS and bool((np.diff(values[:, 0]) > 0).all())
    names = ["time", *numbered(values.shape[1] - 1)] if has_time else numbered(values.shape[1])
    cells = [Cells(None, pa.array(column.astype(np.float64))) for column in values.T]
    return Table("", dict(zip(names, cells, strict=True)), np.arange(len(values)) + 1)


def _with_typed_numbers(table: Table, settings: SourceSettings) -> Table:
    """Each file has a decimal mark of its own, and numbers take less memory than their text."""
    roles = (columns.label_column, columns.site_column, columns.person_column)
    taken = [find(table, settings) for find in roles]
    names = [name for name, cells in table.columns.items() if cells.written is not None and name not in taken]
    scanned = {
        name: numbers
        for name, numbers in scan_columns(table, names, settings.missing_values).items()
        if numbers.notations is None and numbers.is_number.sum() >= 4 * numbers.is_word.sum()
    }
    mark = settle_mark(table, scanned, settings.decimal, None, MARK_REMEDY)
    for name, numbers in scanned.items():
        values = checked_values(table, name, numbers, mark, WORD_REMEDY)
        table.columns[name] = Cells(None, pa.array(values, mask=np.isnan(values)))
    return table


def _all_names(tables: list[Table]) -> list[str]:
    """In their first spelling. A file may lack a column, but two that each have their own do not belong together."""
    names: dict[str, str] = {}
    first = set(map(column_key, tables[0].columns))
    for table in {tuple(table.columns): table for table in tables}.values():
        keys = {column_key(name): name for name in table.columns}
        if keys.keys() - first and first - keys.keys():
            raise InputError(
                f"{tables[0].name} has the columns {quoted(tables[0].columns)}, and {table.name} has "
                f"{quoted(table.columns)}. Name them alike in every file, or leave files out with `ignore_files`."
            )
        names |= {key: name for key, name in keys.items() if key not in names}
    return list(names.values())


def _joined(tables: list[Table], name: str) -> Cells:
    parts = []
    for table in tables:
        found = table.find(name)
        parts.append(table.columns[found] if found else Cells(None, pa.nulls(len(table), pa.float64())))
    if all(cells.written is None for cells in parts):
        return Cells(None, pa.concat_arrays([pc.cast(cells.typed, pa.float64(), safe=False) for cells in parts]))
    return Cells(pa.concat_arrays([cells.text for cells in parts]))

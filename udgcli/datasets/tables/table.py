"""A table as its file holds it: named columns of cells that have not been interpreted yet."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from udgcli.common.errors import InputError, unknown
from udgcli.datasets import limits
from udgcli.datasets.names import fold, quoted, tidy
from udgcli.datasets.spellings import renamed

UNNAMED = "Unnamed: "
# Enough to hide the fixed cost of a call to Arrow.
CELLS_IN_A_BLOCK = 500_000


def cell_text(value: Any) -> str:
    """A typed cell as a CSV file would spell it."""
    if isinstance(value, str):
        return value.strip()
    if value is None or value != value:
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating | Decimal):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return cell_text(value.total_seconds())
    return value.decode(errors="replace").strip() if isinstance(value, bytes) else str(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number | Decimal | timedelta) and not isinstance(value, bool)


@dataclass
class Cells:
    """One column. A file that types its numbers leaves no doubt about them, so they are kept apart from text."""

    written: pa.Array | None
    """Every cell as text, or None where all are typed numbers."""
    typed: pa.Array | None = None
    """The typed numbers, and null in other cells."""
    is_coded: bool = False
    """Whether each typed number is a code, with its value label as the text."""
    is_date: bool = False
    """Whether the file says that they are dates, such as months counted from 1960."""

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Cells":
        texts = [cell_text(value) for value in values]
        numbers = [
            float(text) if text and _is_number(value) else None for value, text in zip(values, texts, strict=True)
        ]
        return cls(pa.array(texts, pa.large_string()), pa.array(numbers, pa.float64()))

    @classmethod
    def joined(cls, columns: Sequence["Cells"]) -> "Cells":
        """Columns of one type, end to end."""
        parts = ([cells.written for cells in columns], [cells.typed for cells in columns])
        written, typed = (part[0] if part[0] is None or len(part) == 1 else pa.concat_arrays(part) for part in parts)
        return cls(written, typed)

    @cached_property
    def text(self) -> pa.Array:
        if self.written is not None:
            return self.written
        assert self.typed is not None
        if pa.types.is_integer(self.typed.type):
            return self.typed.cast(pa.large_string()).fill_null("")
        return pa.array([cell_text(value) for value in self.typed.to_pylist()], pa.large_string())

    def texts(self) -> list[str]:
        return list(self.text.to_pylist())

    def distinct(self) -> tuple[list[str], np.ndarray]:
        """The different texts, and each cell's position among them."""
        encoded = self.text.dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)

    def take(self, rows: np.ndarray | pa.Array) -> "Cells":
        """A null among the rows gives an empty cell."""
        written = None if self.written is None else self.written.take(rows).fill_null("")
        return replace(self, written=written, typed=None if self.typed is None else self.typed.take(rows))

    def renamed(self, renaming: Mapping[str, str]) -> "Cells":
        texts, codes = self.distinct()
        names = renamed(texts, renaming)
        is_kept = np.array([name == text for name, text in zip(names, texts, strict=True)])[codes]
        typed = None if self.typed is None else pc.if_else(is_kept, self.typed, None)
        return replace(self, written=pa.array(names, pa.large_string()).take(codes), typed=typed)

    def is_blank(self) -> bool:
        if self.written is None:
            return self.typed is None or self.typed.null_count == len(self.typed)
        return not pc.any(pc.not_equal(self.written, "")).as_py()


@dataclass
class Table:
    name: str
    columns: dict[str, Cells]
    lines: np.ndarray
    """Each row's number as its file's editor shows it."""
    separator: str = ""
    """Of a text file."""
    notices: list[str] = field(default_factory=list)
    empty_lines: Sequence[int] = ()
    """The rows below the header that have cells and nothing in them. They are not among `lines`."""

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int) -> str:
        return f"{self.name}, row {self.lines[row]}"

    def take(self, rows: Sequence[int] | np.ndarray) -> "Table":
        if len(rows) == len(self):
            return self
        chosen = np.asarray(rows, np.int64)
        columns = {name: cells.take(chosen) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[chosen])

    def with_empty_rows(self) -> "Table":
        """With those rows back in their places. Several at the end are a spreadsheet's leftovers, and stay out."""
        last = self.lines[-1]
        is_alone = [line for line in self.empty_lines if line > last] == [last + 1]
        empty = [line for line in self.empty_lines if line < last or is_alone]
        if not empty:
            return self
        lines = np.r_[self.lines, empty]
        order = np.argsort(lines, kind="stable")
        rows = pa.array(order, mask=order >= len(self))
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=lines[order], empty_lines=())

    def rename_values(self, renamings: Mapping[str, Mapping[str, str]]) -> None:
        """Apply the `rename_values` setting to those of its columns that are here."""
        for column, renaming in renamings.items():
            if name := self.find(column):
                self.columns[name] = self.columns[name].renamed(renaming)

    def find(self, name: str) -> str | None:
        """The column of this name, in any case and with any spaces."""
        if name in self.columns:
            return name
        matches = self._by_key.get(column_key(name), [])
        if len(matches) > 1:
            raise InputError(f"'{name}' could be any of the columns {quoted(matches)} in {self.name}. Rename one.")
        return matches[0] if matches else None

    def require(self, name: str, setting: str) -> str:
        found = self.find(name)
        if found is None:
            hint = f"`{setting}` must name a column of {self.name}: {quoted(self.columns, 12)}."
            raise unknown("column", name, self.columns, hint)
        return found

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.columns:
            found.setdefault(column_key(name), []).append(name)
        return found


def column_key(name: str) -> str:
    """What `Blood Pressure`, `blood_pressure` and R's `blood.pressure` share."""
    return re.sub(r"(?<!\d)[\s_.-]+(?=\D)|[\s_]+", "", fold(name))


def name_columns(source: str, headers: Iterable[str], columns: Iterable[Cells]) -> dict[str, Cells]:
    """Columns by name. One without a name gets pandas's name for it. Empty unnamed ones and exact copies go."""
    named: dict[str, Cells] = {}
    names = [tidy(header) for header in headers]
    for position, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if name in named and not named[name].text.equals(cells.text):
            raise InputError(f"{source} has two columns named '{name}', which differ. Rename or remove one.")
        if name:
            named[name] = cells
        elif not cells.is_blank():
            # A table that pandas saved twice already has a column of that name.
            spellings = (f"{UNNAMED}{position}{f'.{copy}' if copy else ''}" for copy in count())
            named[next(spelling for spelling in spellings if spelling not in names)] = cells
    return named


def check_size(source: str, rows: int, columns: int) -> None:
    limits.check_limit(source, columns, limits.TABLE_COLUMNS, "columns", "Use fewer.")
    limits.check_limit(source, rows * columns, limits.TABLE_CELLS, "cells", "Use fewer rows or columns.")

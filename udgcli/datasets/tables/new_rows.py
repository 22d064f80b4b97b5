"""New rows, read as the store's were."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.console import notice
from udgcli.common.errors import InputError, unknown
from udgcli.datasets.files.entries import DiskFile
from udgcli.datasets.names import quoted
from udgcli.datasets.source import check_exists
from udgcli.datasets.tables.columnar import read_frame
from udgcli.datasets.tables.labels import match_classes, read_values
from udgcli.datasets.tables.loading import Dialect, load_table
from udgcli.datasets.tables.roles import LABEL_NAMES
from udgcli.datasets.tables.table import Table

_MARK_REMEDY = "save the rows as Excel, or as CSV with commas and decimal points"
_WORD_REMEDY = "Correct the cell, or leave it empty."


@dataclass
class NewRows:
    """A table or manifest, parsed once. Every list and array that it gives is in the order of `ids`."""

    table: Table
    reading: dict[str, Any]
    ids: list[str]
    files: list[DiskFile] = field(default_factory=list)
    """A manifest's images."""

    def text(self, column: str) -> list[str]:
        """A column's cells as the user wrote them."""
        return self.table.columns[self._require(column)].texts()

    def classes(self, known: Sequence[str], column: str | None = None) -> list[str]:
        """The labels, spelt as in `known` where they are among them. Empty means none."""
        return match_classes(self.table, self._label(column), known, self.reading.get("missing_values", {}))

    def values(self, column: str | None = None) -> np.ndarray:
        """The labels as float64. NaN means none."""
        missing_values, remedies = self.reading.get("missing_values", {}), (_MARK_REMEDY, _WORD_REMEDY)
        values, _ = read_values(self.table, self._label(column), missing_values, "auto", self.usual_mark, remedies)
        self.show_notices()
        return values

    @property
    def usual_mark(self) -> str | None:
        """A few rows may not show their decimal mark. A file saved like the training table shares that table's."""
        return self.reading.get("decimal") if self.table.separator == self.reading.get("separator") else None

    def show_notices(self) -> None:
        while self.table.notices:
            notice(self.table.notices.pop(0))

    def _require(self, column: str) -> str:
        if found := self.table.find(column):
            return found
        raise unknown("column", column, self.table.columns, f"{self.table.name} has {quoted(self.table.columns, 12)}.")

    def _label(self, column: str | None) -> str:
        if column:
            return self._require(column)
        trained = self.reading.get("label_column")
        # Any other usual name could be another outcome, unless the model recorded none.
        usual = (trained, "label") if trained else LABEL_NAMES
        if found := next(filter(None, map(self.table.find, usual)), None):
            if trained and not self.table.find(trained):
                notice(f"{self.table.name} has no column '{trained}', so the labels are taken from '{found}'.")
            return found
        raise InputError(f"{self.table.name} has no column of labels. Add one named '{usual[0]}'.")


def open_rows(source: Any, expected: Sequence[str], reading: dict[str, Any]) -> NewRows:
    """Parse a table's path or a DataFrame. `expected` holds the model's column names, which help to find the header."""
    if isinstance(source, NewRows):
        return source
    if isinstance(source, str | os.PathLike):
        dialect = Dialect(reading.get("sheet", ""), reading.get("encoding", "auto"), is_sheet_required=False)
        table = load_table(check_exists(Path(source)), dialect, expected)
    else:
        from pandas import DataFrame

        if not isinstance(source, DataFrame):
            raise InputError("This model reads table rows. Give a pandas DataFrame, or the path of a table.")
        table = read_frame(source)
    return NewRows(table, reading, [str(row) for row in range(len(table))])

"""The table that new samples come with: its labels, read as training read them, and its other columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from udgcli.common.console import notice
from udgcli.common.errors import InputError, unknown
from udgcli.datasets.names import quoted
from udgcli.datasets.store import Column
from udgcli.datasets.tables.labels import read_new_classes, scan_label
from udgcli.datasets.tables.numbers import NEW_MARK_REMEDY, NEW_WORD_REMEDY, usual_mark
from udgcli.datasets.tables.quantities import read_numbers
from udgcli.datasets.tables.roles import LABEL_NAMES
from udgcli.datasets.tables.table import Table


@dataclass
class NewRows:
    """Every list and array that it gives has one entry for each row of the table."""

    table: Table
    reading: dict[str, Any]

    def text(self, column: str) -> list[str]:
        """A column's cells as the user wrote them."""
        return self.table.columns[self._require(column)].texts()

    def classes(self, known: Sequence[str], column: str | None = None) -> list[str]:
        """The labels, spelt as in `known` where they are among them. Empty means none."""
        labels = read_new_classes(self.table, self.label_column(column), known, self.reading.get("missing_values", {}))
        self.show_notices()
        return labels

    def values(self, column: str | None = None) -> np.ndarray:
        """The labels as float64. NaN means none."""
        table, reading, name = self.table, self.reading, self.label_column(column)
        trained = Column.model_validate(reading.get("label", {"kind": "number"}) | {"name": name})
        usual = usual_mark(table, reading)
        numbers, mark = scan_label(table, name, reading.get("missing_values", {}), "auto", usual, NEW_MARK_REMEDY)
        values = read_numbers(table, trained, numbers, mark, reading.get("keep_codes", []), NEW_WORD_REMEDY)
        self.show_notices()
        return values

    def show_notices(self) -> None:
        while self.table.notices:
            notice(self.table.notices.pop(0))

    def _require(self, column: str) -> str:
        if found := self.table.find(column):
            return found
        raise unknown("column", column, self.table.columns, f"{self.table.name} has {quoted(self.table.columns, 12)}.")

    def label_column(self, column: str | None) -> str:
        """The one that is asked for, or else the training table's."""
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

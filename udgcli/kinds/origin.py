"""What the user gave as a source, before any kind of data has claimed it."""

import os
import sys
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from udgcli.common.errors import InputError
from udgcli.datasets import formats
from udgcli.datasets.files.entries import Entry
from udgcli.datasets.files.walking import list_files
from udgcli.datasets.source import check_exists
from udgcli.datasets.store import Schema
from udgcli.settings.data import SourceSettings

if TYPE_CHECKING:
    from udgcli.datasets.tables.table import Table


class Origin:
    """A path, a DataFrame, or any other object that a kind accepts. The kinds that look at it share what it reads."""

    def __init__(self, value: Any, settings: SourceSettings, trained: Schema | None = None) -> None:
        self.value, self.settings, self.trained = value, settings, trained
        self.path = check_exists(Path(value)) if isinstance(value, str | os.PathLike) else None
        self.notices: list[str] = []

    @property
    def is_frame(self) -> bool:
        # Only a program that has imported pandas can have a DataFrame.
        return "pandas" in sys.modules and isinstance(self.value, sys.modules["pandas"].DataFrame)

    @property
    def is_table(self) -> bool:
        return formats.is_table(self.path.name) if self.path else self.is_frame

    @cached_property
    def stack(self) -> ExitStack:
        """Keeps archives open for as long as the origin lives."""
        stack = ExitStack()
        weakref.finalize(self, stack.close)
        return stack

    @cached_property
    def files(self) -> Sequence[Entry]:
        """Those of a folder or an archive, and none of anything else."""
        return list_files(self.path, self.settings.encoding, self.stack, self.notices) if self.path else []

    @cached_property
    def table(self) -> "Table":
        # Imported on demand: folders of files need none of the table libraries.
        from udgcli.datasets.tables.columnar import read_frame
        from udgcli.datasets.tables.loading import Dialect, load_table

        if self.path:
            dialect = Dialect(self.settings.sheet, self.settings.encoding, is_sheet_required=self.trained is None)
            table = load_table(self.path, dialect, self._expected_names())
        elif self.is_frame:
            table = read_frame(self.value)
        else:
            raise InputError("This model reads table rows. Give a pandas DataFrame, or the path of a table.")
        self.notices += table.notices
        table.notices = self.notices
        recorded = self.trained.reading.get("rename_values", {}) if self.trained else {}
        for name in self.settings.rename_values.keys() - recorded.keys():
            table.require(name, "rename_values")
        table.rename_values(self.settings.rename_values)
        return table

    def _expected_names(self) -> list[str]:
        """Names that the header may have, which help to find it."""
        from udgcli.datasets.tables.roles import expected_names

        names = [self.settings.smiles_column, "smiles", "text"]
        names += expected_names(self.settings)
        if self.trained:
            names += [column.name for column in self.trained.columns]
            names += [name for key, name in self.trained.reading.items() if key.endswith("_column") and name]
        return names

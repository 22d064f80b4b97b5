"""Choosing a table's features, and turning their cells into the store's numbers."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets import limits
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.store import Column, Schema
from udgcli.datasets.tables.categories import encode_categories, list_categories
from udgcli.datasets.tables.column_types import is_row_counter, judge
from udgcli.datasets.tables.missing import own_spellings
from udgcli.datasets.tables.new_rows import _MARK_REMEDY, _WORD_REMEDY, NewRows
from udgcli.datasets.tables.numbers import Numbers, as_float32, scan_columns, settle_mark
from udgcli.datasets.tables.roles import MARK_REMEDY
from udgcli.datasets.tables.table import UNNAMED, Table
from udgcli.settings.data import SourceSettings

_STRAY_WORD_REMEDY = (
    "Correct it, add it to `missing_values`, or add the column to `categorical_columns` or `ignore_columns`."
)


class NoFeatures(InputError):
    """A table has no column to learn from, which is no fault where its rows point to other samples."""


@dataclass
class FeatureColumns:
    """A table's features, with their cells scanned. Any kind whose samples come with a table can use them."""

    table: Table
    columns: list[Column]
    scanned: Mapping[str, Numbers]
    mark: str | None
    missing_values: Mapping[str, list[str]]
    remedy: str
    """Ends the message about a cell that should be a number."""

    @classmethod
    def choose(cls, table: Table, reading: Mapping[str, Any], settings: SourceSettings) -> "FeatureColumns":
        """From a training table. `reading` is its catalogue's, and names the columns that have other roles."""
        taken = [name for key, name in reading.items() if key.endswith("_column") and name]
        columns, scanned = choose_features(table, taken, settings)
        usual = reading.get("decimal")
        mark = settle_mark(table, scanned, settings.decimal, usual, MARK_REMEDY) or usual
        return cls(table, columns, scanned, mark, settings.missing_values, _STRAY_WORD_REMEDY)

    @classmethod
    def find(cls, table: Table, schema: Schema) -> "FeatureColumns":
        """A model's features among new rows."""
        table = _under_trained_names(table, [column.name for column in schema.columns])
        missing_values = schema.reading.get("missing_values", {})
        numeric = [column.name for column in schema.columns if column.kind == "number"]
        scanned = scan_columns(table, numeric, missing_values)
        usual = NewRows(table, schema.reading, []).usual_mark
        mark = settle_mark(table, scanned, "auto", usual, _MARK_REMEDY)
        return cls(table, schema.columns, scanned, mark, missing_values, _WORD_REMEDY)

    def encode(self) -> np.ndarray:
        """float32 (rows, columns)."""
        table = self.table
        samples = np.empty((len(table), len(self.columns)), np.float32)
        for position, column in enumerate(self.columns):
            if column.kind == "number":
                samples[:, position] = as_float32(table, column.name, self.scanned[column.name], self.mark, self.remedy)
                continue
            own_missing = own_spellings(self.missing_values, column.name)
            samples[:, position], unseen = encode_categories(table.columns[column.name], column.categories, own_missing)
            if unseen:
                table.notices.append(
                    f"The model has not seen {quoted(unseen)} in '{column.name}', so it counts as missing."
                )
        return samples


def choose_features(
    table: Table, taken: Collection[str], settings: SourceSettings
) -> tuple[list[Column], dict[str, Numbers]]:
    """The features in the file's order, and the scanned cells of those that are numbers."""
    wanted = _matching(table, settings, "feature_columns") if settings.feature_columns else set(table.columns)
    wanted -= _matching(table, settings, "ignore_columns") | set(taken)
    categorical = _matching(table, settings, "categorical_columns")
    requested = set(map(table.find, settings.feature_columns))
    columns, scanned, left_out = [], {}, defaultdict(list)
    every = scan_columns(table, [name for name in table.columns if name in wanted], settings.missing_values)
    # Each program that saves a table may put one more row counter before it.
    is_leading = True
    for name, cells in table.columns.items():
        if (numbers := every.get(name)) is None:
            is_leading = is_leading and name.startswith(UNNAMED)
            continue
        is_leading = is_leading and (name.startswith(UNNAMED) or is_row_counter(numbers))
        kind = "category" if name in categorical else judge(name, cells, numbers, name in requested)
        if kind == "number" and is_leading and name not in requested:
            kind = "an identifier"
        if kind == "number":
            columns.append(Column(name=name, kind=kind))
            scanned[name] = numbers
        elif kind != "category":
            left_out[kind].append(name)
        elif categories := list_categories(
            cells, own_spellings(settings.missing_values, name), f"values of '{name}'", table.notices
        ):
            remedy = "Add it to `ignore_columns`."
            limits.check_limit(f"The column '{name}'", len(categories), limits.CATEGORIES, "categories", remedy)
            columns.append(Column(name=name, kind=kind, categories=categories))
        else:
            left_out["empty"].append(name)
    reasons = "; ".join(f"{quoted(names)} as {kind}" for kind, names in left_out.items())
    if not columns:
        raise NoFeatures(
            f"{table.name} has no feature columns{f' after leaving out {reasons}' if reasons else ''}. "
            "Name them in `feature_columns`, or set `dataset: images` if the table lists images."
        )
    if reasons:
        table.notices.append(f"Left out {reasons}. To use such a column, name it in `feature_columns`.")
    if names := [column.name for column in columns if column.kind == "category"]:
        table.notices.append(f"Read {len(scanned):,} features as numbers, and these as categories: {quoted(names)}.")
    return columns, scanned


def _matching(table: Table, settings: SourceSettings, setting: str) -> set[str]:
    """The columns that a setting's names and globs pick. Each entry must pick one, so that a typo is noticed."""
    picked = set()
    for pattern in getattr(settings, setting):
        named = table.find(pattern)
        matches = [named] if named else [name for name in table.columns if fnmatchcase(fold(name), fold(pattern))]
        picked.update(matches or [table.require(pattern, setting)])
    return picked


def _under_trained_names(table: Table, names: list[str]) -> Table:
    trained = set(names)
    found = {name: table.find(name) for name in names}
    # A column under one feature's exact name cannot stand in for another that differs only in case.
    absent = [name for name, match in found.items() if match is None or (match != name and match in trained)]
    if absent:
        raise InputError(
            f"The model needs columns that {table.name} lacks: {quoted(absent, 20)}. "
            "Add them; their cells may be empty."
        )
    return replace(table, columns={name: table.columns[match] for name, match in found.items() if match})

"""Choosing a table's features, and turning their cells into the store's numbers."""

from collections import defaultdict
from collections.abc import Mapping
from fnmatch import fnmatchcase

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets import limits
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.store import Column
from udgcli.datasets.tables.categories import encode_categories, list_categories
from udgcli.datasets.tables.column_types import is_row_counter, judge
from udgcli.datasets.tables.missing import own_spellings
from udgcli.datasets.tables.numbers import Numbers, as_float32, scan_columns
from udgcli.datasets.tables.roles import Roles
from udgcli.datasets.tables.table import UNNAMED, Table
from udgcli.settings.data import SourceSettings


def choose_features(table: Table, roles: Roles, settings: SourceSettings) -> tuple[list[Column], dict[str, Numbers]]:
    """The features in the file's order, and the scanned cells of those that are numbers."""
    wanted = _matching(table, settings, "feature_columns") if settings.feature_columns else set(table.columns)
    wanted -= _matching(table, settings, "ignore_columns") | set(roles.names())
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
        raise InputError(
            f"{table.name} has no feature columns{f' after leaving out {reasons}' if reasons else ''}. "
            "Name them in `feature_columns`, or set `dataset: images` if the table lists images."
        )
    if reasons:
        table.notices.append(f"Left out {reasons}. To use such a column, name it in `feature_columns`.")
    if names := [column.name for column in columns if column.kind == "category"]:
        table.notices.append(f"Read {len(scanned):,} features as numbers, and these as categories: {quoted(names)}.")
    return columns, scanned


def encode_features(
    table: Table,
    columns: list[Column],
    scanned: Mapping[str, Numbers],
    mark: str | None,
    missing_values: Mapping[str, list[str]],
    remedy: str,
) -> np.ndarray:
    """float32 (rows, columns). `remedy` ends the message about a cell that should be a number."""
    samples = np.empty((len(table), len(columns)), np.float32)
    for position, column in enumerate(columns):
        if column.kind == "number":
            samples[:, position] = as_float32(table, column.name, scanned[column.name], mark, remedy)
            continue
        own_missing = own_spellings(missing_values, column.name)
        samples[:, position], unseen = encode_categories(table.columns[column.name], column.categories, own_missing)
        if unseen:
            table.notices.append(
                f"The model has not seen {quoted(unseen)} in '{column.name}', so it counts as missing."
            )
    return samples


def _matching(table: Table, settings: SourceSettings, setting: str) -> set[str]:
    """The columns that a setting's names and globs pick. Each entry must pick one, so that a typo is noticed."""
    picked = set()
    for pattern in getattr(settings, setting):
        named = table.find(pattern)
        matches = [named] if named else [name for name in table.columns if fnmatchcase(fold(name), fold(pattern))]
        picked.update(matches or [table.require(pattern, setting)])
    return picked

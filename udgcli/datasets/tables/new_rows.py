"""New rows, read as the store's were."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.datasets.names import quoted
from udgcli.datasets.source import check_exists
from udgcli.datasets.store import Column
from udgcli.datasets.tables.columnar import read_frame
from udgcli.datasets.tables.features import encode_features
from udgcli.datasets.tables.loading import Dialect, load_table
from udgcli.datasets.tables.missing import own_spellings
from udgcli.datasets.tables.numbers import scan_numbers, settle_mark
from udgcli.datasets.tables.table import Table

ROWS_IN_A_CHUNK = 8192


def read_new_rows(
    source: Any, columns: list[Column], reading: dict[str, Any]
) -> Iterator[tuple[list[str], np.ndarray]]:
    names = [column.name for column in columns]
    table = _under_trained_names(_load(source, names, reading), names)
    missing_values = reading.get("missing_values", {})
    scanned = {
        column.name: scan_numbers(table.columns[column.name], own_spellings(missing_values, column.name))
        for column in columns
        if column.kind == "number"
    }
    # A few rows may not show their decimal mark. A file saved like the training table shares that table's.
    usual = reading.get("decimal") if table.separator == reading.get("separator") else None
    mark = settle_mark(
        table, scanned, "auto", usual, "save the rows as Excel, or as CSV with commas and decimal points"
    )
    samples = encode_features(table, columns, scanned, mark, missing_values, "Correct the cell, or leave it empty.")
    for message in table.notices:
        notice(message)
    for start in range(0, len(samples), ROWS_IN_A_CHUNK):
        chunk = samples[start : start + ROWS_IN_A_CHUNK]
        yield [str(row) for row in range(start, start + len(chunk))], chunk


def _load(source: Any, names: list[str], reading: dict[str, Any]) -> Table:
    if isinstance(source, str | os.PathLike):
        dialect = Dialect(reading.get("sheet", ""), reading.get("encoding", "auto"), is_sheet_required=False)
        return load_table(check_exists(Path(source)), dialect, names)
    from pandas import DataFrame

    if not isinstance(source, DataFrame):
        raise InputError("This model reads table rows. Give a pandas DataFrame, or the path of a table.")
    if not len(source):
        raise InputError("The DataFrame has no rows. Give at least one.")
    return read_frame(source)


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

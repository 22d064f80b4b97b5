"""Parquet files and pandas frames, whose columns come typed."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from udgcli.common.errors import InputError
from udgcli.datasets.tables.table import Cells, Table, check_size, name_columns


def read_parquet(path: Path) -> Table:
    try:
        with pq.ParquetFile(path) as file:
            check_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
            stored = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error} Save or copy it again.") from None
    # pandas stores an index without a name under one of its own.
    headers = ["" if name.startswith("__index_level_") else name for name in stored.column_names]
    described = stored.schema.pandas_metadata or {}
    types = {column["field_name"]: column["numpy_type"] for column in described.get("columns", [])}
    columns = [_stored_cells(stored[place], types.get(name) or "") for place, name in enumerate(stored.column_names)]
    # Of a RangeIndex, pandas stores only the ends.
    for index in described.get("index_columns", []):
        if isinstance(index, dict) and index["name"] is not None and str(index["name"]) not in headers:
            numbers = np.arange(index["start"], index["stop"], index["step"])
            if len(numbers) == stored.num_rows:
                headers, columns = [str(index["name"]), *headers], [Cells(None, pa.array(numbers)), *columns]
    return Table(path.name, name_columns(path.name, headers, columns), np.arange(1, stored.num_rows + 1))


def read_frame(frame: Any) -> Table:
    if not len(frame):
        raise InputError("The DataFrame has no rows. Give at least one.")
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named_levels) if named_levels else frame
    columns = []
    for _, series in frame.items():
        try:
            column = pa.table({"cells": pa.array(series, from_pandas=True)})["cells"]
            columns.append(_stored_cells(column, str(series.dtype)))
        except (pa.ArrowException, TypeError, OverflowError):
            columns.append(Cells.of(series.astype(object).where(series.notna(), None).tolist()))
    name = "the DataFrame"
    return Table(name, name_columns(name, map(str, frame.columns), columns), np.arange(len(frame)))


def write_frame(frame: Any, path: Path) -> None:
    """Save a DataFrame as Parquet that reads as the frame does. `to_parquet` refuses mixed cells and intervals."""
    columns = read_frame(frame).columns
    pq.write_table(pa.table({name: _one_type(cells) for name, cells in columns.items()}), path)


def _one_type(cells: Cells) -> pa.Array:
    if cells.written is None:
        return cells.typed
    blanks = pc.sum(pc.equal(cells.written, "")).as_py()
    return cells.typed if cells.typed is not None and cells.typed.null_count == blanks else cells.written


def _stored_cells(column: pa.ChunkedArray, pandas_type: str) -> Cells:
    if not pandas_type.startswith("period["):
        return _cells(column)
    # Imported on demand: Parquet needs pandas for nothing else.
    from pandas import Period

    ordinals = column.combine_chunks()
    ordinals = (ordinals.storage if isinstance(ordinals, pa.ExtensionArray) else ordinals).to_pylist()
    frequency = pandas_type.removeprefix("period[").removesuffix("]")
    texts = {each: "" if each is None else str(Period(ordinal=each, freq=frequency)) for each in set(ordinals)}
    return Cells(pa.array([texts[each] for each in ordinals], pa.large_string()), is_date=True)


def _cells(column: pa.ChunkedArray) -> Cells:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_integer(column.type):
        return Cells(None, column.combine_chunks())
    if pa.types.is_floating(column.type):
        return Cells(None, column.combine_chunks().cast(pa.float64()))
    if column.type in (pa.string(), pa.large_string(), pa.bool_()) or pa.types.is_timestamp(column.type):
        return Cells(pc.utf8_trim_whitespace(column.cast(pa.large_string()).combine_chunks()).fill_null(""))
    return Cells.of(column.to_pylist())

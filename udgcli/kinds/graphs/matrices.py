"""Weighted networks from square matrices, such as connectomes."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from udgcli.common.errors import InputError, some
from udgcli.datasets.files.entries import Entry
from udgcli.datasets.formats import is_matrix
from udgcli.datasets.store import Column
from udgcli.datasets.tables.table import Table
from udgcli.kinds.graphs.files import decode, read_bytes
from udgcli.kinds.graphs.packed import IDENTITY, WEIGHT, PackedGraphs, ranges
from udgcli.kinds.graphs.parsed import DEGREE_COLUMNS, Parsed, Unreadable, degree_values, parse_each
from udgcli.settings.data import SourceSettings

COLUMNS = [*DEGREE_COLUMNS, Column(name="strength", kind="number"), Column(name=WEIGHT, kind="number")]
FILES_TRIED, CELLS_TRIED = 10, 100
ONE_SIZE = 0.95
_MISSING = ("", "na", "nan", "n/a")
_NOT_SYMMETRIC = "Averaged the two directions of each edge in matrices that are not symmetric"
_HAS_GAPS = "Read empty and NaN cells as no edge in some matrices"


def find_matrix_column(table: Table, settings: SourceSettings) -> str | None:
    """The one that `path_column` names, or else the first, if it holds the names of matrix files."""
    if settings.smiles_column not in ("", "auto"):
        return None
    is_named = settings.path_column not in ("", "auto")
    for name in [table.require(settings.path_column, "path_column")] if is_named else table.columns:
        first = [] if (written := table.columns[name].written) is None else written[:CELLS_TRIED].to_pylist()
        if 2 * sum(map(is_matrix, first)) > len(first):
            return name
    return None


def are_matrices(files: Sequence[Entry], encoding: str) -> bool:
    """Whether a few of these files, evenly spaced, hold several square matrices."""
    tried = dict(enumerate(files[:: max(1, len(files) // FILES_TRIED)]))
    with suppress(InputError):
        sizes = parse_matrices(tried, [file.id for file in tried.values()], encoding).graphs.sizes
        return bool((sizes[:, 0] > 1).sum() > 1)
    return False


def parse_matrices(matrices: Mapping[int, Any], ids: Sequence[str], encoding: str, size: int | None = None) -> Parsed:
    """Files or arrays, by row. The diagonal is ignored, and a zero is no edge. Any other `size` is unreadable."""
    remarks = defaultdict(list)

    def parse(row: int) -> PackedGraphs:
        given = matrices[row]
        matrix = _checked(read_matrix(given, encoding) if hasattr(given, "open") else np.asarray(given))
        if size and len(matrix) != size:
            raise Unreadable(f"{len(matrix):,} nodes, where the model knows {size:,}")
        if np.isnan(matrix).any():
            remarks[_HAS_GAPS].append(ids[row])
            matrix = np.nan_to_num(matrix)
        # Some programs save one triangle only.
        upper, lower = np.triu(matrix), np.tril(matrix).T
        is_full = upper.any() and lower.any()
        if is_full and not np.allclose(upper, lower, rtol=1e-3, atol=1e-6 * np.abs(matrix).max()):
            remarks[_NOT_SYMMETRIC].append(ids[row])
        weights = (upper + lower) / (1 + is_full)
        edges, strength = np.argwhere(weights), np.arcsinh(weights.sum(0) + weights.sum(1))
        nodes = np.column_stack([degree_values(edges, len(matrix)), strength])
        return PackedGraphs.single(nodes, edges, weights[weights != 0][:, None])

    parsed = parse_each(matrices, parse, ids.__getitem__, COLUMNS)
    parsed.notices += [f"{remark} ({len(names):,}): {some(names, 3)}." for remark, names in remarks.items()]
    return parsed


def settle_identity(parsed: Parsed, ids: Sequence[str]) -> Parsed:
    """Where the matrices have one size, a node's row is a feature. A rare one of another size is unreadable."""
    nodes = parsed.graphs.sizes[:, 0]
    usual = np.bincount(nodes).argmax()
    if np.mean(nodes == usual) >= ONE_SIZE:
        parsed.notices.append(f"The matrices have {usual:,} nodes each, so a node's identity is a feature.")
        for place in np.flatnonzero(nodes != usual):
            parsed.failures.append(f"{ids[parsed.rows[place]]} ({nodes[place]:,} nodes, and the rest have {usual:,})")
        return with_identity(parsed.take(np.flatnonzero(nodes == usual).tolist()))
    smallest, largest = ids[parsed.rows[nodes.argmin()]], ids[parsed.rows[nodes.argmax()]]
    parsed.notices.append(
        f"The matrices have {nodes.min():,} ({smallest}) to {nodes.max():,} nodes ({largest}), so a node's identity "
        "is no feature."
    )
    return parsed


def with_identity(parsed: Parsed) -> Parsed:
    """Each node's row in its matrix becomes its first feature."""
    counts = parsed.graphs.sizes[:, 0]
    nodes = np.column_stack([ranges(np.zeros_like(counts), counts).astype(np.float32), parsed.graphs.nodes])
    columns = [Column(name=IDENTITY, kind="category"), *parsed.columns]
    return replace(parsed, graphs=replace(parsed.graphs, nodes=nodes), columns=columns)


def read_matrix(file: Entry, encoding: str) -> np.ndarray:
    content = read_bytes(file)
    if not file.id.lower().endswith(".npy"):
        return _from_text(decode(content, encoding, file.id))
    try:
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except (ValueError, MemoryError):
        raise Unreadable("it is not a whole .npy file of numbers") from None


def _checked(matrix: np.ndarray) -> np.ndarray:
    if matrix.dtype.kind not in "biuf":
        raise Unreadable("its values are not real numbers")
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or not matrix.size:
        raise Unreadable(f"{' x '.join(map(str, matrix.shape)) or 'one number'} is not square")
    matrix = matrix.astype(np.float64)
    np.fill_diagonal(matrix, 0)
    if len(huge := np.argwhere(np.abs(matrix) > np.finfo(np.float32).max)):
        raise Unreadable(f"row {huge[0, 0] + 1}, column {huge[0, 1] + 1} is infinite")
    return matrix


def _from_text(text: str) -> np.ndarray:
    lines = [line.strip(" ") for line in text.splitlines() if line.strip(' \t,;"\x1a') and not line.startswith("#")]
    lines = lines[1:] if lines and re.fullmatch("sep=.", lines[0]) else lines
    if not lines:
        raise Unreadable("it is empty")
    # A comma is a decimal mark where something else parts the numbers.
    is_spaced = re.search(r"\d +[-+.\d]", lines[-1]) and re.fullmatch(r"[-+.,\deE ]+", lines[-1])
    separator = " " if is_spaced else next((mark for mark in ";\t,|" if mark in lines[-1]), " ")
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise Unreadable(str(error)) from None
    while all(len(row) > 1 and not row[-1].strip() for row in rows) and len(rows[-1]) > len(rows):
        rows = [row[:-1] for row in rows]
    rows = _without_names(rows)
    if len(lengths := sorted(set(map(len, rows)))) > 1:
        raise Unreadable(f"its rows hold {lengths[0]} to {lengths[-1]} values, so it is not square")
    try:
        return np.array(rows, np.float64)
    except ValueError:
        numbers = [[_number(cell, separator != ",") for cell in row] for row in rows]
    for row, values in enumerate(numbers):
        if None in values:
            raise Unreadable(f"'{rows[row][values.index(None)][:30]}' in row {row + 1} is not a number")
    return np.array(numbers, np.float64)


def _without_names(rows: list[list[str]]) -> list[list[str]]:
    """Less a first row and a first column that name or number the nodes, as pandas and R write them."""
    top, side = [cell.strip() for cell in rows[0]], [row[0].strip() for row in rows[1:]]
    if len(rows) > 1 and len(rows[-1]) == len(rows):
        is_numbered = top[-len(side) :] == side and (len(top) == len(side) or _are_codes(side, rows))
        has_corner = not top[0] or _number(top[0]) is None or len(top) == len(side)
        if has_corner and (is_numbered or _are_names(side)):
            return [row[1:] for row in rows[1:]]
    if len(rows[-1]) == len(rows) - 1 and _are_names(top):
        return rows[1:]
    if len(rows[-1]) == len(rows) + 1 and _are_names([top[0], *side]):
        return [row[1:] for row in rows]
    return rows


def _are_codes(side: list[str], rows: list[list[str]]) -> bool:
    """An atlas's numbers for its regions. A symmetric matrix with a blank diagonal also mirrors its first row."""
    if len(set(side)) < len(side) or not all(map(str.isdecimal, side)):
        return False
    is_blank = not any(cell.strip() for place, row in enumerate(rows) for cell in row[place : place + 1])
    return not is_blank or (len(side) > 3 and side == sorted(side, key=int))


def _are_names(cells: list[str]) -> bool:
    numbers = [_number(cell) for cell in cells]
    return set(numbers) == {None} or any(numbers == list(range(first, first + len(cells))) for first in (0, 1))


def _number(cell: str, has_decimal_comma: bool = True) -> float | None:
    text = cell.strip().lower().replace("\u2212", "-")
    try:
        return np.nan if text in _MISSING else float(text.replace(",", ".") if has_decimal_comma else text)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(text)

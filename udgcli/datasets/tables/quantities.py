"""A column of numbers, whether a feature or the label: how training reads it, and new rows read the same way."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from udgcli.datasets.names import fold
from udgcli.datasets.store import Column
from udgcli.datasets.tables.codes import code_notice, find_codes
from udgcli.datasets.tables.numbers import CLOCKS, NOTATIONS, Numbers, checked_values
from udgcli.datasets.tables.table import Table, column_key

# A float32 must tell apart this many steps between a column's quartiles, or else the column gets an offset.
_STEPS = 1000
_WRITTEN = {"plain": "plain numbers", "percent": "percentages", "m:ss": "m:ss", "h:mm:ss": "h:mm:ss"}


def is_named(column: str, patterns: Sequence[str]) -> bool:
    """Whether a setting's names or globs pick the column."""
    return any(column_key(column) == column_key(each) or fnmatchcase(fold(column), fold(each)) for each in patterns)


def settle_numbers(
    table: Table, name: str, numbers: Numbers, mark: str | None, keep_codes: Sequence[str], remedy: str
) -> tuple[Column, np.ndarray]:
    """The record of a training column, and its values as float64."""
    values, column = checked_values(table, name, numbers, mark, remedy), Column(name=name, kind="number")
    if not is_named(name, keep_codes):
        column.missing_codes = find_codes(values)
        values = _without_codes(table, name, values, column.missing_codes)
    if numbers.notations is None or not (found := _notations(numbers, values)):
        return column, values
    column.notation = max(found, key=NOTATIONS.index)
    if set(CLOCKS) <= set(found):
        column.notation = CLOCKS[0]
    if column.notation in CLOCKS:
        table.notices.append(f"Read the durations in '{name}' as seconds.")
    own = values[numbers.notations == NOTATIONS.index(column.notation)]
    return column, _in_one_unit(table, column, numbers, values, _size(own))


def read_numbers(
    table: Table, column: Column, numbers: Numbers, mark: str | None, keep_codes: Sequence[str], remedy: str
) -> np.ndarray:
    """New cells of a trained column, as float64."""
    values = checked_values(table, column.name, numbers, mark, remedy)
    if not is_named(column.name, keep_codes):
        found = find_codes(values, column.bounds) if column.bounds else []
        values = _without_codes(table, column.name, values, found + column.missing_codes)
    if numbers.notations is None and column.notation == "plain":
        return values
    return _in_one_unit(table, column, numbers, values, max(map(abs, column.usual), default=None))


def find_offset(values: np.ndarray) -> float:
    """A round number near the values, where they lie so far from zero that float32 would blur them. Or else 0."""
    known = values[~np.isnan(values)]
    if not len(known):
        return 0.0
    error = np.abs(known - known.astype(np.float32)).max()
    if error * _STEPS**2 <= np.ptp(known):
        return 0.0
    low, centre, high = np.quantile(known, [0.25, 0.5, 0.75])
    spread = high - low or np.ptp(known)
    if not spread or error * _STEPS <= spread or abs(centre) <= _STEPS * spread:
        return 0.0
    return round(float(centre), -1 - int(np.log10(spread)))


def _without_codes(table: Table, name: str, values: np.ndarray, codes: list[float]) -> np.ndarray:
    if not codes or not (is_code := np.isin(values, codes)).any():
        return values
    table.notices.append(code_notice(name, np.unique(values[is_code]).tolist(), int(is_code.sum())))
    return np.where(is_code, np.nan, values)


def _notations(numbers: Numbers, values: np.ndarray) -> dict[str, np.ndarray]:
    """By notation, the cells that have it."""
    codes = np.zeros(len(values), int) if numbers.notations is None else numbers.notations
    found = {notation: (codes == code) & ~np.isnan(values) for code, notation in enumerate(NOTATIONS)}
    return {notation: cells for notation, cells in found.items() if cells.any()}


def _size(values: np.ndarray) -> float:
    return float(np.nanquantile(np.abs(values), 0.95))


def _in_one_unit(table: Table, column: Column, numbers: Numbers, values: np.ndarray, size: float | None) -> np.ndarray:
    """Convert the cells of other notations than the column's. `size` is that of its large values, where it is known."""
    values = values.copy()
    for notation, cells in _notations(numbers, values).items():
        if notation == column.notation:
            continue
        factors = _factors(column.notation, notation, values[cells])
        factor = factors[0]
        if size:
            # The factors lie so far apart that the usual size decides.
            fitting = [each for each in factors if each * _size(values[cells]) <= 2 * size]
            factor = max(fitting, default=min(factors))
        values[cells] *= factor
        example = table.columns[column.name].text[int(cells.argmax())].as_py()
        table.notices.append(
            f"'{column.name}' has {_WRITTEN[notation]} beside the model's {_WRITTEN[column.notation]}, so "
            f"'{example}' is read as {values[cells][0]:g}{'%' if column.notation == 'percent' else ''}."
        )
    return values


def _factors(wanted: str, found: str, values: np.ndarray) -> tuple[float, ...]:
    """What could turn values of one notation into the other, from the likeliest."""
    if (wanted, found) == ("percent", "plain"):
        return (1, 100) if (values % 1).any() else (1,)
    if (wanted, found) == ("plain", "percent"):
        return (0.01, 1)
    if (wanted, found) == ("m:ss", "h:mm:ss"):
        # A spreadsheet takes 6:40 for a time of day, and saves it as 6:40:00.
        return (1,) if (values % 60).any() else (1, 1 / 60)
    if wanted in CLOCKS:
        return (1, 60)
    return (1, 1 / 60, 1 / 3600)

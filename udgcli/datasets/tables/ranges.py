"""Numbers that are read correctly and yet are suspect: codes for a missing value, and another unit."""

from collections.abc import Mapping, Sequence

import numpy as np

from udgcli.common.errors import some
from udgcli.datasets.store import Column

# A bundle carries the ranges, so each sums up at least this many rows.
FEWEST_ROWS = 10
ENDS = (0.05, 0.95)
_NINES = [10**digits - 1 for digits in range(1, 10)]
_CODES = [
    *(nines - less for nines in _NINES[1:] for less in (0, 1, 2, -0.9, -0.99)),
    *(nines // 9 * digit for nines in _NINES[1:] for digit in (6, 7, 8)),
    *(9, 32767, 32768, 65535, 2**31, 1e20, 1e30, np.finfo(np.float32).max),
]
MISSING_CODES = np.array([-1, -7, -8, -1000, -10000, *_CODES, *(-code for code in _CODES)], np.float32)


def usual_ranges(columns: Sequence[Column], samples: np.ndarray) -> dict[str, list[float]]:
    """By column of numbers, the 5th and 95th percentile, rounded so that neither gives away a row's value."""
    counts, (lows, highs) = _quantiles(samples, ENDS)
    ranges = {}
    for column, count, low, high in zip(columns, counts.tolist(), lows.tolist(), highs.tolist(), strict=True):
        if column.kind == "number" and count >= FEWEST_ROWS and low < high:
            digits = 1 - int(np.floor(np.log10(high - low)))
            ranges[column.name] = [round(low, digits), round(high, digits)]
    return ranges


def range_warnings(columns: Sequence[Column], samples: np.ndarray, usual: Mapping[str, list[float]]) -> list[str]:
    """Name the columns of new rows that lie clear of their `usual` range. Fewer rows must lie further off."""
    counts, (lows, highs) = _quantiles(samples, ENDS)
    moved = []
    for column, count, low, high in zip(columns, counts.tolist(), lows.tolist(), highs.tolist(), strict=True):
        if count and column.name in usual:
            start, end = usual[column.name]
            if max(start - high, low - end) > (end - start) / count:
                moved.append(f"'{column.name}' runs from {low:.4g} to {high:.4g} ({start:g} to {end:g} in training)")
    if not moved:
        return []
    return [
        f"Some columns lie outside their usual range: {some(moved, 5)}. Check their units, or the results may be wrong."
    ]


def code_warnings(columns: Sequence[Column], samples: np.ndarray, remedy: str = "") -> list[str]:
    """Name values such as -9999 that lie far from the rest of their column."""
    is_suspect = np.isin(np.fmin.reduce(samples), MISSING_CODES) | np.isin(np.fmax.reduce(samples), MISSING_CODES)
    found = {
        columns[position].name: codes
        for position in np.flatnonzero(is_suspect).tolist()
        if columns[position].kind == "number" and (codes := _codes(samples[:, position]))
    }
    if not found:
        return []
    name, codes = next(iter(found.items()))
    listed = some((f"{' and '.join(codes)} in '{name}'" for name, codes in found.items()), 5)
    remedy = remedy or f"set `missing_values: {{{name}: [{', '.join(codes)}]}}`"
    return [f"Read as a measurement, though far from the other values: {listed}. If that means missing, {remedy}."]


def _codes(values: np.ndarray) -> list[str]:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_code = np.isin(distinct, MISSING_CODES)
    rest = distinct[~is_code].astype(float)
    if len(rest) < 2:
        return []
    codes = []
    for code, count in zip(distinct[is_code], counts[is_code], strict=True):
        gap = max(rest[0] - code, code - rest[-1]) / (rest[-1] - rest[0])
        is_far = code != -1 and gap > (0.5 if count > 1 else 3 if abs(code) > 9 else np.inf)
        is_only_negative = code < 0 <= rest[0] and count > 1 and len(rest) > FEWEST_ROWS
        if is_far or is_only_negative:
            codes.append(np.format_float_positional(code, trim="-") if abs(code) < 1e10 else str(code))
    return codes


def _quantiles(samples: np.ndarray, shares: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Each column's count of values, and its quantiles (shares, columns). np.nanquantile loops over the columns."""
    counts = (~np.isnan(samples)).sum(0)
    places = np.outer(shares, np.maximum(counts - 1, 0))
    ordered = np.sort(samples, axis=0)
    below, above = (np.take_along_axis(ordered, end(places).astype(int), 0) for end in (np.floor, np.ceil))
    return counts, below * (1 - places % 1) + above * (places % 1)

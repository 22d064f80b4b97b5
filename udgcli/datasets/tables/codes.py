"""Numbers such as -9999 that stand for a missing cell."""

from collections.abc import Sequence

import numpy as np

_NINES = [10**digits - 1 for digits in range(2, 10)]
_LARGE = [
    *(nines - less for nines in _NINES for less in (0, 1, 2, -0.9, -0.99)),
    *(nines // 9 * digit for nines in _NINES for digit in (6, 7, 8)),
    *(32767, 32768, 65535, 2**31 - 1, 2**31, 1e20, 1e30, 3.4028235e38),
]
_WRITTEN = [9, -1, -7, -8, -9, -1000, -10000, *_LARGE, *(-code for code in _LARGE)]
# A file of 32-bit numbers holds -999.9 only roughly.
_ROUNDED = [float(np.float32(code)) for code in _WRITTEN if code % 1 or abs(code) > 1e10]
CODES = frozenset(_WRITTEN + _ROUNDED)
SMALLEST_PLAIN_CODE = 99
"""Smaller codes are everyday numbers too, and need more evidence."""
_MANY_VALUES = 10


def find_codes(values: np.ndarray, bounds: Sequence[float] = ()) -> list[float]:
    """The codes that lie far from the rest of a column. `bounds` hold the real values that training saw."""
    if not len(values) or not {np.fmin.reduce(values), np.fmax.reduce(values)} & CODES:
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    count_of = dict(zip(distinct.tolist(), counts.tolist(), strict=True))
    suspects = CODES & count_of.keys()
    rest = sorted((count_of.keys() - suspects) | set(bounds))
    if len(rest) < 2:
        return []
    codes = []
    # From the nearest, since a real 97 makes a real 99 likelier.
    for code in sorted(suspects, key=lambda code: max(rest[0] - code, code - rest[-1])):
        if _is_far(code, count_of[code], rest) or _is_only_negative(code, count_of, rest):
            codes.append(code)
        else:
            rest = sorted([*rest, code])
    return sorted(codes)


def _is_far(code: float, count: int, rest: list[float]) -> bool:
    low, high = rest[0], rest[-1]
    edge = high if code > 0 else -low
    gap = (abs(code) - edge) / (high - low)
    if code == -1 or abs(code) < 1.5 * edge:
        return False
    if abs(code) < 10:
        is_scale = all(value % 1 == 0 for value in rest) and high - low == len(rest) - 1
        return is_scale and count > 1 and gap > 1
    if count == 1:
        return gap > 3
    return gap > (0.5 if abs(code) > SMALLEST_PLAIN_CODE else 1)


def _is_only_negative(code: float, count_of: dict[float, int], rest: list[float]) -> bool:
    if not code < 0 <= rest[0]:
        return False
    # The tail of a column that merely passes below zero is thinner there than at zero.
    is_spike = len(rest) > _MANY_VALUES and count_of[code] > max(1, count_of.get(rest[0], 0))
    return is_spike or code <= -SMALLEST_PLAIN_CODE


def code_notice(column: str, codes: Sequence[float], count: int) -> str:
    listed = " and ".join(f"{code:.10g}" for code in codes)
    return (
        f"Read {listed} in '{column}' as missing (cells: {count:,}), being far from the other values. "
        "If that is a real value, name the column in `keep_codes`."
    )

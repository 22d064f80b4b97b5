"""A column of times as numbers."""

import warnings

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.tables.numbers import MARK_REMEDY, POINT, scan_numbers, settle_mark
from udgcli.datasets.tables.table import Table
from udgcli.kinds.series.columns import changes

EVEN_SHARE = 0.8


def read_times(table: Table, name: str, decimal: str = "auto") -> np.ndarray:
    """float64, with NaN for a missing cell. Numbers keep their unit, and dates and clock times become seconds."""
    numbers = scan_numbers(table.columns[name], set())
    if numbers.is_word.sum() > numbers.is_number.sum():
        times = _seconds_of_dates(table, name, int(numbers.is_word.argmax()))
    else:
        # Either mark keeps the order of times such as 1.020, and another unit is recognised later.
        times = numbers.values(settle_mark(table, {name: numbers}, decimal, POINT, MARK_REMEDY) or POINT)
    if (is_unread := np.isnan(times) & numbers.is_written).any():
        row = int(is_unread.argmax())
        raise InputError(
            f"{table.where(row)}: '{table.columns[name].text[row].as_py()}' in '{name}' is no number, date or clock "
            "time. Correct the cell or remove the row, or set `time_column` to another column."
        )
    return times


def _seconds_of_dates(table: Table, name: str, example_row: int) -> np.ndarray:
    """Where the day and the month could be either way round, the reading that puts the dates closest together wins."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    texts, places = table.columns[name].distinct()
    example = texts[places[example_row]]
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(example, dayfirst=is_day_first) for is_day_first in (False, True)]

    def seconds_under(form: str) -> np.ndarray:
        seconds = np.full(len(texts), np.nan)
        # Whole seconds are often written without their fraction.
        whole = form.replace("%S.%f", "%S")
        for spelling in dict.fromkeys([form, whole, whole if ":%f" in form else whole.replace("%S", "%S.%f")]):
            dates = pd.to_datetime(texts, format=spelling, utc=True, errors="coerce").tz_localize(None).to_numpy()
            seconds = np.fmin(seconds, (dates - np.datetime64("2020-01-01")) / np.timedelta64(1, "s"))
        return seconds

    if not np.isnan(seconds := seconds_under("ISO8601")).any():
        return seconds[places]
    readings = [seconds, *map(seconds_under, dict.fromkeys([*filter(None, guesses), "%H:%M:%S:%f", "%I:%M:%S %p"]))]
    return min(
        readings, key=lambda each: (np.isnan(each).sum(), np.nan_to_num(np.fmax.reduce(each) - np.fmin.reduce(each)))
    )[places]


def sorted_steps(times: np.ndarray, recordings: np.ndarray) -> np.ndarray:
    """From each time to the next in its recording."""
    order = np.lexsort((times, recordings))
    steps = changes(times[order], recordings[order])
    return steps[~np.isnan(steps)]


def rises_evenly(times: np.ndarray, recordings: np.ndarray) -> bool:
    """Whether most steps are about as long as the one before, whatever each recording's rate."""
    steps = sorted_steps(times, recordings)
    is_like_the_last = (steps[1:] > 0) & (np.abs(np.diff(steps)) <= 0.35 * steps[1:])
    return len(steps) > 1 and bool(is_like_the_last.mean() >= EVEN_SHARE)

"""Telling a long table of recordings from an ordinary table, whose rows are samples."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.tables.numbers import POINT, scan_numbers
from udgcli.datasets.tables.table import UNNAMED, Table
from udgcli.kinds.series import columns
from udgcli.kinds.series.columns import called, changes, codes_of, is_called, joint_codes
from udgcli.kinds.series.times import read_times, rises_evenly, sorted_steps
from udgcli.settings.data import SourceSettings

# Rows in a recording. A person seldom has MANY visits, and hardly ever VERY_MANY.
FEW, MANY, VERY_MANY = 4, 16, 50
RECORDINGS_TRIED, COLUMNS_TRIED = 30, 8
SMOOTH = 0.6
"""The correlation of neighbouring rows from which a column looks like a signal."""
SECONDS_IN_A_DAY = 86_400


def long_table_columns(table: Table, settings: SourceSettings) -> dict[str, str] | None:
    """`recording_column` and `time_column` of what is certainly a long table, and None for an ordinary one.

    A table that could be either is refused.
    """
    doubtful = []
    for reading in _readings(table, settings):
        if reading.is_certain:
            return {"recording_column": reading.recording or "", "time_column": reading.time or ""}
        if reading.is_likely:
            doubtful.append(reading)
    if doubtful:
        raise InputError(doubtful[0].question())
    return None


@dataclass
class Reading:
    """One way to take a table for recordings, judged on the rows of its first few."""

    table: Table
    codes: np.ndarray
    """Each row's recording."""
    recording: str | None
    time: str | None
    times: np.ndarray
    label: str | None

    @property
    def is_certain(self) -> bool:
        if not self._has_timer or self._label_changes > 1 / MANY or not self._signals:
            return False
        if self._is_called(columns.RECORDING):
            return self._size >= 2 * FEW
        if self.label is None or self._label_changes or self._is_by_day or not self._is_even:
            return False
        if self._is_called(columns.TRIAL):
            return self._size >= MANY
        return self._is_called(columns.PERSON, columns.IDENTIFIER) and self._size >= VERY_MANY

    @property
    def is_likely(self) -> bool:
        is_named, is_steady = self._is_called(columns.RECORDING), self._label_changes <= 1 / MANY
        is_constant = self.label is not None and not self._label_changes and self.recording is not None
        if is_named and self._has_timer:
            return (is_steady or self._is_even) and bool(self._signals)
        if self._is_called(columns.TRIAL) and self._has_timer and is_constant and self._is_even:
            return bool(self._signals)
        if self._size < (2 * FEW if is_named else MANY):
            return False
        if self.time is None:
            is_trial = is_constant and self._is_called(columns.TRIAL)
            return bool(self._signals) if is_trial or (is_named and is_steady) else is_constant and self._is_smooth
        if not self._has_timer or self._is_by_day:
            looks_like_a_signal = is_named or self._size >= VERY_MANY or (not self._is_by_day and self._is_smooth)
            return is_constant and self._is_even and looks_like_a_signal and bool(self._signals)
        if not self._is_even:
            has_runs = self.label is not None and self._label_changes <= 1 / VERY_MANY and self._is_smooth
            return (is_constant or has_runs) and self._size >= VERY_MANY and bool(self._signals)
        is_fast = np.median(sorted_steps(self.times, self.codes)) < 0.2
        has_owner = self.label is not None or self.recording is not None
        return ((is_steady and has_owner) or is_fast) and bool(self._signals)

    def question(self) -> str:
        owner = f"each '{self.recording}' has" if self.recording else "it has runs of"
        order = f"in the order of '{self.time}'" if self.time else "that follow on each other"
        named = (f"recording_column={self.recording or ''}", f"time_column={self.time or ''}")
        window = " As the label changes within a recording, also set `window`." if self._label_changes else ""
        return (
            f"{self.table.name} may be a long table of recordings: {owner} about {self._size:,.0f} rows {order}. "
            f"If so, name `recording_column` and `time_column`, as in -S {shlex.quote(named[0])} "
            f"-S {shlex.quote(named[1])}.{window} If each row is a sample of its own, pass -S dataset=table."
        )

    def _is_called(self, *patterns: re.Pattern[str]) -> bool:
        return self.recording is not None and is_called(self.recording, *patterns)

    @cached_property
    def _size(self) -> float:
        return float(np.median(np.bincount(self.codes)))

    @cached_property
    def _order(self) -> np.ndarray:
        return np.lexsort((self.times, self.codes))

    @cached_property
    def _is_even(self) -> bool:
        return rises_evenly(self.times, self.codes)

    @cached_property
    def _has_timer(self) -> bool:
        """Whether the time's name says that it is one. A count of all the rows says nothing."""
        if self.time is None or is_called(self.time, columns.TIME):
            return self.time is not None
        is_row_number = self.recording is None and len(np.unique(self.times)) == len(self.times)
        return is_called(self.time, columns.MAYBE_TIME) and self._is_even and not is_row_number

    @cached_property
    def _is_by_day(self) -> bool:
        if self.time is None or is_called(self.time, columns.CALENDAR):
            return self.time is not None
        is_date = scan_numbers(self.table.columns[self.time].take(np.arange(1)), set()).is_word.any()
        return bool(is_date and np.median(sorted_steps(self.times, self.codes)) >= 0.9 * SECONDS_IN_A_DAY)

    @cached_property
    def _label_changes(self) -> float:
        """The share of the steps at which the label changes. Rows without one are passed over."""
        if self.label is None:
            return 0.0
        labels, has_label = columns.read_labels(self.table.columns[self.label])
        rows = self._order[has_label[self._order]]
        return np.count_nonzero(changes(labels[rows], self.codes[rows])) / len(self.codes)

    @cached_property
    def _signals(self) -> list[np.ndarray]:
        """Some of the other columns of numbers that change within recordings, in the order of time."""
        found = []
        others = [name for name in self.table.columns if name not in (self.recording, self.time, self.label)]
        for name in [name for name in others if not name.startswith(UNNAMED)][-2 * COLUMNS_TRIED :]:
            numbers = scan_numbers(self.table.columns[name], set())
            values = numbers.values(max(numbers.fits, key=lambda mark: (numbers.fits[mark].sum(), mark == POINT)))
            steps = changes(values[self._order], self.codes[self._order])
            if (steps > 0).any() and (steps < 0).any():
                found.append(values[self._order])
        return found

    @cached_property
    def _is_smooth(self) -> bool:
        """Whether neighbouring rows are more alike than any two rows of a recording, in most of the signals."""
        codes, count = self.codes[self._order], 0
        for values in self._signals:
            is_known = ~np.isnan(values)
            known, own = values[is_known], codes[is_known]
            means = np.bincount(own, known) / np.bincount(own).clip(min=1)
            count += np.square(changes(known, own)).mean() < 2 * (1 - SMOOTH) * np.square(known - means[own]).mean()
        return 2 * count >= max(1, len(self._signals))


def _readings(table: Table, settings: SourceSettings) -> Iterator[Reading]:
    """From the likeliest names. Few rows are looked at, since every table passes through here."""
    table = columns.with_one_spelling(table, settings)
    site, label = columns.site_column(table, settings), columns.label_column(table, settings)
    ends = [*list(table.columns)[:COLUMNS_TRIED], *list(table.columns)[-2:]]
    named = called(table, columns.RECORDING, columns.TRIAL, columns.PERSON, columns.IDENTIFIER)[:COLUMNS_TRIED]
    timers = called(table, columns.TIME, columns.MAYBE_TIME, columns.CALENDAR)[:COLUMNS_TRIED]
    visits, owners = called(table, columns.VISIT), [site, columns.person_column(table, settings)]
    for recording in dict.fromkeys([*named, None, *ends]):
        if recording and (recording in (site, label) or (recording in timers and recording not in named)):
            continue
        if recording and FEW * (codes_of(table.columns[recording]).max() + 1) > len(table):
            continue
        codes = joint_codes(table, [*owners, recording])
        rows = np.flatnonzero(codes < RECORDINGS_TRIED)
        part, codes = table.take(rows), codes[rows]
        if np.median(np.bincount(codes)) < FEW or any(_counts_rows(part, name, codes) for name in visits):
            continue
        is_labelled_once = label is not None and joint_codes(part, [*owners, recording, label]).max() == codes.max()
        if recording and recording not in named and not is_labelled_once:
            continue
        counters = [name for name in ends if is_labelled_once and _counts_rows(part, name, codes, must_restart=True)]
        for time in dict.fromkeys(timers + counters):
            if time in (recording, label, *owners):
                continue
            with suppress(InputError):
                times, own = read_times(part, time), codes
                if label and recording and _repeat(times, codes, share=0.4):
                    # Trials are often numbered anew for each class.
                    by_label = joint_codes(part, [*owners, recording, label])
                    own = codes if _repeat(times, by_label) else by_label
                if sorted_steps(times, own).any():
                    yield Reading(part, own, recording, time, times, label)
        if recording and codes.max() >= FEW:
            yield Reading(part, codes, recording, None, np.arange(len(part), dtype=float), label)


def _repeat(times: np.ndarray, codes: np.ndarray, share: float = 0.1) -> bool:
    steps = sorted_steps(times, codes)
    return len(steps) == 0 or bool((steps == 0).mean() > share)


def _counts_rows(table: Table, name: str, codes: np.ndarray, must_restart: bool = False) -> bool:
    """Whether the column tells the rows of each recording apart, and perhaps with the same values in each."""
    own = codes_of(table.columns[name])
    return not _repeat(own, codes) and not (must_restart and 2 * own.max() > len(table))

"""A long table: one row for each time point, with a column for the recording, one for time and one for each channel."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from udgcli.common.errors import InputError
from udgcli.datasets.names import quoted
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.numbers import (
    MARK_REMEDY,
    NEW_MARK_REMEDY,
    Numbers,
    checked_values,
    scan_columns,
    scan_numbers,
    settle_mark,
    usual_mark,
)
from udgcli.datasets.tables.quantities import is_named
from udgcli.datasets.tables.roles import LABEL_NAMES
from udgcli.datasets.tables.table import UNNAMED, Cells, Table
from udgcli.kinds.series import columns
from udgcli.kinds.series.columns import called, changes, codes_of, is_called, joint_codes
from udgcli.kinds.series.recordings import Recording, Recordings, blank_codes, is_unnamed, match_channels, numbered
from udgcli.kinds.series.times import read_times, rises_evenly, sorted_steps
from udgcli.settings.data import SourceSettings

MOST_STATES, SHORTEST_STATE = 50, 20
"""A column of so few whole numbers, each of which lasts so many rows, annotates a recording and is no channel."""
REPEATED_SHARE = 0.1
WORD_REMEDY = "Correct the cell or leave it empty, or add the word to `missing_values`."


@dataclass
class LongTable:
    table: Table
    settings: SourceSettings
    trained: Schema | None = None
    file_column: str | None = None
    """Where the table was joined from one file for each recording: the column that names the file."""

    def __post_init__(self) -> None:
        self.settings = columns.as_trained(self.table, self.settings, self.trained)
        self.table = columns.with_one_spelling(self.table, self.settings)
        self._numbers: dict[str, Numbers] = {}

    def read(self) -> Recordings:
        if self._times is not None and np.isnan(self._times).any():
            return replace(self, table=self._timed_rows(np.isnan(self._times))).read()
        table, order, codes = self.table, self._order, self._codes[self._order]
        names = self._channels()
        values = self._values(names)[:, order]
        starts = np.flatnonzero(np.diff(codes, prepend=-1))
        each = []
        for name, start, end in zip(self._names(order[starts]), starts, [*starts[1:], len(order)], strict=True):
            times = None if self._times is None else self._times[order[start:end]]
            each.append(Recording(name, values[:, start:end], times, order[start:end]))
        # The channels stay as empty columns, so that a setting can name them and none passes for a label.
        blanks = {} if self.trained else dict.fromkeys(names, Cells(None, pa.nulls(len(table), pa.float64())))
        own = {"recording_column": None if self.file_column else self._recording, "time_column": self._time}
        described = replace(table, columns=table.columns | blanks)
        return Recordings(each, names, described, {key: name for key, name in own.items() if name})

    def _timed_rows(self, lacks_time: np.ndarray) -> Table:
        is_lost = ~np.isin(self._codes, self._codes[~lacks_time])
        if is_lost.any() or lacks_time.mean() > REPEATED_SHARE:
            row = int((is_lost if is_lost.any() else lacks_time).argmax())
            raise InputError(
                f"{self.table.where(row)} has no time in '{self._time}' (rows without one: {lacks_time.sum():,}). "
                "Fill it in, or set `time_column` to '' to take the rows in their order."
            )
        self.table.notices.append(f"Left out the rows that have no time in '{self._time}': {lacks_time.sum():,}.")
        return self.table.take(np.flatnonzero(~lacks_time))

    @cached_property
    def _owners(self) -> list[str | None]:
        return [columns.site_column(self.table, self.settings), columns.person_column(self.table, self.settings)]

    @cached_property
    def _recording(self) -> str | None:
        table, setting = self.table, self.settings.recording_column
        if self.file_column or setting != "auto":
            return self.file_column or (table.require(setting, "recording_column") if setting else None)
        named = called(table, columns.RECORDING, columns.TRIAL, columns.PERSON, columns.IDENTIFIER)
        taken = (self.settings.time_column, columns.label_column(table, self.settings), self._owners[0])
        for name in named:
            is_counter = is_called(name, columns.MAYBE_TIME) and not called(table, columns.TIME)
            if name not in taken and not is_counter and 2 * codes_of(table.columns[name]).max() < len(table):
                return name
        return None

    @cached_property
    def _first_key(self) -> list[str | None]:
        """Sites and people often number their recordings from the same start."""
        return [self.file_column] if self.file_column else [*self._owners, self._recording]

    @cached_property
    def _time(self) -> str | None:
        table, setting = self.table, self.settings.time_column
        if setting != "auto":
            return table.require(setting, "time_column") if setting else None
        if named := called(table, columns.TIME):
            return named[0]
        for name in called(table, columns.MAYBE_TIME, columns.CALENDAR):
            with suppress(InputError):
                codes = joint_codes(table, [*self._first_key, columns.label_column(table, self.settings)])
                if name != self._recording and rises_evenly(read_times(table, name, self.settings.decimal), codes):
                    return name
        if self.trained and self.trained.reading["time_column"] != "auto" and not self.file_column:
            name = self.trained.reading["time_column"]
            raise InputError(f"{table.name} has no column of times. Add one named '{name}'.")
        table.notices.append("Found no column of times, so the rows count in their order. `time_column` names one.")
        return None

    @cached_property
    def _times(self) -> np.ndarray | None:
        return read_times(self.table, self._time, self.settings.decimal) if self._time else None

    @cached_property
    def _key(self) -> list[str]:
        """The columns whose cells together name a recording."""
        table, key = self.table, list(dict.fromkeys(filter(None, self._first_key)))
        if self._recording and "" in (texts := table.columns[self._recording].distinct())[0]:
            row = int((texts[1] == texts[0].index("")).argmax())
            raise InputError(f"{table.where(row)} names no recording in '{self._recording}'. Fill it in on every row.")
        if self._times is None or self.file_column:
            return key
        others = [*called(table, columns.RECORDING, columns.TRIAL), columns.label_column(table, self.settings)]
        for name in [name for name in others if name and name not in (*key, self._time)]:
            before = self._repeated_share(key)
            if before > REPEATED_SHARE and self._repeated_share([*key, name]) < before - REPEATED_SHARE / 2:
                is_numbered_anew = 4 * joint_codes(table, [*key, name]).max() < len(table)
                key += [name] if is_numbered_anew else []
        return key

    def _repeated_share(self, key: list[str]) -> float:
        assert self._times is not None
        return np.count_nonzero(sorted_steps(self._times, joint_codes(self.table, key)) == 0) / len(self.table)

    @cached_property
    def _codes(self) -> np.ndarray:
        """Each row's recording, numbered in the order in which they first appear."""
        return joint_codes(self.table, self._key)

    @cached_property
    def _order(self) -> np.ndarray:
        """The rows by recording and time, without those that merely repeat the one before."""
        as_written = np.argsort(self._codes, kind="stable")
        if self._times is None:
            return as_written
        order = np.lexsort((self._times, self._codes))
        is_repeat = np.r_[False, (np.diff(self._times[order]) == 0) & (np.diff(self._codes[order]) == 0)]
        if not is_repeat.any():
            return order
        named = [name for name in self.table.columns if not name.startswith(UNNAMED)]
        is_copy = is_repeat & np.r_[False, np.diff(joint_codes(self.table, named)[order]) == 0]
        if (is_repeat & ~is_copy).mean() > REPEATED_SHARE:
            self._check_coarse_clock(as_written, order, is_repeat & ~is_copy)
            return order
        self.table.notices.append(f"Left out rows that repeat the time of the one before: {is_repeat.sum():,}.")
        return order[~is_repeat]

    def _check_coarse_clock(self, as_written: np.ndarray, order: np.ndarray, is_repeat: np.ndarray) -> None:
        """Many rows may share a tick of the clock, if they are written in order and are points of the same signals."""
        assert self._times is not None
        table, first = self.table, int(is_repeat.argmax())
        parting = []
        for name, cells in table.columns.items():
            own = codes_of(cells)
            if own.max() < MOST_STATES and self._repeated_share([*self._key, name]) == 0:
                is_text = scan_numbers(cells.take(order[first : first + 1]), set()).is_word.any()
                parting += [name] if is_text or is_called(name, columns.CHANNEL) else []
        if not parting and (changes(self._times[as_written], self._codes[as_written]) >= 0).all():
            return
        cause = f"differ in '{parting[0]}'. Give each channel a column of its own" if parting else "differ"
        raise InputError(
            f"{table.where(order[first - 1])} and row {table.lines[order[first]]} have the same recording and the same "
            f"'{self._time}', but {cause}. Give each recording a name of its own, in the column "
            f"'{self._recording or 'recording'}', or check `recording_column` and `time_column`."
        )

    def _names(self, firsts: np.ndarray) -> list[str]:
        """A recording's own name, or where those repeat, all that tells it apart."""
        texts = {name: self.table.columns[name].take(firsts).texts() for name in self._key}
        if self._recording and max(Counter(texts[self._recording]).values()) == 1:
            return texts[self._recording]
        varying = [cells for cells in texts.values() if len(set(cells)) > 1]
        return ["/".join(parts) for parts in zip(*varying, strict=True)] or [self.table.name]

    def _channels(self) -> list[str]:
        table, settings = self.table, self.settings
        wanted = self.trained.reading["channels"] if self.trained else []
        if wanted and not is_unnamed(wanted) and numbered(1)[0] not in table.columns:
            return match_channels(list(table.columns), wanted, table.name, table.notices)
        roles = (columns.label_column(table, self.settings), table.find(settings.split_column), table.find("split"))
        taken = {*self._key, *self._owners, self._time, *roles, *map(table.find, LABEL_NAMES)}
        free = [name for name in table.columns if name not in taken and not is_named(name, settings.ignore_columns)]
        if settings.feature_columns:
            for pattern in settings.feature_columns:
                if not any(is_named(name, [pattern]) for name in table.columns):
                    table.require(pattern, "feature_columns")
            names = [name for name in free if is_named(name, settings.feature_columns)]
        else:
            has_no_header = is_unnamed(free)
            names = [name for name in free if has_no_header or (not name.startswith(UNNAMED) and self._is_signal(name))]
        if not names:
            raise InputError(
                f"{table.name} has no column of numbers that change within a recording. "
                "Check `recording_column` and `time_column`, or name the channels in `feature_columns`."
            )
        if wanted:
            return match_channels(names, wanted, table.name, table.notices)
        if not settings.feature_columns and (others := [name for name in free if name not in names]):
            table.notices.append(
                f"Not read as channels, being text, constant, a counter or a state: {quoted(others)}. "
                "`feature_columns` names the channels."
            )
        return names

    def _is_signal(self, name: str) -> bool:
        numbers = self._scanned(name)
        # A channel with many faulty cells stays one, so that reading it names them.
        if numbers.is_word.sum() >= 10 * numbers.is_number.sum() or is_called(name, columns.TIME):
            return False
        values = numbers.values(max(numbers.fits, key=lambda mark: numbers.fits[mark].sum()))[self._order]
        is_known = ~np.isnan(values)
        steps = changes(values[is_known], self._codes[self._order][is_known])
        if not (steps < 0).any() and np.count_nonzero(steps) in (0, len(steps)):
            # A constant, or a counter.
            return False
        if SHORTEST_STATE * np.count_nonzero(steps) >= len(steps):
            return True
        distinct = np.unique(values[is_known])
        return len(distinct) > MOST_STATES or bool((distinct % 1).any())

    def _scanned(self, name: str) -> Numbers:
        if name not in self._numbers:
            self._numbers.update(scan_columns(self.table, [name], self.settings.missing_values))
        return self._numbers[name]

    def _values(self, names: list[str]) -> np.ndarray:
        """float32 (channels, rows)"""
        table, scanned = self.table, {name: self._scanned(name) for name in names}
        if self.trained:
            mark = settle_mark(table, scanned, "auto", usual_mark(table, self.trained.reading), NEW_MARK_REMEDY)
        else:
            mark = settle_mark(table, scanned, self.settings.decimal, None, MARK_REMEDY)
        values = np.empty((len(names), len(table)), np.float32)
        for own, name in zip(values, names, strict=True):
            own[:] = checked_values(table, name, scanned[name], mark, WORD_REMEDY)
            blank_codes(own, name, self.settings.keep_codes, table.notices)
        return values

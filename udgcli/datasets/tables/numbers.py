"""Numbers written as text, with either decimal mark and any thousands separator."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from udgcli.common.errors import InputError
from udgcli.datasets.tables.missing import MISSING_NUMBER, own_spellings
from udgcli.datasets.tables.table import CELLS_IN_A_BLOCK, Cells, Table

POINT, COMMA = "point", "comma"
_MARKS = {POINT: (".", ","), COMMA: (",", ".")}
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$"
NOTATIONS = ("plain", "percent", "m:ss", "h:mm:ss")
CLOCKS = NOTATIONS[2:]
_CURRENCIES = "$€£¥"
_CLOCK = r"^(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:[.,]\d+)?)$"
MARK_REMEDY = "set `decimal` to point or comma"
NEW_MARK_REMEDY = "save the rows as Excel, or as CSV with commas and decimal points"
NEW_WORD_REMEDY = "Correct the cell, leave it empty, or map it in `rename_values`."
_LARGEST = float(np.finfo(np.float32).max)


def _pattern(mark: str) -> str:
    decimal, thousands = map(re.escape, _MARKS[mark])
    # The second form is the Indian one, 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}([{thousands} '\x{{2019}}]\d{{3}})+|[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}}"
    return rf"^[+-]?((\d+|{grouped})({decimal}\d*)?|{decimal}\d+)(e[+-]?\d+)?$"


def _mask(flags: pa.Array) -> np.ndarray:
    return np.array(flags.to_numpy(zero_copy_only=False), bool)


@dataclass
class Numbers:
    """What a column's cells would be as numbers, before the decimal mark is settled."""

    typed: np.ndarray
    """float64, with NaN where the file gives no typed number."""
    text: pa.Array | None
    is_written: np.ndarray
    """Cells of text that is not a spelling of a missing value."""
    fits: dict[str, np.ndarray]
    """By decimal mark, the written cells that are numbers."""
    own_missing: list[float]
    notations: np.ndarray | None = None
    """Each cell's position in NOTATIONS. None where all are plain."""
    block: "tuple[Numbers, slice] | None" = None
    """Columns that were scanned end to end, and this one's place among them."""
    _converted: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def is_word(self) -> np.ndarray:
        return self.is_written & ~self.fits[POINT] & ~self.fits[COMMA]

    @property
    def is_number(self) -> np.ndarray:
        return ~np.isnan(self.typed) | self.fits[POINT] | self.fits[COMMA]

    @property
    def is_ambiguous(self) -> bool:
        """Whether every cell fits both marks, and some cell's value depends on the choice."""
        fits_both = np.array_equal(self.fits[POINT], self.fits[COMMA])
        return fits_both and not np.array_equal(self.values(POINT), self.values(COMMA), equal_nan=True)

    def likely_values(self) -> np.ndarray:
        """The numbers alone, under the mark that more cells fit."""
        values = self.values(max(_MARKS, key=lambda mark: self.fits[mark].sum()))
        return values[~np.isnan(values)]

    def part(self, place: slice) -> "Numbers":
        text = None if self.text is None else self.text.slice(place.start, place.stop - place.start)
        fits = {POINT: self.fits[POINT][place], COMMA: self.fits[COMMA][place]}
        return Numbers(self.typed[place], text, self.is_written[place], fits, [], None, (self, place))

    def values(self, mark: str) -> np.ndarray:
        """float64, with NaN for cells that are missing, infinite or not numbers."""
        if self.block:
            whole, place = self.block
            if mark not in whole._converted:
                whole._converted[mark] = whole.values(mark)
            return whole._converted[mark][place]
        values = self.typed.copy()
        if self.text is not None and self.fits[mark].any():
            decimal, thousands = _MARKS[mark]
            text = self.text.filter(self.fits[mark])
            if mark == COMMA or not pc.all(pc.match_substring_regex(text, _PLAIN)).as_py():
                text = pc.replace_substring_regex(text, rf"[{thousands} '\x{{2019}}]", "")
                text = pc.replace_substring(text, decimal, ".")
            values[self.fits[mark]] = text.cast(pa.float64()).to_numpy()
        values[np.isinf(values)] = np.nan
        if self.own_missing:
            # A file of 32-bit numbers holds -999.9 only roughly.
            with np.errstate(over="ignore"):
                values[np.isin(values, [*self.own_missing, *np.array(self.own_missing, np.float32).tolist()])] = np.nan
        return values


def scan_columns(table: Table, names: Sequence[str], missing_values: Mapping[str, list[str]]) -> dict[str, Numbers]:
    """`scan_numbers` for each column. Short ones are joined end to end, since every call has a fixed cost."""
    alike = defaultdict(list)
    for name in names:
        cells = table.columns[name]
        types = (cells.written is None, None if cells.typed is None else cells.typed.type.id)
        alike[frozenset(own_spellings(missing_values, name)), types].append(name)
    scanned = {}
    rows, width = len(table), max(1, CELLS_IN_A_BLOCK // len(table))
    for (own_missing, _), group in alike.items():
        for start in range(0, len(group), width):
            block = {name: table.columns[name] for name in group[start : start + width]}
            whole = _scan_plain(Cells.joined(list(block.values())), set(own_missing))
            word_counts = np.count_nonzero(whole.is_word.reshape(len(block), rows), axis=1)
            for position, (name, cells) in enumerate(block.items()):
                part = whole.part(slice(position * rows, (position + 1) * rows)) if len(block) > 1 else whole
                # Signs are judged column by column.
                has_signs = word_counts[position] and _has_signs(part)
                scanned[name] = scan_numbers(cells, set(own_missing)) if has_signs else part
    return {name: scanned[name] for name in names}


def scan_numbers(cells: Cells, own_missing: set[str]) -> Numbers:
    """With percentages as their number, one currency without its sign, and durations as seconds."""
    numbers = _scan_plain(cells, own_missing)
    if not (numbers.is_word.any() and _has_signs(numbers)):
        return numbers
    text: pa.Array = numbers.text
    is_word = numbers.is_word
    notations = np.zeros(len(is_word), np.int8)
    notations[_mask(pc.match_substring(text, "%"))] = NOTATIONS.index("percent")
    signs = [sign for sign in f"{_CURRENCIES}%" if pc.any(pc.match_substring(text, sign)).as_py()]
    if len(signs) == 1:
        sign = re.escape(signs[0])
        text = pc.replace_substring_regex(text, rf"^(-?){sign} ?| ?{sign}$", r"\1")
    typed, is_clock = numbers.typed.copy(), is_word & _mask(pc.match_substring_regex(text, _CLOCK))
    if is_clock.any():
        hours, minutes, seconds = pc.extract_regex(text.filter(is_clock), _CLOCK).flatten()
        has_hours = _mask(pc.not_equal(hours, ""))
        parts = (pc.utf8_lpad(hours, 1, "0"), minutes, pc.replace_substring(seconds, ",", "."))
        typed[is_clock] = np.dot([3600, 60, 1], [part.cast(pa.float64()).to_numpy() for part in parts])
        notations[is_clock] = np.where(has_hours, NOTATIONS.index("h:mm:ss"), NOTATIONS.index("m:ss"))
    is_written = numbers.is_written & ~is_clock
    return Numbers(typed, text, is_written, _fits(text, is_written), numbers.own_missing, notations)


def _has_signs(numbers: Numbers) -> bool:
    return bool(pc.any(pc.match_substring_regex(numbers.text, f"[{_CURRENCIES}%:]")).as_py())


def _fits(text: pa.Array, is_written: np.ndarray) -> dict[str, np.ndarray]:
    return {mark: is_written & _mask(pc.match_substring_regex(text, _pattern(mark))) for mark in _MARKS}


def _scan_plain(cells: Cells, own_missing: set[str]) -> Numbers:
    count = len(cells.written if cells.typed is None else cells.typed)  # type: ignore[arg-type]
    typed = np.broadcast_to(np.nan, count)
    if cells.typed is not None:
        typed = np.array(cells.typed.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    missing_numbers = []
    for spelling in own_missing:
        with suppress(ValueError):
            missing_numbers.append(float(spelling.replace(",", ".")))
    if cells.written is None:
        nothing = np.zeros(count, bool)
        return Numbers(typed, None, nothing, dict.fromkeys(_MARKS, nothing), missing_numbers)
    text = cells.written
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\u2212", "-")
    if pc.any(pc.match_substring_regex(text, r"\p{Lu}")).as_py():
        # Only then, since it copies the column.
        text = pc.utf8_lower(text)
    is_missing = _mask(pc.is_in(text, pa.array(sorted(MISSING_NUMBER | own_missing), text.type)))
    is_written = np.isnan(typed) & ~is_missing
    return Numbers(typed, text, is_written, _fits(text, is_written), missing_numbers)


def usual_mark(table: Table, reading: Mapping[str, Any]) -> str | None:
    """A few rows may not show their decimal mark. A file saved like the training table shares that table's."""
    return reading.get("decimal") if table.separator == reading.get("separator") else None


def settle_mark(table: Table, columns: dict[str, Numbers], given: str, usual: str | None, remedy: str) -> str | None:
    """The table's decimal mark, or None where no cell has one.

    `given` is the user's choice or auto. `usual` is the mark to assume where the cells allow both.
    """
    proofs: dict[str, str] = {}
    for mark, other in ((POINT, COMMA), (COMMA, POINT)):
        for name, numbers in columns.items():
            if (only := numbers.fits[mark] & ~numbers.fits[other]).any():
                proofs[mark] = _cite(table, name, only)
                break
    if given != "auto":
        if wrong := [proof for mark, proof in proofs.items() if mark != given]:
            raise InputError(f"`decimal: {given}` does not fit {wrong[0]}. Correct the cell or the setting.")
        return given
    if len(proofs) > 1:
        raise InputError(
            f"{table.name} mixes decimal marks: {proofs[POINT]} has a point, and {proofs[COMMA]} has a comma. "
            "Write all numbers one way, or add a column that holds no numbers to `categorical_columns`."
        )
    if proofs:
        return next(iter(proofs))
    doubts = {sign: _first_with(table, columns, sign) for sign in ".,"}
    if not any(doubts.values()):
        return None
    if usual:
        return usual
    if not doubts[","] and table.separator != ";":
        return POINT
    if not doubts["."] and table.separator == ",":
        table.notices.append(f"Took the comma of {doubts[',']} to mark thousands. If it is a decimal mark, {remedy}.")
        return POINT
    raise InputError(
        f"The mark in {doubts[','] or doubts['.']} of {table.name} could be for decimals or for thousands. "
        f"To say which, {remedy}."
    )


def _first_with(table: Table, columns: dict[str, Numbers], sign: str) -> str | None:
    for name, numbers in columns.items():
        if (
            numbers.text is not None
            and (found := numbers.fits[POINT] & _mask(pc.match_substring(numbers.text, sign))).any()
        ):
            return _cite(table, name, found)
    return None


def _cite(table: Table, name: str, found: np.ndarray) -> str:
    row = int(found.argmax())
    return f"'{table.columns[name].text[row].as_py()}' (column '{name}', row {table.lines[row]})"


def checked_values(table: Table, name: str, numbers: Numbers, mark: str | None, remedy: str) -> np.ndarray:
    """The column as float64. A cell that is not a number is refused with `remedy`."""
    if count := np.count_nonzero(numbers.is_word):
        more = f", nor are {count - 1:,} more of its cells" if count > 1 else ""
        raise InputError(f"In {table.name}, {_cite(table, name, numbers.is_word)} is not a number{more}. {remedy}")
    values = numbers.values(mark or POINT)
    if (too_large := np.abs(values) > _LARGEST).any():
        raise InputError(f"In {table.name}, {_cite(table, name, too_large)} is too large for a 32-bit number. {remedy}")
    return values

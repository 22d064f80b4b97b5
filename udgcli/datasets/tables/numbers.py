"""Numbers written as text, with either decimal mark and any thousands separator."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from udgcli.common.errors import InputError
from udgcli.datasets.tables.missing import MISSING_NUMBER, own_spellings
from udgcli.datasets.tables.table import CELLS_IN_A_BLOCK, Cells, Table

POINT, COMMA = "point", "comma"
_MARKS = {POINT: (".", ","), COMMA: (",", ".")}
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$"
_SYMBOLS = "$€£¥%"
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
    scale: float = 1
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
        return Numbers(self.typed[place], text, self.is_written[place], fits, [], self.scale, (self, place))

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
            values[self.fits[mark]] = text.cast(pa.float64()).to_numpy() / self.scale
        # In the store's precision, so that -999.9 matches in a float32 file too.
        with np.errstate(over="ignore"):
            is_own_missing = np.isin(values.astype(np.float32), np.array(self.own_missing, np.float32))
        values[np.isinf(values) | is_own_missing] = np.nan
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
            whole = scan_numbers(Cells.joined(list(block.values())), set(own_missing))
            word_counts = np.count_nonzero(whole.is_word.reshape(len(block), rows), axis=1)
            for position, (name, cells) in enumerate(block.items()):
                part = whole.part(slice(position * rows, (position + 1) * rows)) if len(block) > 1 else whole
                # A currency or percent sign is judged column by column.
                has_symbol = word_counts[position] and _first_symbols(part.text, part.is_written)
                scanned[name] = scan_numbers(cells, set(own_missing)) if has_symbol else part
    return {name: scanned[name] for name in names}


def scan_numbers(cells: Cells, own_missing: set[str]) -> Numbers:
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
    text = pc.utf8_lower(text)
    is_missing = _mask(pc.is_in(text, pa.array(sorted(MISSING_NUMBER | own_missing), text.type)))
    is_written = np.isnan(typed) & ~is_missing
    text, symbol = _without_symbol(text, is_written)
    fits = {mark: is_written & _mask(pc.match_substring_regex(text, _pattern(mark))) for mark in _MARKS}
    return Numbers(typed, text, is_written, fits, missing_numbers, 100 if symbol == "%" else 1)


def _without_symbol(text: pa.Array, is_written: np.ndarray) -> tuple[pa.Array, str]:
    """Remove a currency or percent sign that every cell has, as a spreadsheet's number format writes it."""
    for symbol in _first_symbols(text, is_written):
        if _mask(pc.match_substring(text, symbol))[is_written].all():
            sign = re.escape(symbol)
            return pc.replace_substring_regex(text, rf"^(-?){sign} ?| ?{sign}$", r"\1"), symbol
    return text, ""


def _first_symbols(text: pa.Array, is_written: np.ndarray) -> list[str]:
    first = text[int(is_written.argmax())].as_py() if is_written.any() else ""
    return [symbol for symbol in _SYMBOLS if symbol in first]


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


def as_float32(table: Table, name: str, numbers: Numbers, mark: str | None, remedy: str) -> np.ndarray:
    """The column as the store holds it. A cell that is not a number is refused with `remedy`."""
    if count := np.count_nonzero(numbers.is_word):
        more = f", nor are {count - 1:,} more of its cells" if count > 1 else ""
        raise InputError(f"In {table.name}, {_cite(table, name, numbers.is_word)} is not a number{more}. {remedy}")
    values = numbers.values(mark or POINT)
    if (too_large := np.abs(values) > _LARGEST).any():
        raise InputError(f"In {table.name}, {_cite(table, name, too_large)} is too large for a 32-bit number. {remedy}")
    return values.astype(np.float32)

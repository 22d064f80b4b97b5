"""Finding the header below any title, and the last row above any total or note."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow.compute as pc

from udgcli.common.errors import InputError
from udgcli.datasets.formats import is_image
from udgcli.datasets.names import fold, quoted, tidy
from udgcli.datasets.tables.missing import MISSING_NUMBER
from udgcli.datasets.tables.table import UNNAMED, Table, column_key

ROWS_SEARCHED = 50
FEWEST_TEXTS = 3
_VALUE = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?")
_MEASUREMENT = re.compile(r"[<>≤≥~($€£¥ \u2212+-]*[\d.,]*\d( ?[^\d/^*].*)?")
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average|avg)\s*:?", re.I)


def expected_count(row: Sequence[str], expected: Collection[str]) -> int:
    """How many of the `expected` column keys the row holds."""
    return len({key for cell in row if cell and (key := column_key(cell)) in expected})


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """The first row, unless a later one reads better as a header: by its names, or by being fuller and all words."""
    best, best_filled, best_known = 0, 0, 0
    for position, row in enumerate(rows[:ROWS_SEARCHED]):
        filled, is_words = sum(map(bool, row)), not any(map(_is_value, row))
        if filled <= best_filled and not is_words:
            continue
        known = expected_count(row, expected)
        if filled > best_filled:
            is_better = best_filled == 0 or known > best_known or (known == best_known and is_words)
            # A header lacks one cell above row names, and every row is then fuller than it.
            is_better &= not (filled == best_filled + 1 and known == best_known and _heads_row_names(rows, best))
        else:
            is_better = filled == best_filled and is_words and known > best_known
        if is_better:
            best, best_filled, best_known = position, filled, known
    return best


def check_header(source: str, header: Sequence[str], expected: Collection[str]) -> None:
    names = [cell for cell in header if cell]
    values = [cell for cell in names if _is_value(cell)]
    numbers = [int(cell) for cell in values if cell.isdecimal()]
    is_numbered = len(numbers) == len(values) > 1 and numbers == sorted(set(numbers))
    is_data = 2 * len(values) >= len(names) and not is_numbered
    if (is_data or any(map(is_image, names))) and not expected_count(header, expected):
        raise InputError(
            f"{source} starts with values ({', '.join(names[:4])[:80]}) where the columns' names should be. "
            "Add a header row."
        )


def title_notice(source: str, rows: Sequence[Sequence[str]]) -> list[str]:
    titles = [next(filter(None, row)) for row in rows if any(row)]
    return [f"Passed over the rows above the header of {source}, from '{titles[0][:60]}' on."] if titles else []


def samples_only(table: Table) -> Table:
    """Drop the rows of a sheet that are no samples: copies of the header, units below it, and a footer."""
    return without_footer(_without_units(_without_header_copies(table)))


def _without_header_copies(table: Table) -> Table:
    """Files that were joined end to end each bring their header."""
    named = [(name, cells) for name, cells in table.columns.items() if not name.startswith(UNNAMED)]
    rows = np.arange(len(table) if len(named) > 1 else 0)
    for name, cells in named:
        text = cells.text.take(rows)
        if not len(rows := rows[pc.ends_with(text, name).to_numpy(zero_copy_only=False)]):
            return table
    rows = np.array([row for row in rows if all(tidy(cells.text[row].as_py()) == name for name, cells in named)], int)
    if len(rows):
        table.notices.append(f"Left out the copies of the header ({len(rows):,}), from {table.where(rows[0])} on.")
    return table.take(np.delete(np.arange(len(table)), rows))


def _without_units(table: Table) -> Table:
    """A first row is units, or a second header, if it has words above numbers and nothing that a sample would have."""
    units, marks, has_other_text = [], set(), False
    for cells in table.columns.values() if len(table) > 1 else ():
        first, *below = cells.text[:ROWS_SEARCHED].to_pylist()
        if fold(first) in MISSING_NUMBER:
            marks.add(first)
            continue
        if _is_value(first) or _MEASUREMENT.fullmatch(first) or first in below:
            return table
        filled = [text for text in below if fold(text) not in MISSING_NUMBER]
        if 2 * sum(map(_is_value, filled)) > len(filled):
            units.append(first)
        else:
            has_other_text = True
    # A file that writes a dash for a missing cell leaves none blank, so beside blanks it says "no unit".
    if not units and marks == {"", "-"}:
        units = ["-"]
    if len(units) <= has_other_text:
        return table
    table.notices.append(f"Left out {table.where(0)}, {quoted(units, 3)}, as units or a second header.")
    return table.take(range(1, len(table)))


def without_footer(table: Table) -> Table:
    """Drop rows of totals and notes from the end, which would otherwise become samples."""
    columns = list(table.columns.values())
    end = len(table)
    while end > 1 and len(columns) > 1:
        filled = [(cells, text) for cells in columns if (text := cells.text[end - 1].as_py())]
        if not filled:
            break
        cells, text = filled[0]
        is_note = len(filled) == 1 and cells is columns[0] and _is_note(text, table, end - 1)
        if not (is_note or _SUMMARY.fullmatch(text)) or cells.texts().count(text) > 1:
            break
        # In a full row, a word such as `average` may be a category.
        if len(filled) == len(columns) and (cells is not columns[0] or "total" not in text.lower()):
            break
        end -= 1
        table.notices.append(f"Left out {table.where(end)}, '{text[:60]}', as a total or a note below the table.")
    return table.take(range(end))


def _is_note(text: str, table: Table, row: int) -> bool:
    first = next(iter(table.columns.values())).text[: min(row, ROWS_SEARCHED)].to_pylist()
    # In a column of prose, it is one more text.
    if 2 * sum(cell.count(" ") > 2 for cell in first) > len(first) >= FEWEST_TEXTS:
        return False
    follows_gap = table.lines[row] > table.lines[row - 1] + 1
    return not _is_value(text) and (follows_gap or text.startswith(("#", "*")) or ": " in text or text.count(" ") > 3)


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell)) or is_image(cell)


def _heads_row_names(rows: Sequence[Sequence[str]], position: int) -> bool:
    return sum(map(bool, rows[position])) > 2 or (len(rows[position]) > 1 and not rows[position][0])

"""CSV, TSV and their relatives."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from udgcli.common.errors import InputError
from udgcli.datasets import limits
from udgcli.datasets.encoding import LEGACY, find_encoding
from udgcli.datasets.tables.header import (
    ROWS_SEARCHED,
    check_header,
    expected_count,
    find_header,
    samples_only,
    title_notice,
)
from udgcli.datasets.tables.missing import NOT_AVAILABLE
from udgcli.datasets.tables.table import CELLS_IN_A_BLOCK, Cells, Table, check_size, name_columns

# In the order that settles a tie: a decimal comma makes commas look regular too.
SEPARATORS = ("\t", ";", "|", ",")
NO_SEPARATOR = "\x1f"
MARKDOWN_FENCE = "```"
"""It comes along where a table was copied from a chat or a web page."""
LINES_SAMPLED, BYTES_SAMPLED = 200, 2**24
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\s*', re.I)
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"\s*')

Row = tuple[int, list[str]]


def read_delimited(path: Path, encoding: str, expected: Collection[str], has_short_rows: bool = False) -> Table:
    name, content = path.name, read_bytes(path)
    # A cell may hold a whole document.
    csv.field_size_limit(limits.TEXT_FILE_BYTES)
    found_encoding = find_encoding(content, encoding, name)
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(content), found_encoding, newline="")
    start = list(islice(lines, LINES_SAMPLED))
    if start and (declared := _SEPARATOR_LINE.fullmatch(start[0])):
        separator, start[0] = declared[1], "\n"
    elif _has_one_column(start, expected):
        separator = NO_SEPARATOR
    else:
        separator = _find_separator(start, path)
    lines = chain(start, lines)
    quotes_text = _quotes_text(start, separator)
    quoting = csv.QUOTE_NONE if separator == "\t" and _has_bare_quotes(content, found_encoding) else csv.QUOTE_MINIMAL
    empty: list[int] = []
    rows = _rows(name, _mark_bare_na(lines, separator) if quotes_text else lines, separator, quoting, empty)
    head = list(islice(rows, 2 * ROWS_SEARCHED))
    if not head:
        raise InputError(f"{name} is empty. Save or copy it again.")
    position = find_header([cells for _, cells in head], expected)
    header, body = head[position][1], head[position + 1 :]
    check_header(name, header, expected)
    if _has_row_names(header, [cells for _, cells in body], quotes_text or separator in "\t "):
        header = ["", *header]
    rows = chain(body, rows)
    if has_short_rows:
        rows = ((number, cells + [""] * (len(header) - len(cells))) for number, cells in rows)
    notices = title_notice(name, [cells for _, cells in head[:position]])
    columns, numbers = _collect(name, header, _even_rows(name, header, rows, notices))
    if found_encoding == LEGACY and encoding == "auto":
        notices.append(f"{name} is not UTF-8, so it was read as Windows-1252. If names look wrong, set `encoding`.")
    empty = [line for line in empty if line > head[position][0]]
    return samples_only(Table(name, name_columns(name, header, columns), numbers, separator, notices, empty))


def read_bytes(path: Path) -> bytes:
    try:
        if path.suffix.lower() != ".gz":
            return path.read_bytes()
        content = bytearray()
        with gzip.open(path) as file:
            while block := file.read(2**24):
                content += block
                limits.check_limit(f"Unpacked, {path}", len(content), limits.TABLE_BYTES, "bytes", "Use fewer rows.")
        return bytes(content)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack {path}: {error}. Copy it again.") from None


def _find_separator(lines: list[str], path: Path) -> str:
    """The one that gives the most rows the same number of cells."""

    @cache
    def regular_rows(separator: str) -> int:
        try:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            widths = Counter(len(row) for row in rows if len(row) > 1 and not row[0].startswith("#"))
        except csv.Error:
            return 0
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=regular_rows)
    filled = [line for line in lines if line.strip()]
    # R's write.table separates with spaces.
    may_use_spaces = path.suffix.lower() != ".csv" or (bool(filled) and '" "' in filled[0])
    if may_use_spaces and 2 * regular_rows(best) < len(filled) <= regular_rows(" ") + 1:
        return " "
    return best if regular_rows(best) else ","


def _has_one_column(lines: list[str], expected: Collection[str]) -> bool:
    """Whether the first line is one known name, and no header follows. The commas below it then belong to the cells."""
    if not lines or not expected_count([lines[0].strip().strip('"')], expected):
        return False
    rows = (re.split(r'["\t;|,]', line) for line in lines[1:ROWS_SEARCHED])
    return all(expected_count(row, expected) < 2 for row in rows)


def _has_bare_quotes(content: bytes, encoding: str) -> bool:
    """Whether a file with tabs quotes nothing, as many corpora do: each line is a row, and a quote is left open."""
    if b'"' not in content:
        return False
    lines = [line for line in re.split(r"[\r\n]+", content[:BYTES_SAMPLED].decode(encoding, "ignore")) if line]
    if len(content) > BYTES_SAMPLED:
        lines.pop()
    if len({line.count("\t") for line in lines}) > 1:
        return False
    quoted = (cell for line in lines for cell in line.split("\t") if cell.startswith('"'))
    return not all(map(_QUOTED_CELL.fullmatch, quoted))


def _quotes_text(lines: list[str], separator: str) -> bool:
    """Whether the file quotes all its text, as R does."""
    header = re.compile(rf'("[^"]*"{re.escape(separator)}?)+\s*')
    return bool(lines) and bool(header.fullmatch(lines[0])) and any('"' in line for line in lines[1:])


def _mark_bare_na(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Among quoted text, a bare NA is a missing cell and a quoted one is a name."""
    other = f"[^{re.escape(separator)}\r\n]"
    bare = re.compile(rf'("[^"]*")|(?<!{other})NA(?!{other})')
    for line in lines:
        yield bare.sub(lambda found: found[1] or NOT_AVAILABLE, line) if "NA" in line else line


def _rows(name: str, lines: Iterable[str], separator: str, quoting: Any, empty: list[int]) -> Iterator[Row]:
    """The rows that hold anything, each with the number of its first line. `empty` gains those of empty cells."""
    trimmed = (line.rstrip(" \r\n") + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True)
    number = 1
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if cells and not any(cells):
                empty.append(number)
            elif cells and cells != [MARKDOWN_FENCE]:
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, row {number} cannot be read ({error}). Check its quotation marks, or save the table as CSV again."
        ) from None


def _has_row_names(header: list[str], rows: list[list[str]], is_r_dialect: bool) -> bool:
    """R leaves the column of row names out of the header."""
    if not rows or any(len(row) != len(header) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    names = [row[0] for row in rows]
    is_counted = len(names) > 1 and names == [str(number + 1) for number in range(len(names))]
    return is_counted or (is_r_dialect and len(set(names)) == len(names))


def _even_rows(name: str, header: list[str], rows: Iterable[Row], notices: list[str]) -> Iterator[Row]:
    """Rows of the header's width. Comments, and notes below the last row, are passed over."""
    width = len(header)
    named_width = max(position for position, cell in enumerate(header, 1) if cell)
    note: Row | None = None
    for number, cells in rows:
        if len(cells) < named_width and (cells[0].startswith("#") or (len(cells) == 1 and " " in cells[0])):
            notices.append(f"Left out {name}, row {number}, '{cells[0][:60]}', as a note.")
            note = note if cells[0].startswith("#") else (number, cells)
        elif note or len(cells) < named_width or any(cells[width:]):
            raise _ragged(name, note or (number, cells), named_width)
        else:
            yield number, cells if len(cells) == width else (cells + [""] * width)[:width]


def _collect(name: str, header: list[str], rows: Iterator[Row]) -> tuple[list[Cells], np.ndarray]:
    """Move the cells into Arrow arrays block by block, as Python strings would take ten times the memory."""
    check_size(name, 0, len(header))
    width = len(header)
    blocks = [pa.array([], pa.large_string())]
    numbers: list[int] = []
    while block := list(islice(rows, max(1, CELLS_IN_A_BLOCK // width))):
        numbers += [number for number, _ in block]
        check_size(name, len(numbers), width)
        blocks.append(pa.array(list(chain.from_iterable(cells for _, cells in block)), pa.large_string()))
    by_row, count = pa.concat_arrays(blocks), len(numbers)
    blocks.clear()
    columns = []
    step = max(1, CELLS_IN_A_BLOCK // max(count, 1))
    for start in range(0, width, step):
        places = np.arange(start, min(start + step, width))
        by_column = by_row.take((places[:, None] + width * np.arange(count)).ravel())
        columns += [Cells(by_column.slice(place * count, count)) for place in range(len(places))]
    return columns, np.array(numbers, np.int64)


def _ragged(name: str, row: Row, width: int) -> InputError:
    number, cells = row
    return InputError(
        f"{name}, row {number} (starting '{cells[0][:40]}') does not have the header's {width} cells. "
        "Complete or remove the row, and put quotation marks around cells that hold the separator."
    )

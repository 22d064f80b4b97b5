"""Excel and OpenDocument workbooks."""

import zipfile
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from udgcli.common.errors import InputError, unknown
from udgcli.datasets import limits
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.tables import header
from udgcli.datasets.tables.table import Cells, Table, cell_text, check_size, name_columns

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

# The row and column of the first and the last cell.
Merged = tuple[tuple[int, int], tuple[int, int]]


@dataclass
class _Sheet:
    name: str
    lines: list[int]
    rows: list[list[Any]]
    """Those that hold anything."""
    top: list[list[str]]
    """The first rows as text, down to the header."""


def read_workbook(path: Path, sheet: str, is_sheet_required: bool, expected: Collection[str]) -> Table:
    try:
        _check_unpacked_size(path)
        with CalamineWorkbook.from_path(path) as workbook:
            names = _sheet_names(workbook, sheet, is_sheet_required)
            in_ods, sheets = _merged_in_ods(path), []
            for name in names:
                opened = workbook.get_sheet_by_name(name, load_merged_cells=in_ods is None)
                merged = opened.merged_cell_ranges if in_ods is None else in_ods[name]
                sheets.append(_read_sheet(path.name, opened, merged, expected))
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}. Save it again, without a password.") from None
    filled = [sheet for sheet in sheets if sheet.rows]
    if not filled:
        raise InputError(f"{path} is empty. Save or copy it again.")
    chosen = _choose(path.name, filled, expected)
    *titles, names = chosen.top
    header.check_header(path.name, names, expected)
    body = chosen.rows[len(chosen.top) :]
    columns = name_columns(path.name, names, (Cells.of([row[place] for row in body]) for place in range(len(names))))
    notices = header.title_notice(path.name, titles)
    if len(filled) > 1:
        notices.append(
            f"Read the sheet '{chosen.name}' of {quoted(sheet.name for sheet in filled)}. `sheet` picks another."
        )
    lines = np.array(chosen.lines[len(chosen.top) :], np.int64)
    empty = np.setdiff1d(np.arange(chosen.lines[len(titles)] + 1, chosen.lines[-1]), lines).tolist()
    return header.samples_only(Table(path.name, columns, lines, notices=notices, empty_lines=empty))


def _check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(info.file_size for info in archive.infolist())
        limits.check_limit(f"Unpacked, {path}", size, limits.TABLE_BYTES, "bytes", "Save it as Parquet or CSV.")


def _sheet_names(workbook: CalamineWorkbook, sheet: str, is_required: bool) -> list[str]:
    sheets = [found for found in workbook.sheets_metadata if found.typ == SheetTypeEnum.WorkSheet]
    if named := [found.name for found in sheets if fold(found.name) == fold(sheet)]:
        return named[:1]
    if sheet and is_required:
        raise unknown("sheet", sheet, (found.name for found in sheets))
    return [found.name for found in sheets if found.visible == SheetVisibleEnum.Visible]


def _merged_in_ods(path: Path) -> dict[str, list[Merged]] | None:
    """By sheet. None for Excel's formats, the only ones whose merged cells calamine reports."""
    if not zipfile.is_zipfile(path) or not (content := zipfile.Path(path, "content.xml")).exists():
        return None
    merged: dict[str, list[Merged]] = defaultdict(list)
    with content.open("rb") as file:
        found, top = [], 0
        for _, element in ElementTree.iterparse(file):
            if element.tag == f"{_ODS}table-row":
                left = 0
                for cell in element:
                    height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
                    if height * width > 1:
                        found.append(((top, left), (top + height - 1, left + width - 1)))
                    left += _count(cell, "columns-repeated")
                top += _count(element, "rows-repeated")
                element.clear()
            elif element.tag == f"{_ODS}table":
                merged[element.get(f"{_ODS}name", "")], found, top = found, [], 0
    return merged


def _count(element: ElementTree.Element, what: str) -> int:
    text = element.get(f"{_ODS}number-{what}", "")
    return int(text) if text.isdecimal() else 1


def _read_sheet(source: str, sheet: CalamineSheet, merged: list[Merged], expected: Collection[str]) -> _Sheet:
    check_size(source, sheet.total_height, sheet.total_width)
    grid = sheet.to_python(skip_empty_area=False)
    # Cells merged down a column all mean the top one's value.
    for (top, left), (bottom, right) in merged:
        if left == right and top < len(grid) and left < len(grid[top]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
    lines = [line for line, row in enumerate(grid, 1) if any(map(cell_text, row))]
    rows = [grid[line - 1] for line in lines]
    head = [[cell_text(value) for value in row] for row in rows[: header.ROWS_SEARCHED]]
    return _Sheet(sheet.name, lines, rows, head[: header.find_header(head, expected) + 1])


def _choose(source: str, sheets: list[_Sheet], expected: Collection[str]) -> _Sheet:
    """The only sheet with a table, or else the one whose header has the most of the expected names."""

    def merit(sheet: _Sheet) -> tuple[bool, int]:
        is_table = len(sheet.rows) > len(sheet.top) and sum(map(bool, sheet.top[-1])) > 1
        return is_table, header.expected_count(sheet.top[-1], expected)

    best = [sheet for sheet in sheets if merit(sheet) == max(map(merit, sheets))]
    if len(best) > 1:
        raise InputError(
            f"{source} has several sheets that could hold the data: {quoted(sheet.name for sheet in best)}. "
            "Name one in `sheet`, or save it as a file of its own."
        )
    return best[0]

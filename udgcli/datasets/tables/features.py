"""Choosing a table's features, and turning their cells into the store's numbers."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from udgcli.common.errors import InputError, some
from udgcli.datasets import limits
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.names import quoted
from udgcli.datasets.spellings import as_booleans, refuse_two_codings
from udgcli.datasets.store import Column
from udgcli.datasets.tables.categories import Categories
from udgcli.datasets.tables.column_types import is_row_counter, judge
from udgcli.datasets.tables.missing import own_spellings
from udgcli.datasets.tables.numbers import (
    MARK_REMEDY,
    NEW_MARK_REMEDY,
    NEW_WORD_REMEDY,
    Numbers,
    scan_columns,
    scan_numbers,
    settle_mark,
    usual_mark,
)
from udgcli.datasets.tables.profiles import add_profiles, departures, plausible_values
from udgcli.datasets.tables.quantities import find_offset, is_named, read_numbers, settle_numbers
from udgcli.datasets.tables.table import UNNAMED, Cells, Table
from udgcli.settings.data import SourceSettings

_STRAY_WORD_REMEDY = (
    "Correct it, add it to `missing_values` or `rename_values`, or add the column to `categorical_columns` or "
    "`ignore_columns`."
)
ROWS_VARIED = 200
COLUMNS_VARIED_ALONE = 8


class NoFeatures(InputError):
    """A table has no column to learn from, which is no fault where its rows point to other samples."""


@dataclass
class FeatureColumns:
    """A table's features as a store holds them. Any kind whose samples come with a table can use them."""

    columns: list[Column]
    cells: np.ndarray
    """float32 (rows, columns)."""
    mark: str | None
    """The decimal mark."""
    departures: dict[int, str] = field(default_factory=dict)
    """Of new rows: by place, what is plainly wrong with a column, and the remedy."""

    @classmethod
    def choose(cls, table: Table, catalogue: Catalogue, settings: SourceSettings) -> "FeatureColumns":
        """From a training table, and the catalogue of the same rows."""
        reading, left_out = catalogue.reading, defaultdict[str, list[str]](list)
        taken = [name for key, name in reading.items() if key.endswith("_column") and name]
        scanned, categorical = choose_features(table, taken, settings, left_out)
        mark = settle_mark(table, scanned, settings.decimal, reading.get("decimal"), MARK_REMEDY)
        mark = mark or reading.get("decimal")
        sites, groups = Categories(*catalogue.domain_codes()), catalogue.group_codes()
        names = [name for name in table.columns if name in scanned or name in categorical]
        columns, cells = list[Column](), np.empty((len(table), len(names)), np.float32)
        for name in names:
            if name in scanned:
                column, values = _settle_number(table, name, scanned.pop(name), mark, sites, settings)
            else:
                column, values = _settle_category(table, name, sites, groups, settings)
            if column.kind == "number" or column.categories:
                cells[:, len(columns)] = values
                columns.append(column)
            else:
                left_out[f"having no value in {settings.smallest_category} rows (`smallest_category`)"].append(name)
        _tell_choice(table, columns, left_out)
        cells = np.ascontiguousarray(cells[:, : len(columns)])
        add_profiles(columns, cells, sites.codes, groups)
        return cls(columns, cells, mark)

    @classmethod
    def find(cls, table: Table, columns: list[Column], reading: Mapping[str, Any]) -> "FeatureColumns":
        """A model's features among new rows."""
        table = _under_trained_names(table, [column.name for column in columns])
        missing_values, keep_codes = reading.get("missing_values", {}), reading.get("keep_codes", [])
        scanned = scan_columns(table, [column.name for column in columns if column.kind == "number"], missing_values)
        mark = settle_mark(table, scanned, "auto", usual_mark(table, reading), NEW_MARK_REMEDY)
        cells, unseen = np.empty((len(table), len(columns)), np.float32), {}
        for place, column in enumerate(columns):
            name = column.name
            if column.kind == "number":
                numbers = _with_booleans(table, column, scanned.pop(name), own_spellings(missing_values, name))
                values = read_numbers(table, column, numbers, mark, keep_codes, NEW_WORD_REMEDY)
                cells[:, place] = values - column.offset
                continue
            categories = Categories.of(
                table.columns[name], own_spellings(missing_values, name), "+" in column.categories
            )
            cells[:, place], strangers = categories.positions(column.categories, name, table.notices)
            unseen[name] = strangers, int(np.count_nonzero(np.isnan(cells[:, place]) & (categories.codes >= 0)))
        return cls(columns, cells, mark, departures(columns, cells, unseen, table.notices))

    def mismatches(self) -> Iterator[tuple[str, np.ndarray, list[np.ndarray]]]:
        """For each departure, and then for all together: its message, some rows, and alternatives for their cells."""
        places = list(self.departures)
        sets = [[place] for place in places] if 1 < len(places) <= COLUMNS_VARIED_ALONE else []
        random = np.random.default_rng(0)
        # A few rows are repeated, so that they meet as many values as many rows would.
        rows = np.linspace(0, len(self.cells) - 1, ROWS_VARIED).round().astype(int)
        for varied in [*sets, places] if places else []:
            alternatives = [self.cells[rows] for _ in range(3)]
            for cells in alternatives[1:]:
                for place in varied:
                    cells[:, place] = plausible_values(self.columns[place], len(rows), random)
            message = " ".join(self.departures[place] for place in varied[:3])
            if varied[3:]:
                message += f" There is more of this in {quoted(self.columns[place].name for place in varied[3:])}."
            yield message, rows, alternatives


def choose_features(
    table: Table, taken: Collection[str], settings: SourceSettings, left_out: dict[str, list[str]]
) -> tuple[dict[str, Numbers], set[str]]:
    """The features that are numbers, scanned, and those that are categories. `left_out` gains the rest, by reason."""
    wanted = _matching(table, settings, "feature_columns") if settings.feature_columns else set(table.columns)
    wanted -= _matching(table, settings, "ignore_columns") | set(taken)
    categorical = _matching(table, settings, "categorical_columns") & wanted
    _matching(table, settings, "keep_codes")
    requested = set(map(table.find, settings.feature_columns))
    every = scan_columns(table, [name for name in table.columns if name in wanted], settings.missing_values)
    scanned = {}
    # Each program that saves a table may put one more row counter before it.
    is_leading = True
    for name, cells in table.columns.items():
        if (numbers := every.get(name)) is None:
            is_leading = is_leading and name.startswith(UNNAMED)
            continue
        is_leading = is_leading and (name.startswith(UNNAMED) or is_row_counter(numbers))
        kind = "category" if name in categorical else judge(name, cells, numbers, name in requested)
        if kind == "number" and is_leading and name not in requested:
            kind = "an identifier"
        if kind == "number":
            scanned[name] = numbers
        elif kind == "category":
            categorical.add(name)
        else:
            left_out.setdefault(kind, []).append(name)
    return scanned, categorical


def _settle_number(
    table: Table, name: str, numbers: Numbers, mark: str | None, sites: Categories, settings: SourceSettings
) -> tuple[Column, np.ndarray]:
    column, values = settle_numbers(table, name, numbers, mark, settings.keep_codes, _STRAY_WORD_REMEDY)
    column.offset = find_offset(values)
    is_three_codes = (np.fmin.reduce(values), np.fmax.reduce(values)) == (0, 2) and not np.nansum(values % 1)
    if is_three_codes and not is_named(name, settings.feature_columns):
        codes = Categories(["0", "1", "2"], np.nan_to_num(values, nan=-1).astype(int))
        refuse_two_codings(codes.site_counts(sites), name, is_label=False)
    return column, values - column.offset


def _settle_category(
    table: Table, name: str, sites: Categories, groups: np.ndarray, settings: SourceSettings
) -> tuple[Column, np.ndarray]:
    found = Categories.of(table.columns[name], own_spellings(settings.missing_values, name))
    found = found.merged(sites, name, table.notices)
    if not is_named(name, settings.categorical_columns):
        refuse_two_codings(found.site_counts(sites), name, is_label=False)
    is_common = found.people(groups) >= settings.smallest_category
    booleans = as_booleans(found.names)
    if not is_common.all() and len(booleans) == len(found.names):
        return Column(name=name, kind="number"), np.array([*booleans.values(), np.nan])[found.codes]
    common = found.renamed([text if is_kept else "" for text, is_kept in zip(found.names, is_common, strict=True)])
    remedy = "Add it to `ignore_columns`."
    limits.check_limit(f"The column '{name}'", len(common.names), limits.CATEGORIES, "categories", remedy)
    if common.names and not is_common.all():
        table.notices.append(
            f"In '{name}', {np.count_nonzero(~is_common):,} of {len(is_common):,} categories have fewer than "
            f"{settings.smallest_category} rows or people, so they count as missing (`smallest_category`)."
        )
    column = Column(name=name, kind="category", categories=common.names)
    return column, np.where(common.codes < 0, np.nan, common.codes)


def _tell_choice(table: Table, columns: list[Column], left_out: dict[str, list[str]]) -> None:
    reasons = "; ".join(f"{quoted(names)} as {kind}" for kind, names in left_out.items())
    for_texts = "To read free text, set `dataset: texts` and name it in `text_column`."
    if not columns:
        raise NoFeatures(
            f"{table.name} has no feature columns{f' after leaving out {reasons}' if reasons else ''}. "
            f"{for_texts} If the table lists images, set `dataset: images`. Name any others in `feature_columns`."
        )
    if reasons:
        remedies = [for_texts] if "free text" in left_out else []
        if left_out.keys() - {"free text"}:
            remedies.append("To use an id, a date or the like, name it in `feature_columns`.")
        table.notices.append(f"Left out {reasons}. {' '.join(remedies)}")
    if names := [column.name for column in columns if column.kind == "category"]:
        numbers = len(columns) - len(names)
        table.notices.append(f"Read {numbers:,} features as numbers, and these as categories: {quoted(names)}.")


def _with_booleans(table: Table, column: Column, numbers: Numbers, own_missing: set[str]) -> Numbers:
    """Where training had 0 and 1, new rows may have no and yes."""
    if column.usual not in ([], [0, 1]) or column.bounds == [1, 2] or not numbers.is_word.any():
        return numbers
    texts, codes = table.columns[column.name].distinct()
    booleans = {text: side for text, side in as_booleans(texts).items() if text != str(side)}
    if not booleans:
        return numbers
    table.notices.append(f"In '{column.name}', read {some(f'{text!r} as {side}' for text, side in booleans.items())}.")
    return scan_numbers(Cells.of([booleans.get(text, text) for text in texts]).take(codes), own_missing)


def _matching(table: Table, settings: SourceSettings, setting: str) -> set[str]:
    """The columns that a setting's names and globs pick. Each entry must pick one, so that a typo is noticed."""
    picked = set()
    for pattern in getattr(settings, setting):
        named = table.find(pattern)
        matches = [named] if named else [name for name in table.columns if is_named(name, [pattern])]
        picked.update(matches or [table.require(pattern, setting)])
    return picked


def _under_trained_names(table: Table, names: Sequence[str]) -> Table:
    trained = set(names)
    found = {name: table.find(name) for name in names}
    # A column under one feature's exact name cannot stand in for another that differs only in case.
    absent = [name for name, match in found.items() if match is None or (match != name and match in trained)]
    if absent:
        raise InputError(f"The model needs columns that {table.name} lacks: {quoted(absent, 20)}. Add them.")
    return replace(table, columns={name: table.columns[match] for name, match in found.items() if match})

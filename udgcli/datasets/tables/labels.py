"""A column of labels: classes, or numbers to predict."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.names import fold, merge_spellings, quoted, words
from udgcli.datasets.tables.categories import category_key, without_missing, without_zero_fraction
from udgcli.datasets.tables.column_types import FEW_VALUES
from udgcli.datasets.tables.missing import MISSING, NEVER_A_NAME, own_spellings
from udgcli.datasets.tables.numbers import POINT, as_float32, scan_columns, scan_numbers, settle_mark
from udgcli.datasets.tables.table import Table

# More different numbers than this are measurements.
MOST_NUMBERED_CLASSES = 20
_CLASS_WORDS = {"class", "category", "code", "id", "species", "diagnosis", "dx", "type"}

Spellings = Mapping[str, list[str]]


def holds_measurements(table: Table, column: str, missing_values: Spellings) -> bool:
    """Whether a column looks like numbers to predict, and not like the names or codes of classes."""
    numbers = scan_numbers(table.columns[column], own_spellings(missing_values, column))
    values = numbers.likely_values()
    distinct, named = np.unique(values), set(words(column))
    if len(values) <= numbers.is_word.sum():
        return False
    if (distinct != distinct.round()).any():
        return len(distinct) > min(FEW_VALUES, max(5, len(values) / 2))
    if len(distinct) <= FEW_VALUES or named & _CLASS_WORDS:
        return False
    is_counted = distinct[0] in (-1, 0, 1) and distinct[-1] < 1.1 * len(distinct)
    return not (is_counted and (len(distinct) <= MOST_NUMBERED_CLASSES or bool(named & {"label", "labels"})))


def read_classes(table: Table, column: str, missing_values: Spellings) -> list[str]:
    """Each row's class, or an empty string."""
    cells = table.columns[column]
    labels = without_missing(cells, NEVER_A_NAME | _own_missing(table, column, missing_values))
    distinct = set(labels) - {""}
    doubtful = {label for label in distinct if fold(label) in MISSING}
    numbered = {label for label in distinct if re.fullmatch(r"-?\d+([.,]\d+)?", label)}
    is_numbered = bool(numbered) and numbered == distinct - doubtful
    fractions = sum(not without_zero_fraction(label).lstrip("-").isdecimal() for label in numbered)
    if is_numbered and fractions > MOST_NUMBERED_CLASSES:
        raise InputError(
            f"'{column}' in {table.name} holds {len(numbered):,} different numbers, which look like measurements and "
            "not classes. Set `task: regression` to predict them, or `label_column` to another column or to ''."
        )
    if len(numbered) > MOST_NUMBERED_CLASSES and holds_measurements(table, column, missing_values):
        others = "" if is_numbered else f", beside {quoted(sorted(distinct - numbered), 3)}"
        table.notices.append(
            f"Read the {len(numbered):,} different numbers of '{column}' as classes{others}. "
            "If they are measurements, set `task: regression`."
        )
    if is_numbered:
        if doubtful:
            table.notices.append(
                f"Among the numbered classes of '{column}', {quoted(sorted(doubtful))} means no label."
            )
        return ["" if label in doubtful else without_zero_fraction(label) for label in labels]
    _say_kept(table, column, doubtful)
    return labels


def match_classes(table: Table, column: str, classes: Sequence[str], missing_values: Spellings) -> list[str]:
    """Each row's class as `classes` spells it. One that is not among them keeps its own name."""
    missing = MISSING | set(map(category_key, own_spellings(missing_values, column)))
    known = dict.fromkeys(missing, "") | {category_key(name): name for name in classes}
    known |= {fold(name): name for name in classes}
    texts = table.columns[column].texts()
    names = {text: known.get(fold(text), known.get(category_key(text), text)) for text in set(texts)}
    return merge_spellings([names[text] for text in texts], "classes", [])


def read_values(
    table: Table, column: str, missing_values: Spellings, decimal: str, usual: str | None, remedies: tuple[str, str]
) -> tuple[np.ndarray, str | None]:
    """Each row's number (float64, NaN for none) and the decimal mark. `remedies` are for a doubtful mark and a word."""
    numbers = scan_numbers(table.columns[column], own_spellings(missing_values, column))
    witnesses = {column: numbers}
    if decimal == "auto" and numbers.is_ambiguous:
        others = scan_columns(table, list(table.columns), missing_values)
        witnesses |= {name: other for name, other in others.items() if not other.is_word.any()}
    mark = settle_mark(table, witnesses, decimal, usual, remedies[0])
    as_float32(table, column, numbers, mark, remedies[1])
    return numbers.values(mark or POINT), mark


def _own_missing(table: Table, column: str, missing_values: Spellings) -> set[str]:
    """A digit that is missing in every column may be meant for measurements, and must not wipe out a class."""
    own = set(map(category_key, own_spellings(missing_values, column, with_shared=False)))
    shared = set(map(category_key, own_spellings(missing_values, column))) - own
    present = set(map(category_key, table.columns[column].text.unique().to_pylist())) - MISSING - own
    others = present - shared
    kept = {
        word
        for word in shared & present
        if re.fullmatch(r"-?\d", word)
        and (len(others) < 2 or (int(word) >= 0 and {str(int(word) - 1), str(int(word) + 1)} & others))
    }
    _say_kept(table, column, kept)
    return own | (shared - kept)


def _say_kept(table: Table, column: str, names: set[str]) -> None:
    if names:
        table.notices.append(
            f"Kept {quoted(sorted(names))} in '{column}' as a class. If it means no label, set "
            f"`missing_values: {{{column}: ['{min(names)}']}}`."
        )

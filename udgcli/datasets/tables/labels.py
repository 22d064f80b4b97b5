"""A column of labels: classes, or numbers to predict."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.names import fold, quoted, words
from udgcli.datasets.spellings import category_key, match_classes, without_zero_fraction
from udgcli.datasets.tables.categories import without_missing
from udgcli.datasets.tables.codes import CODES, SMALLEST_PLAIN_CODE, code_notice, find_codes
from udgcli.datasets.tables.column_types import FEW_VALUES
from udgcli.datasets.tables.missing import MISSING, NEVER_A_NAME, own_spellings
from udgcli.datasets.tables.numbers import Numbers, scan_columns, scan_numbers, settle_mark
from udgcli.datasets.tables.quantities import is_named
from udgcli.datasets.tables.table import Table

# More different numbers than this are measurements.
MOST_NUMBERED_CLASSES = 20
_CLASS_WORDS = {"class", "category", "code", "id", "species", "diagnosis", "dx", "type"}
_COUNT_WORDS = {
    "count", "counts", "n", "num", "minutes", "hours", "days", "nights", "weeks", "months", "years", "age", "visits",
    "admissions", "stay", "los", "duration", "total",
}  # fmt: skip

Spellings = Mapping[str, list[str]]


def holds_measurements(table: Table, column: str, missing_values: Spellings) -> bool:
    """Whether a column looks like numbers to predict, and not like the names or codes of classes."""
    numbers = scan_numbers(table.columns[column], own_spellings(missing_values, column))
    values = numbers.likely_values()
    if len(values) <= numbers.is_word.sum():
        return False
    values = values[~np.isin(values, find_codes(values))]
    (distinct, counts), named = np.unique(values, return_counts=True), words(column)
    if (distinct != distinct.round()).any():
        return len(distinct) > min(FEW_VALUES, max(5, len(values) / 2))
    if _CLASS_WORDS.intersection(named):
        return False
    if len(distinct) > 4 and (_COUNT_WORDS.intersection(named) or named[:2] == ["number", "of"]):
        return True
    if len(distinct) <= FEW_VALUES:
        return False
    if distinct[0] not in (-1, 0, 1) or distinct[-1] >= 1.1 * len(distinct):
        return True
    is_called_label = bool({"label", "labels"}.intersection(named))
    if len(distinct) > MOST_NUMBERED_CLASSES:
        return not is_called_label
    return _has_one_hump(counts)


def _has_one_hump(counts: np.ndarray) -> bool:
    """Counts of something thin out smoothly towards the largest. Numbered classes have sizes that are even, or any."""
    roots = np.sqrt(counts)
    is_smooth = np.corrcoef(roots[1:], roots[:-1])[0, 1] > 0.6 if np.ptp(roots[1:]) and np.ptp(roots[:-1]) else False
    return bool(is_smooth and 5 * counts[-2:].max() < counts.max())


def read_classes(table: Table, column: str, missing_values: Spellings, keep_codes: Sequence[str]) -> list[str]:
    """Each row's class, or an empty string."""
    labels = without_missing(table.columns[column], NEVER_A_NAME | _own_missing(table, column, missing_values))
    distinct = set(labels) - {""}
    blanks = _blanks(distinct)
    numbered = {label for label in distinct if re.fullmatch(r"-?\d+([.,]\d+)?", label)}
    is_numbered = bool(numbered) and numbered == distinct - blanks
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
    if blanks:
        table.notices.append(
            f"In '{column}', {quoted(sorted(blanks))} means no label. If it is a class, rename it in `rename_values`."
        )
    codes = {} if is_named(column, keep_codes) else _codes(numbered)
    if codes:
        table.notices.append(code_notice(column, sorted(set(codes.values())), sum(label in codes for label in labels)))
    _say_kept(table, column, {label for label in distinct - blanks if fold(label) in MISSING})
    names = {
        label: without_zero_fraction(label) if is_numbered else label for label in distinct - blanks - codes.keys()
    }
    return [names.get(label, "") for label in labels]


def read_new_classes(table: Table, column: str, classes: Sequence[str], missing_values: Spellings) -> list[str]:
    """Each row's class as `classes` spells it. One that is not among them keeps its own name."""
    texts = table.columns[column].texts()
    missing = MISSING | set(map(category_key, own_spellings(missing_values, column)))
    kept = set(map(category_key, classes))
    distinct = {text for text in set(texts) if category_key(text) not in kept}
    blanks = {text for text in distinct if category_key(text) in missing or _is_plain_code(text)}
    return match_classes(["" if text in blanks else text for text in texts], classes, table.notices)


def scan_label(
    table: Table, column: str, missing_values: Spellings, decimal: str, usual: str | None, remedy: str
) -> tuple[Numbers, str | None]:
    """A column of numbers to predict, and the decimal mark. `remedy` is for a doubtful mark."""
    numbers = scan_numbers(table.columns[column], own_spellings(missing_values, column))
    witnesses = {column: numbers}
    if decimal == "auto" and numbers.is_ambiguous:
        others = scan_columns(table, list(table.columns), missing_values)
        witnesses |= {name: other for name, other in others.items() if not other.is_word.any()}
    return numbers, settle_mark(table, witnesses, decimal, usual, remedy)


def _blanks(labels: set[str]) -> set[str]:
    """The spellings of a missing cell, but for NA among such classes as EU, and a minus beside a plus."""
    blanks = {label for label in labels if fold(label) in MISSING}
    others = labels - blanks
    if others and all(re.fullmatch(r"[A-Z]{2,4}", label) for label in others):
        blanks.discard("NA")
    return blanks - {"-"} if "+" in others else blanks


def _is_plain_code(text: str) -> bool:
    found = re.fullmatch(r"-?\d+", category_key(text))
    return found is not None and float(found[0]) in CODES and abs(float(found[0])) > SMALLEST_PLAIN_CODE


def _codes(numbered: set[str]) -> dict[str, float]:
    """The labels that are codes for a missing one. A small number, such as 9, may well be a class."""
    numbers = {label: float(label.replace(",", ".")) for label in numbered}
    found = find_codes(np.array(list(numbers.values())))
    is_among_words = all(map(_is_plain_code, numbered))
    return {
        label: number
        for label, number in numbers.items()
        if is_among_words or (number in found and not -9 < number < SMALLEST_PLAIN_CODE)
    }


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

"""A guess at the label column of a table where none has a usual name. Only `udg init` guesses, and says so."""

from udgcli.datasets.names import fold, words
from udgcli.datasets.tables.labels import holds_measurements
from udgcli.datasets.tables.missing import MISSING
from udgcli.datasets.tables.numbers import scan_numbers
from udgcli.datasets.tables.table import UNNAMED, Table

_LABEL_WORDS = {
    "label", "class", "target", "outcome", "diagnosis", "dx", "disease", "condition", "species", "result", "y",
}  # fmt: skip
_TRAIT_WORDS = {"sex", "gender", "race", "ethnicity", "handedness", "age", "id", "date", "name"}
MOST_CLASSES = 50


def measurement_candidates(table: Table, taken: set[str]) -> list[str]:
    """Columns of many different numbers whose whole name says that they are the label."""
    named = [name for name in table.columns if fold(name) in _LABEL_WORDS and name not in taken]
    return [name for name in named if holds_measurements(table, name, {})]


def label_candidates(table: Table, taken: set[str]) -> list[str]:
    """Columns of a few repeated values, likeliest first: by name, then text, then a last column of codes."""
    named, textual, last = [], [], []
    for position, (name, cells) in enumerate(table.columns.items(), 1):
        is_named, is_last = bool(_LABEL_WORDS & set(words(name))), position == len(table.columns)
        if name in taken or name.startswith(UNNAMED) or (cells.written is None and not is_named and not is_last):
            continue
        distinct = cells.text.unique()
        if len(distinct) > 2 * MOST_CLASSES:
            continue
        values = {fold(text) for text in distinct.to_pylist()} - MISSING
        if not 2 <= len(values) <= min(MOST_CLASSES, len(table) / 2):
            continue
        if is_named:
            named.append(name)
        elif not _TRAIT_WORDS & set(words(name)):
            numbers = scan_numbers(cells, set())
            if numbers.is_word.sum() > numbers.is_number.sum():
                textual.append(name)
            elif is_last and len(values) <= 10:
                last.append(name)
    return named + textual + last

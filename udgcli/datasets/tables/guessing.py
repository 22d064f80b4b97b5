"""The label column of a table where none has a usual name. Where several could be it, nothing is guessed."""

import shlex
from collections.abc import Collection

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.names import fold, quoted, words
from udgcli.datasets.tables.column_types import judge
from udgcli.datasets.tables.labels import MOST_NUMBERED_CLASSES, holds_measurements
from udgcli.datasets.tables.missing import MISSING
from udgcli.datasets.tables.numbers import scan_numbers
from udgcli.datasets.tables.table import UNNAMED, Table

_LABEL_WORDS = {
    "label", "class", "target", "outcome", "diagnosis", "dx", "disease", "condition", "species", "result", "y",
}  # fmt: skip
_TRAIT_WORDS = {"sex", "gender", "race", "ethnicity", "handedness", "age", "id", "date", "name"}
_NOT_MEASURED = {"id", "cid", "index", "num", "number", "no", "unnamed", "subject"}
MOST_CLASSES = 50
MOST_CODES = 10
COLUMNS_TRIED = 1000


def guess_label(table: Table, taken: Collection[str], wants_numbers: bool, own: Collection[str]) -> str | None:
    """By its name, or else as the only column that looks like one.

    `taken` columns have other roles. `own` names the settings of those that hold the samples themselves, if any do.
    """
    free = [name for name in table.columns if name not in taken and not name.startswith(UNNAMED)]
    if named := [name for name in free if _is_named(table, name, wants_numbers)]:
        return _only(table, named)
    last, every = free[-1] if free else "", free
    free = [name for name in free if _TRAIT_WORDS.isdisjoint(words(name))]
    if len(free) > COLUMNS_TRIED:
        free = free[:MOST_CODES] + free[-MOST_CODES:]
    counts = {name: 0 if wants_numbers else _class_count(table, name) for name in free}
    textual = [name for name in free if counts[name] and _holds_words(table, name)]
    coded = [name for name in free if counts[name] == 2 or (name == last and 0 < counts[name] <= MOST_CODES)]
    found = [name for name in free if name in textual or name in coded]
    if own:
        plain = [name for name in every if _NOT_MEASURED.isdisjoint(words(name)) and name not in found]
        measured = [name for name in plain if holds_measurements(table, name, {})]
        # The numbers in a list of files are often their sizes.
        if "path_column" in own and (found or len(measured) > 1):
            measured = []
        return _only(table, found + measured)
    if not textual and last not in coded:
        return None
    if len(found) == 1:
        # A label stands first or last. A column of text elsewhere, or one of many values, is as likely a feature.
        features = [name for name in free if name in found or _is_feature(table, name)]
        if found[0] not in (features[0], features[-1]) or counts[found[0]] > MOST_NUMBERED_CLASSES:
            found = list(dict.fromkeys([*found, features[-1], features[0]]))
    return _only(table, found)


def _only(table: Table, candidates: list[str]) -> str | None:
    if len(candidates) > 1:
        raise several_labels(table, candidates)
    return candidates[0] if candidates else None


def several_labels(table: Table, candidates: list[str]) -> InputError:
    return InputError(
        f"Several columns of {table.name} could be the label: {quoted(candidates)}. Name it, as in "
        f"-S {shlex.quote(f'label_column={candidates[0]}')}, or set `label_column` to '' if there is none."
    )


def _is_named(table: Table, name: str, wants_numbers: bool) -> bool:
    if fold(name) in _LABEL_WORDS and holds_measurements(table, name, {}):
        return True
    return not wants_numbers and not _LABEL_WORDS.isdisjoint(words(name)) and bool(_class_count(table, name))


def _class_count(table: Table, name: str) -> int:
    """The number of a column's values, if they are few enough for classes. Or else 0."""
    cells = table.columns[name]
    distinct = (cells.typed if cells.written is None else cells.written).unique()  # type: ignore[union-attr]
    if len(distinct) > 2 * MOST_CLASSES:
        return 0
    count = len({fold(str(text)) for text in distinct.to_pylist() if text is not None} - MISSING)
    return count if 2 <= count <= min(MOST_CLASSES, len(table) / 2) else 0


def _holds_words(table: Table, name: str) -> bool:
    cells = table.columns[name]
    numbers = scan_numbers(cells, set())
    return cells.is_coded or (numbers.is_word.sum() > numbers.is_number.sum() and _is_feature(table, name))


def _is_feature(table: Table, name: str) -> bool:
    cells = table.columns[name].take(np.arange(min(len(table), 1000)))
    return judge(name, cells, scan_numbers(cells, set()), is_requested=False) in ("number", "category")

"""Which columns of a table hold prose, and whether that makes it a table of texts."""

import re
from dataclasses import replace
from statistics import median

from udgcli.common.errors import InputError
from udgcli.datasets.names import quoted, words
from udgcli.datasets.tables.features import choose_features
from udgcli.datasets.tables.missing import MISSING, own_spellings
from udgcli.datasets.tables.quantities import is_named
from udgcli.datasets.tables.roles import find_roles
from udgcli.datasets.tables.table import Table
from udgcli.kinds.texts.words import count_words, tidy_text
from udgcli.settings.data import SourceSettings

# In order of preference.
TEXT_NAMES = (
    "text", "texts", "sentence", "review", "tweet", "message", "document", "body", "content", "abstract", "utterance",
)  # fmt: skip
_PERSONAL_WORDS = {"name", "author", "authors", "address", "user", "username", "url", "link", "path", "file"}
CELLS_TRIED = 500
# The median number of words from which a column is prose. Beside measurements, a few words are a remark on them.
FEWEST_WORDS, WORDS_BESIDE_FEATURES = 3, 12
FEWEST_DIFFERENT = 10


def find_text_column(table: Table, settings: SourceSettings, is_sure: bool) -> str | None:
    """The one that `text_column` names, or else the one that holds the samples. `is_sure` if the user says one does."""
    if settings.text_column != "auto":
        return table.require(settings.text_column, "text_column") if settings.text_column else None
    taken = _columns_with_roles(table, settings)
    lengths = {name: _usual_length(table, name) for name in _free_columns(table, settings, taken)}
    named = [name for name in map(table.find, TEXT_NAMES) if name in lengths]
    named += [name for name in lengths if set(TEXT_NAMES) & set(words(name)) and lengths[name]]
    longest = max(lengths, key=lengths.__getitem__, default=None)
    if longest is None or not (lengths[longest] or named):
        return None
    if found := next((name for name in named if lengths[name] >= FEWEST_WORDS), None):
        return found
    if lengths[longest] >= WORDS_BESIDE_FEATURES:
        return longest
    if is_sure or not _has_features(table, settings, [*taken, longest, *named]):
        return longest if lengths[longest] >= FEWEST_WORDS else next(iter(named), None)
    return None


def joined_columns(table: Table, main: str, taken: list[str], settings: SourceSettings) -> list[str]:
    """Every column of prose, such as a title and a body. The shortest come first, so that no cut removes them."""
    lengths = {name: _usual_length(table, name) for name in _free_columns(table, settings, taken)}
    chosen = [name for name, length in lengths.items() if length >= FEWEST_WORDS and name != main]
    return sorted([*chosen, main], key=lambda name: lengths.get(name) or _usual_length(table, name))


def read_texts(table: Table, names: list[str], settings: SourceSettings) -> list[str]:
    """For each row, its cells in these columns as one text. A cell that spells a missing value is empty."""
    parts = []
    for name in names:
        missing = MISSING | own_spellings(settings.missing_values, name)
        texts = map(tidy_text, table.columns[name].texts())
        parts.append(["" if text.casefold() in missing else text for text in texts])
    return [" ".join(filter(None, cells)) for cells in zip(*parts, strict=True)]


def columns_of_new_rows(table: Table, trained: list[str]) -> list[str]:
    """The model's columns of text, as this table spells them. Only a lone one may have another name."""
    found = [table.find(name) for name in trained]
    if all(found):
        return list(filter(None, found))
    stand_in = next(iter(table.columns)) if len(table.columns) == 1 else table.find("text")
    if len(trained) == 1 and stand_in and not re.search(r"\S+ \S+ \S+", stand_in):
        table.notices.append(f"{table.name} has no column '{trained[0]}', so the texts are taken from '{stand_in}'.")
        return [stand_in]
    absent = [name for name, match in zip(trained, found, strict=True) if not match]
    raise InputError(f"The model reads texts from {quoted(absent)}, which {table.name} lacks. Add it to the header.")


def _columns_with_roles(table: Table, settings: SourceSettings) -> list[str]:
    return find_roles(replace(table, notices=[]), settings).names()


def _free_columns(table: Table, settings: SourceSettings, taken: list[str]) -> list[str]:
    """Those that hold strings, and that the settings leave open."""
    names = [name for name, cells in table.columns.items() if cells.written is not None and name not in taken]
    if settings.feature_columns:
        names = [name for name in names if is_named(name, settings.feature_columns)]
    return [name for name in names if not is_named(name, settings.ignore_columns + settings.categorical_columns)]


def _usual_length(table: Table, name: str) -> float:
    """The median number of words in a column's cells. It is 0 for categories, names, dates and the like."""
    cells = table.columns[name].text
    tried = cells[:: max(1, len(cells) // CELLS_TRIED)].to_pylist()
    different = set(tried)
    if 3 * len(different) < len(tried) or len(different) < min(FEWEST_DIFFERENT, len(tried) / 2):
        return 0
    if words(name) and words(name)[-1] in _PERSONAL_WORDS:
        return 0
    return median(map(_count_prose, tried))


def _count_prose(cell: str) -> int:
    """Paths, dates and codes fall into words too, but have few spaces or few letters."""
    count, letters = count_words(cell), sum(map(str.isalpha, cell[:200]))
    if 2 * letters < len(cell[:200]):
        return 0
    return min(count, len(cell.split())) if cell.isascii() else count


def _has_features(table: Table, settings: SourceSettings, taken: list[str]) -> bool:
    """A lone other column may be the label."""
    numbers, categories = choose_features(replace(table, notices=[]), taken, settings, {})
    has_label = find_roles(replace(table, notices=[]), settings).label or not settings.label_column
    return len(numbers) + len(categories) > (0 if has_label else 1)

"""The columns that say where a row comes from and what it is: domain, label, split, group and image path."""

import re
from dataclasses import astuple, dataclass

from udgcli.common.errors import InputError
from udgcli.datasets.catalogue import SINGLE_DOMAIN, Catalogue
from udgcli.datasets.formats import is_image
from udgcli.datasets.names import fold, quoted, tidy
from udgcli.datasets.splits import SPLIT_WORDS
from udgcli.datasets.store import TEST, TRAIN, VALIDATION
from udgcli.datasets.tables.categories import without_zero_fraction
from udgcli.datasets.tables.missing import MISSING, NEVER_A_NAME, own_spellings
from udgcli.datasets.tables.table import Table
from udgcli.settings.data import EVERY_COLUMN, SourceSettings

# Each in order of preference.
_PLACES = ("domain", "site", "center", "centre", "hospital", "institution", "clinic", "scanner", "cohort", "batch")
DOMAIN_NAMES = tuple(place + ending for place in _PLACES for ending in ("", "_name", "_id", "_code"))
LABEL_NAMES = ("label", "labels", "class", "class_name", "class_label", "label_name", "target", "outcome")
SPLIT_NAMES = ("split", "subset", "partition", "set")
PATH_NAMES = ("path", "image_path", "img_path", "file_path", "file", "file_name", "image", "image_name", "img")
# More labels with a fraction than this are measurements.
MOST_FRACTIONAL_CLASSES = 20


@dataclass(frozen=True)
class Roles:
    domain: str | None
    label: str | None
    split: str | None
    group: str | None

    def names(self) -> list[str]:
        return [name for name in astuple(self) if name]


def expected_names(settings: SourceSettings) -> list[str]:
    given = [settings.domain_column, settings.label_column, settings.split_column, settings.path_column]
    named = [name for name in (*given, settings.group_column, *settings.feature_columns) if name not in ("", "auto")]
    return [*named, *DOMAIN_NAMES, *LABEL_NAMES, *PATH_NAMES, "split"]


def find_roles(table: Table, settings: SourceSettings, is_manifest: bool = False) -> Roles:
    given = {
        setting: table.require(name, setting)
        for setting in ("domain_column", "label_column", "split_column", "group_column")
        if (name := getattr(settings, setting)) and (name != "auto" or setting == "group_column")
    }
    if "label_column" in given and given["label_column"] == given.get("domain_column"):
        raise InputError(f"'{given['label_column']}' cannot be both `domain_column` and `label_column`. Change one.")
    for name in settings.missing_values.keys() - {EVERY_COLUMN}:
        table.require(name, "missing_values")
    taken = {*given.values(), *map(table.find, settings.feature_columns + settings.ignore_columns)}

    def choose(setting: str, usual: tuple[str, ...], otherwise: str) -> str | None:
        if getattr(settings, setting) != "auto":
            return given.get(setting)
        found = [name for name in map(table.find, usual) if name and name not in taken]
        if setting == "split_column":
            found = [name for name in found if fold(name) == "split" or _holds_splits(table, name)]
        if found:
            rest = f", not {quoted(found[1:])}" if found[1:] else ""
            table.notices.append(f"`{setting}: auto` chose '{found[0]}'{rest}.")
        elif otherwise:
            table.notices.append(f"No column has a usual name for {otherwise}. To use one, name it in `{setting}`.")
        return found[0] if found else None

    labels = (*LABEL_NAMES, "category") if is_manifest else LABEL_NAMES
    return Roles(
        choose("domain_column", DOMAIN_NAMES, f"the domain, so all rows are in the domain '{SINGLE_DOMAIN}'"),
        choose("label_column", labels, "the class, so there are no labels"),
        choose("split_column", SPLIT_NAMES, ""),
        given.get("group_column"),
    )


def find_path_column(table: Table, settings: SourceSettings) -> str | None:
    """The column that the settings name, or else the one that holds the names of image files."""
    if settings.path_column not in ("", "auto"):
        return table.require(settings.path_column, "path_column")
    found = []
    for name, cells in table.columns.items():
        first = [] if cells.written is None else cells.written[:100].to_pylist()
        if 2 * sum(map(is_image, first)) > len(first):
            found.append(name)
    usual = [name for name in map(table.find, PATH_NAMES) if name in found]
    if len(found) > 1 and not usual:
        raise InputError(f"{table.name} has several columns of image paths: {quoted(found)}. Set `path_column`.")
    return next(iter(usual + found), None)


def read_catalogue(table: Table, roles: Roles, settings: SourceSettings) -> Catalogue:
    nothing = [""] * len(table)
    return Catalogue(
        ids=[str(row) for row in range(len(table))],
        domains=_domains(table, roles.domain, settings) if roles.domain else [SINGLE_DOMAIN] * len(table),
        labels=_labels(table, roles.label, settings) if roles.label else nothing,
        splits=_splits(table, roles.split) if roles.split else nothing,
        groups=_groups(table, roles.group, settings) if roles.group else nothing,
        notices=table.notices,
    ).with_merged_names()


def _names(table: Table, column: str, missing: frozenset[str] | set[str]) -> list[str]:
    texts = table.columns[column].texts()
    blanks = {text for text in set(texts) if {fold(text), without_zero_fraction(text)} & missing}
    return ["" if text in blanks else text for text in texts]


def _domains(table: Table, column: str, settings: SourceSettings) -> list[str]:
    domains = _names(table, column, NEVER_A_NAME | own_spellings(settings.missing_values, column, with_shared=False))
    if "" in domains:
        raise InputError(
            f"{table.where(domains.index(''))} has no domain in '{column}' (rows without one: {domains.count(''):,}). "
            "Fill it in or remove the row, or set `domain_column` to another column."
        )
    if all(without_zero_fraction(name) != name for name in set(domains)):
        whole = [without_zero_fraction(name) for name in domains]
        return whole if len(set(whole)) == len(set(domains)) else domains
    return domains


def _labels(table: Table, column: str, settings: SourceSettings) -> list[str]:
    own = own_spellings(settings.missing_values, column, with_shared=False)
    # A shared 0 or -1 is meant for measurements, and would wipe out a class.
    own |= {word for word in own_spellings(settings.missing_values, column) if not re.fullmatch(r"-?\d", word)}
    labels = _names(table, column, NEVER_A_NAME | own)
    distinct = set(labels) - {""}
    doubtful = {label for label in distinct if fold(label) in MISSING}
    named = distinct - doubtful
    if named and all(re.fullmatch(r"-?\d+([.,]\d+)?", label) for label in named):
        if sum(not without_zero_fraction(label).lstrip("-").isdecimal() for label in named) > MOST_FRACTIONAL_CLASSES:
            raise InputError(
                f"'{column}' in {table.name} holds {len(named):,} different numbers, which look like measurements and "
                "not classes. Group them into classes, or set `label_column` to another column or to ''."
            )
        if doubtful:
            table.notices.append(
                f"Among the numbered classes of '{column}', {quoted(sorted(doubtful))} means no label."
            )
        return ["" if label in doubtful else without_zero_fraction(label) for label in labels]
    if doubtful:
        table.notices.append(
            f"Kept {quoted(sorted(doubtful))} in '{column}' as a class. If it means no label, set "
            f"`missing_values: {{{column}: ['{min(doubtful)}']}}`."
        )
    return labels


def _groups(table: Table, column: str, settings: SourceSettings) -> list[str]:
    missing = MISSING | own_spellings(settings.missing_values, column, with_shared=False)
    return [without_zero_fraction(tidy(group)).casefold() for group in _names(table, column, missing)]


def _holds_splits(table: Table, column: str) -> bool:
    values = set(map(fold, set(table.columns[column].texts()))) - MISSING
    return bool(values) and values <= SPLIT_WORDS.keys()


def _splits(table: Table, column: str) -> list[str]:
    texts = _names(table, column, MISSING)
    meanings = {text: SPLIT_WORDS.get(fold(text)) if text else "" for text in dict.fromkeys(texts)}
    for text, split in meanings.items():
        if split is None:
            raise InputError(
                f"{table.where(texts.index(text))}: '{text}' in '{column}' is not train, validation or test. "
                "Correct it, or set `split_column: ''` to draw the splits."
            )
    absent = [split for split in (TRAIN, VALIDATION, TEST) if split not in meanings.values()]
    if absent and "" not in meanings:
        table.notices.append(
            f"'{column}' gives no {' or '.join(absent)} rows. Set `split_column: ''` to draw all three splits."
        )
    return [meanings[text] or "" for text in texts]

"""The columns that say where a row comes from and what it is: domain, label, split, group and image path."""

from collections.abc import Collection
from dataclasses import asdict, astuple, dataclass

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.catalogue import SINGLE_DOMAIN, Catalogue
from udgcli.datasets.formats import is_image
from udgcli.datasets.names import fold, quoted
from udgcli.datasets.spellings import without_zero_fraction
from udgcli.datasets.splits import SPLIT_WORDS
from udgcli.datasets.store import TEST, TRAIN, VALIDATION
from udgcli.datasets.tables.categories import without_missing
from udgcli.datasets.tables.guessing import several_labels
from udgcli.datasets.tables.labels import read_classes, scan_label
from udgcli.datasets.tables.missing import MISSING, NEVER_A_NAME, own_spellings
from udgcli.datasets.tables.numbers import MARK_REMEDY
from udgcli.datasets.tables.profiles import add_profiles
from udgcli.datasets.tables.quantities import settle_numbers
from udgcli.datasets.tables.repeats import read_groups, repeating_identifier
from udgcli.datasets.tables.table import Table, cell_text
from udgcli.settings.data import EVERY_COLUMN, SourceSettings

# Each in order of preference.
_PLACES = ("domain", "site", "center", "centre", "hospital", "institution", "clinic", "scanner", "cohort", "batch")
_REDCAP_SITES = ("redcap_data_access_group", "data_access_group")
DOMAIN_NAMES = (*(place + ending for place in _PLACES for ending in ("", "_name", "_id", "_code")), *_REDCAP_SITES)
LABEL_NAMES = ("label", "labels", "class", "class_name", "class_label", "label_name", "target", "outcome")
SPLIT_NAMES = ("split", "subset", "partition", "set")
PATH_NAMES = ("path", "image_path", "img_path", "file_path", "file", "file_name", "image", "image_name", "img")
NO_GROUPS = "none"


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
        if (name := getattr(settings, setting)) not in ("", "auto") and (setting, name) != ("group_column", NO_GROUPS)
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
        if setting == "label_column" and len(found) > 1 and not table.find("label") and _differ(table, found):
            raise several_labels(table, found)
        if found:
            rest = f", not {quoted(found[1:])}" if found[1:] else ""
            table.notices.append(f"`{setting}: auto` chose '{found[0]}'{rest}.")
        elif otherwise:
            table.notices.append(f"No column has a usual name for {otherwise}. To use one, name it in `{setting}`.")
        return found[0] if found else None

    labels = (*LABEL_NAMES, "category") if is_manifest else LABEL_NAMES
    return Roles(
        choose("domain_column", DOMAIN_NAMES, f"the domain, so all rows are in the domain '{SINGLE_DOMAIN}'"),
        choose("label_column", labels, "the label, so there are no labels"),
        choose("split_column", SPLIT_NAMES, ""),
        given.get("group_column"),
    )


def _differ(table: Table, names: list[str]) -> bool:
    """Whether the columns say different things, unlike a class's number and its name."""
    rows = set(zip(*(table.columns[name].texts() for name in names), strict=True))
    return any(len({row[place] for row in rows}) < len(rows) for place in range(len(names)))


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


def read_catalogue(table: Table, roles: Roles, settings: SourceSettings, own: Collection[str] = ()) -> Catalogue:
    """`own` names the columns that hold the samples themselves."""
    nothing = [""] * len(table)
    catalogue = Catalogue(
        ids=[str(row) for row in range(len(table))],
        domains=_domains(table, roles.domain, settings) if roles.domain else [SINGLE_DOMAIN] * len(table),
        labels=nothing,
        splits=_splits(table, roles.split) if roles.split else nothing,
        groups=nothing,
        notices=table.notices,
        reading={f"{role}_column": name for role, name in asdict(roles).items()} | {"separator": table.separator},
        has_numbers=settings.task == "regression",
    )
    if roles.label and catalogue.has_numbers:
        _add_values(catalogue, table, roles.label, settings)
    elif roles.label:
        catalogue.labels = read_classes(table, roles.label, settings.missing_values, settings.keep_codes)
    catalogue = catalogue.with_merged_names()
    group = roles.group
    if settings.group_column in ("", "auto"):
        features = filter(None, map(table.find, settings.feature_columns))
        if group := repeating_identifier(table, catalogue, {*roles.names(), *own, *features}):
            table.notices.append(f"'{group}' repeats, so `group_column` keeps the rows that share a value together.")
    if group:
        own_missing = own_spellings(settings.missing_values, group, with_shared=False)
        catalogue.groups = read_groups(table.columns[group], own_missing, catalogue, group)
        catalogue.reading["group_column"] = group
    return catalogue


def _add_values(catalogue: Catalogue, table: Table, name: str, settings: SourceSettings) -> None:
    numbers, mark = scan_label(table, name, settings.missing_values, settings.decimal, None, MARK_REMEDY)
    remedy = "Correct it or add it to `missing_values`. For classes, set `task: classification`."
    column, values = settle_numbers(table, name, numbers, mark, settings.keep_codes, remedy)
    if len(distinct := np.unique(values[~np.isnan(values)])) == 1:
        raise InputError(
            f"Every label in '{name}' of {table.name} is {distinct[0]:g}, so there is nothing to predict. "
            "Set `label_column` to a column that varies."
        )
    add_profiles([column], values[:, None], np.zeros(len(values), int), np.arange(len(values)))
    catalogue.labels = [cell_text(value) for value in values.tolist()]
    catalogue.reading |= {"decimal": mark, "label": column.model_dump()}


def _domains(table: Table, column: str, settings: SourceSettings) -> list[str]:
    missing = NEVER_A_NAME | own_spellings(settings.missing_values, column, with_shared=False)
    domains = without_missing(table.columns[column], missing)
    if "" in domains:
        raise InputError(
            f"{table.where(domains.index(''))} has no domain in '{column}' (rows without one: {domains.count(''):,}). "
            "Fill it in or remove the row, or set `domain_column` to another column."
        )
    if all(without_zero_fraction(name) != name for name in set(domains)):
        whole = [without_zero_fraction(name) for name in domains]
        return whole if len(set(whole)) == len(set(domains)) else domains
    return domains


def _holds_splits(table: Table, column: str) -> bool:
    values = set(map(fold, set(table.columns[column].texts()))) - MISSING
    return bool(values) and values <= SPLIT_WORDS.keys()


def _splits(table: Table, column: str) -> list[str]:
    texts = without_missing(table.columns[column], MISSING)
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

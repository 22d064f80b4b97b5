"""The classes that `--classes` names: a list, or a table of `class` and `description`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.datasets import formats
from udgcli.datasets.names import fold, quoted, tidy
from udgcli.datasets.source import check_exists

Classes = str | os.PathLike[str] | Iterable[object]
"""Names with commas between them, a table's path, a list of names, or a mapping from name to description."""


def read_class_list(given: Classes) -> dict[str, str]:
    """Each class's description by its name, and empty where it has none."""
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _is_file_name(given)):
        pairs = _read_table(Path(given))
    elif isinstance(given, Mapping):
        pairs = [(str(name), str(description or "")) for name, description in given.items()]
    else:
        pairs = [(str(name), "") for name in (given.split(",") if isinstance(given, str) else given)]
    names: dict[str, str] = {}
    for name, _ in pairs:
        if fold(name) in names:
            raise InputError(f"`classes` names '{tidy(name)}' twice. Remove one.")
        if fold(name):
            names[fold(name)] = name
    if len(names) < 2:
        raise InputError(
            f"`classes` has only {quoted(names.values()) or 'empty names'}. Give two names or more with commas "
            "between them, or a table of `class` and `description`."
        )
    return {tidy(name): tidy(description) for name, description in pairs if fold(name)}


def _is_file_name(text: str) -> bool:
    return formats.is_table(text) or ("," not in text and os.path.isfile(text))  # noqa: PTH113 (a long text is no error)


def _read_table(path: Path) -> list[tuple[str, str]]:
    from udgcli.datasets.tables.loading import Dialect, load_table

    table = load_table(check_exists(path), Dialect("", "auto", has_short_rows=True), ("class", "description"))
    name_column, description_column = table.find("class"), table.find("description")
    if name_column is None or (description_column is None and len(table.columns) > 1):
        raise InputError(f"{path} has the columns {quoted(table.columns)}. Name them `class` and `description`.")
    names = table.columns[name_column].texts()
    descriptions = table.columns[description_column].texts() if description_column else [""] * len(names)
    for row, (name, description) in enumerate(zip(names, descriptions, strict=True)):
        if tidy(description) and not tidy(name):
            raise InputError(f"{table.where(row)} has a description and no class. Fill in its `class`.")
    return list(zip(names, descriptions, strict=True))

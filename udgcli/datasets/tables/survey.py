"""Guessing the roles of a table's columns, whatever kind of sample its rows stand for."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, replace
from typing import Any

from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.names import quoted, words
from udgcli.datasets.tables.guessing import label_candidates, measurement_candidates
from udgcli.datasets.tables.labels import holds_measurements
from udgcli.datasets.tables.repeats import repeating_identifier
from udgcli.datasets.tables.roles import Roles, find_roles, read_catalogue
from udgcli.datasets.tables.table import Table
from udgcli.settings.data import SourceSettings

_NOT_MEASURED = {"id", "cid", "index", "num", "number", "no", "unnamed", "subject"}


def guess_columns(
    table: Table, settings: SourceSettings, given: Collection[str], own: Mapping[str, str]
) -> dict[str, Any]:
    """The task and the columns to write down as settings. `own` holds those of the samples themselves."""
    last_resort = only_measurement if own else None
    roles = guess_roles(table, settings, own.get("path_column"), last_resort)
    return survey_rows(table, roles, settings, given)[0]


def only_measurement(table: Table, taken: set[str]) -> list[str]:
    """Where the samples need no column of features, a lone column of measurements is their label."""
    free = [name for name in table.columns if name not in taken and not _NOT_MEASURED & set(words(name))]
    found = [name for name in free if holds_measurements(table, name, {})]
    return found if len(found) == 1 else []


def survey_rows(
    table: Table, roles: Roles, settings: SourceSettings, given: Collection[str]
) -> tuple[dict[str, Any], Catalogue]:
    """The task and the columns to write down as settings, and what the table holds under them."""
    if roles.label and "task" not in given:
        is_measured = not settings.classes and holds_measurements(table, roles.label, settings.missing_values)
        task, other = ("regression", "classification") if is_measured else ("classification", "regression")
        settings = settings.model_copy(update={"task": task})
        table.notices.append(
            f"Guessed `task: {task}`, as '{roles.label}' looks like {'measurements' if is_measured else 'classes'}. "
            f"If not, set `task: {other}`."
        )
    catalogue = read_catalogue(table, roles, settings)
    if "group_column" not in given and (group := repeating_identifier(table, catalogue, roles.names())):
        roles = replace(roles, group=group)
        table.notices.append(f"'{group}' repeats, so `group_column` keeps the rows that share a value in one split.")
    columns = {f"{role}_column": name for role, name in asdict(roles).items() if name}
    return {"task": settings.task} | columns, catalogue


def guess_roles(
    table: Table,
    settings: SourceSettings,
    path_column: str | None = None,
    last_resort: Callable[[Table, set[str]], list[str]] | None = None,
) -> Roles:
    """`last_resort` names possible labels among the columns that are not taken, where nothing else does."""
    notices, is_manifest = list(table.notices), path_column is not None
    roles = find_roles(table, settings, is_manifest)
    if roles.label or settings.label_column != "auto":
        return roles
    named = map(table.find, settings.feature_columns + settings.ignore_columns)
    taken = {*roles.names(), *filter(None, (path_column, *named))}
    classes = [] if settings.task == "regression" else label_candidates(table, taken)
    candidates = list(dict.fromkeys(classes + measurement_candidates(table, taken)))
    if not candidates and last_resort:
        candidates = last_resort(table, taken)
    if not candidates:
        return roles
    others = f" Other candidates: {quoted(candidates[1:], 5)}." if candidates[1:] else ""
    table.notices[:] = [*notices, f"Guessed that '{candidates[0]}' is the label. If not, set `label_column`.{others}"]
    return find_roles(table, settings.model_copy(update={"label_column": candidates[0]}), is_manifest)

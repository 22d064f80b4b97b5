"""Guessing a table's label and task, whatever kind of sample its rows stand for."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from udgcli.datasets.tables.guessing import guess_label
from udgcli.datasets.tables.labels import holds_measurements
from udgcli.datasets.tables.quantities import is_named
from udgcli.datasets.tables.roles import find_roles
from udgcli.datasets.tables.table import Table
from udgcli.settings.data import SourceSettings


def guess_columns(
    table: Table, settings: SourceSettings, given: Collection[str], own: Mapping[str, str]
) -> dict[str, Any]:
    """The label's column and the task, as settings. `own` holds the columns of the samples themselves, by setting."""
    roles = find_roles(replace(table, notices=[]), settings, is_manifest="path_column" in own)
    label, guesses = roles.label, dict[str, Any]()
    if not label and settings.label_column == "auto":
        # A glob of features such as * may take in the label, which is then no feature.
        features = map(table.find, settings.feature_columns)
        ignored = [name for name in table.columns if is_named(name, settings.ignore_columns)]
        taken = {*roles.names(), *own.values(), *filter(None, features), *ignored}
        if label := guess_label(table, taken, settings.task == "regression", own.keys()):
            guesses["label_column"] = label
            table.notices.append(f"Guessed that '{label}' is the label. If not, set `label_column`.")
    if label and "task" not in given:
        is_measured = not settings.classes and holds_measurements(table, label, settings.missing_values)
        task, other = ("regression", "classification") if is_measured else ("classification", "regression")
        guesses["task"] = task
        table.notices.append(
            f"Guessed `task: {task}`, as '{label}' looks like {'measurements' if is_measured else 'classes'}. "
            f"If not, set `task: {other}`."
        )
    return guesses

"""The other columns of a table of molecules, such as a temperature or a solvent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.label_copies import NEARLY_GIVES, telling_columns
from udgcli.datasets.names import quoted
from udgcli.datasets.store import Column, Schema
from udgcli.datasets.tables.features import FeatureColumns, NoFeatures
from udgcli.datasets.tables.table import Cells, Table
from udgcli.settings.data import SourceSettings

# A column is a name or an id where it has a value for this share of at least so many molecules, and one for each.
OWN_NAMES, OWN_NUMBERS = 0.5, 0.95
FEWEST_MOLECULES = 20


def choose_columns(
    table: Table, catalogue: Catalogue, molecules: Sequence[str], settings: SourceSettings
) -> FeatureColumns | None:
    """Those that a model should read. `molecules` has one string for each row, which its spellings share."""
    try:
        features = FeatureColumns.choose(table, catalogue, settings)
    except NoFeatures:
        return None
    requested = set(map(table.find, settings.feature_columns))
    names, telling, kept = [], [], []
    for place, (column, values) in enumerate(zip(features.columns, features.cells.T, strict=True)):
        if column.name not in requested and _names_molecules(column, values, molecules):
            names.append(column.name)
        elif column.name not in requested and telling_columns(catalogue, [column], values[:, None], NEARLY_GIVES):
            telling.append(column.name)
        else:
            kept.append(place)
    for left_out, reason in ((names, "only name the molecules"), (telling, "give the label away")):
        if left_out:
            table.notices.append(
                f"Left out columns that {reason}: {quoted(left_out)}. To use one, name it in `feature_columns` "
                "and set `dataset: graphs`."
            )
    if not kept:
        return None
    features = replace(features, columns=[features.columns[place] for place in kept], cells=features.cells[:, kept])
    table.notices.append(
        f"Read {quoted(column.name for column in features.columns)} with each molecule, so new molecules need the "
        "same columns. `ignore_columns` leaves any out."
    )
    return features


def find_columns(table: Table, schema: Schema, reading: Mapping[str, Any]) -> FeatureColumns:
    """A model's among new molecules. One that is absent counts as empty, since the model may not rely on it."""
    columns = schema.columns[: schema.reading["table_columns"]]
    if absent := [column.name for column in columns if not table.find(column.name)]:
        table.notices.append(f"The molecules come without {quoted(absent)}, which the model was trained with.")
        table = replace(table, columns=table.columns | dict.fromkeys(absent, Cells.of([""] * len(table))))
    return FeatureColumns.find(table, columns, reading)


def _names_molecules(column: Column, values: np.ndarray, molecules: Sequence[str]) -> bool:
    is_known = ~np.isnan(values)
    values, owners = values[is_known], np.array(molecules)[is_known]
    count = len(set(owners))
    if count < FEWEST_MOLECULES or (values != values.round()).any():
        return False
    has_one_each = len(set(zip(owners, values, strict=True))) <= count / OWN_NUMBERS
    return has_one_each and len(set(values)) >= count * (OWN_NAMES if column.kind == "category" else OWN_NUMBERS)

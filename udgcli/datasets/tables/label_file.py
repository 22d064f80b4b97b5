"""The two columns `id` and `label`, filled in by hand and saved by any spreadsheet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.console import notice
from udgcli.common.errors import InputError, unknown
from udgcli.common.text import spreadsheet_text
from udgcli.datasets.names import quoted, tidy
from udgcli.datasets.source import check_exists
from udgcli.datasets.spellings import without_zero_fraction
from udgcli.datasets.tables.columnar import read_frame
from udgcli.datasets.tables.loading import Dialect, load_table
from udgcli.datasets.tables.new_rows import NewRows
from udgcli.datasets.tables.row_keys import ROW_KEY, RowKeys


def read_label_file(
    source: Any, ids: Sequence[str], classes: Sequence[str], reading: dict[str, Any], keys: RowKeys | None = None
) -> dict[str, Any]:
    """By id, the labels of a Path or DataFrame: names among `classes`, or floats where `classes` is empty.

    `keys` are those of the samples' table, where an id is only a row's number.
    """
    # Excel leaves out the separator before an empty last cell.
    dialect = Dialect("", reading.get("encoding", "auto"), has_short_rows=True)
    table = (
        load_table(check_exists(source), dialect, ("id", "label")) if isinstance(source, Path) else read_frame(source)
    )
    renamings = reading.get("rename_values", {})
    table.rename_values({"label": renamings.get(reading.get("label_column")) or renamings.get("label", {})})
    # Its column is `label`, whatever the training table called its own.
    rows = NewRows(table, reading | {"label_column": "label"})
    labels = (
        rows.classes(classes) if classes else [float(value) if np.isfinite(value) else "" for value in rows.values()]
    )
    rows.show_notices()
    given_ids = rows.text("id")
    if keys and table.find(ROW_KEY):
        given_ids = keys.follow(given_ids, rows.text(ROW_KEY), [label != "" for label in labels])
    elif keys and isinstance(source, Path):
        notice(f"{table.name} has no column '{ROW_KEY}', so its ids are taken as the numbers of today's rows.")
    known = {tidy(spelling): name for name in ids for spelling in (spreadsheet_text(name), name)}
    found: dict[str, Any] = {}
    strangers = []
    for row, (text, label) in enumerate(zip(given_ids, labels, strict=True)):
        if label == "":
            continue
        if classes and label not in classes:
            raise unknown("class", str(label), classes, f"Correct {rows.table.where(row)} to one of {quoted(classes)}.")
        name = known.get(tidy(text)) or known.get(without_zero_fraction(text))
        if name is None:
            strangers.append(text)
        elif found.setdefault(name, label) != label:
            raise InputError(f"{rows.table.where(row)} gives '{text}' a second, different label. Remove one.")
    if strangers:
        raise InputError(
            f"{table.name} has ids that the input lacks: {quoted(strangers)}. Correct or remove those rows."
        )
    if not found:
        raise InputError(f"{table.name} has no labels. Fill in its `label` column.")
    return found

"""`dataset: table`: one float32 row for each row of the table, with nothing fitted."""

from pathlib import Path

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.draft import Draft
from udgcli.datasets.leakage import group_warnings, table_warnings
from udgcli.datasets.source import source_path
from udgcli.datasets.splits import draw_splits
from udgcli.datasets.store import TRAIN
from udgcli.datasets.tables.features import choose_features, encode_features
from udgcli.datasets.tables.loading import Dialect, load_table
from udgcli.datasets.tables.numbers import settle_mark
from udgcli.datasets.tables.ranges import code_warnings, usual_ranges
from udgcli.datasets.tables.roles import MARK_REMEDY, expected_names, find_roles, read_catalogue
from udgcli.kinds.images.parquet import holds_images
from udgcli.settings.data import SourceSettings

_STRAY_WORD_REMEDY = (
    "Correct it, add it to `missing_values`, or add the column to `categorical_columns` or `ignore_columns`."
)


def read_table(settings: SourceSettings, samples_path: Path) -> Draft:
    source = source_path(settings)
    if not (settings.feature_columns or settings.ignore_columns) and holds_images(source):
        raise InputError(f"{source} holds images. Set `dataset: images`, or name its `feature_columns`.")
    table = load_table(source, Dialect(settings.sheet, settings.encoding), expected_names(settings))
    roles = find_roles(table, settings)
    catalogue = read_catalogue(table, roles, settings)
    rows = catalogue.rows_of_classes(settings.classes)
    table, catalogue = table.take(rows), catalogue.take(rows)
    columns, scanned = choose_features(table, roles, settings)
    usual = catalogue.reading.get("decimal")
    mark = settle_mark(table, scanned, settings.decimal, usual, MARK_REMEDY) or usual
    samples = encode_features(table, columns, scanned, mark, settings.missing_values, _STRAY_WORD_REMEDY)
    np.save(samples_path, samples)
    if missing := int(np.isnan(samples).sum()):
        table.notices.append(f"{missing:,} of {samples.size:,} feature cells are missing or infinite.")
    draft = Draft(
        "table",
        catalogue.ids,
        catalogue.domains,
        catalogue.labels,
        draw_splits(catalogue, settings.data_seed) if settings.splits else [TRAIN] * len(catalogue.ids),
        columns,
        reading=catalogue.reading | {"decimal": mark, "column_ranges": usual_ranges(columns, samples)},
        notices=table.notices + catalogue.gaps(),
        groups=catalogue.groups,
    )
    draft.warnings = table_warnings(draft, samples, catalogue.has_numbers) + group_warnings(draft, catalogue.groups)
    draft.warnings += catalogue.warnings + code_warnings(columns, samples)
    return draft

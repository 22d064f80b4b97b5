"""A table's file or a DataFrame: one float32 row for each of its rows."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from udgcli.common.errors import InputError, some
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.parquet import holds_images
from udgcli.datasets.leakage import repeats_by_chance, table_warnings
from udgcli.datasets.names import quoted
from udgcli.datasets.source import source_path
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.features import FeatureColumns
from udgcli.datasets.tables.ranges import code_warnings, range_warnings, usual_ranges
from udgcli.kinds.source import Listing, Source
from udgcli.settings.data import SourceSettings

ROWS_IN_A_CHUNK = 8192


class TableSource(Source):
    _features: FeatureColumns | None = None

    @classmethod
    def of(cls, settings: SourceSettings) -> Self:
        path = source_path(settings, "a CSV, TSV, Parquet or Excel file")
        if path.is_dir():
            raise InputError(f"{path} is a folder. Set `source` to the table's file, or `dataset` to images.")
        return cls(path, settings=settings)

    def recognises(self) -> bool:
        return self.origin.is_table

    def find(self) -> Listing:
        path, settings = self.origin.path, self.settings
        is_told = self.trained or settings.feature_columns or settings.ignore_columns
        if path and not is_told and holds_images(path):
            raise InputError(f"{path} holds images. Set `dataset: images`, or name its `feature_columns`.")
        table = self.origin.table
        return Listing([str(row) for row in range(len(table))], table)

    def headline(self) -> str:
        names = [column.name for column in self.schema.columns]
        return (
            f"Found a table of {len(self.chosen):,} rows and {len(names):,} features: {quoted(names)}. "
            "`feature_columns` and `ignore_columns` choose among them."
        )

    def settle(self) -> Schema:
        table = self.origin.table.take(self.chosen)
        features = self._features = FeatureColumns.choose(table, self.catalogue.reading, self.settings)
        reading = {"decimal": features.mark}
        return Schema(kind="table", shape=[len(features.columns)], columns=features.columns, reading=reading)

    def decode(self, rows: np.ndarray, skip_unreadable: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        schema = self.schema
        features = self._features or FeatureColumns.find(self.origin.table.take(rows), schema)
        samples, self._features = features.encode(), None
        if self.trained:
            self._compare(samples)
        for start in range(0, len(rows), ROWS_IN_A_CHUNK):
            yield rows[start : start + ROWS_IN_A_CHUNK], samples[start : start + ROWS_IN_A_CHUNK]

    def _compare(self, samples: np.ndarray) -> None:
        columns = self.schema.columns
        if blank := np.flatnonzero(np.isnan(samples).all(1)).tolist():
            self.notices.append(f"Some rows hold no value that the model reads ({len(blank):,}): id {some(blank, 5)}.")
        warnings = range_warnings(columns, samples, self.schema.reading.get("column_ranges", {}))
        warnings += code_warnings(columns, samples, "empty those cells, or train again with it in `missing_values`")
        self.notices.extend(f"Warning: {warning}" for warning in warnings)

    def digests(self, samples: np.ndarray) -> np.ndarray | None:
        return None if repeats_by_chance(samples) else super().digests(samples)

    def review(self, catalogue: Catalogue, samples: np.ndarray) -> None:
        columns = self.schema.columns
        if missing := int(np.isnan(samples).sum()):
            self.notices.append(f"{missing:,} of {samples.size:,} feature cells are missing or infinite.")
        self.schema.reading["column_ranges"] = usual_ranges(columns, samples)
        self.warnings += table_warnings(catalogue, columns, samples) + code_warnings(columns, samples)

"""A table's file or a DataFrame: one float32 row for each of its rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from udgcli.common.errors import InputError, some
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.parquet import holds_images
from udgcli.datasets.label_copies import check_label_copies
from udgcli.datasets.names import quoted
from udgcli.datasets.source import source_path
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.copies import row_digests
from udgcli.datasets.tables.features import FeatureColumns
from udgcli.datasets.tables.quantities import is_named
from udgcli.kinds.source import Listing, Mismatch, Source
from udgcli.settings.data import SourceSettings

ROWS_IN_A_CHUNK = 8192


class TableSource(Source):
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
        table = self.origin.table.with_empty_rows() if self.trained else self.origin.table
        return Listing([str(row) for row in range(len(table))], table)

    def headline(self) -> str:
        names = [column.name for column in self.schema.columns]
        return (
            f"Found a table of {len(self.chosen):,} rows and {len(names):,} features: {quoted(names)}. "
            "`feature_columns` and `ignore_columns` choose among them."
        )

    def settle(self) -> Schema:
        columns, mark = self._features.columns, self._features.mark
        return Schema(kind="table", shape=[len(columns)], columns=columns, reading={"decimal": mark})

    def decode(self, rows: np.ndarray, skip_unreadable: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        cells = self._features.cells
        if self.trained:
            self.mismatches = [Mismatch(message, varied) for message, _, varied in self._features.mismatches()]
            if blank := np.flatnonzero(np.isnan(cells).all(1)).tolist():
                self.notices.append(
                    f"Some rows hold no value that the model reads ({len(blank):,}): id {some(blank, 5)}."
                )
        step = ROWS_IN_A_CHUNK if self.trained else len(rows)
        for start in range(0, len(rows), step):
            yield rows[start : start + step], cells[start : start + step]

    def digests(self, samples: np.ndarray) -> np.ndarray:
        return row_digests(samples)

    def review(self, catalogue: Catalogue, samples: np.ndarray) -> None:
        if missing := int(np.isnan(samples).sum()):
            self.notices.append(f"{missing:,} of {samples.size:,} feature cells are missing or infinite.")
        columns = self.schema.columns
        requested = [column.name for column in columns if is_named(column.name, self.settings.feature_columns)]
        self.warnings += check_label_copies(catalogue, columns, samples, requested)

    @cached_property
    def _features(self) -> FeatureColumns:
        """Of every new row, or of the `chosen` training rows."""
        table = self.listing.table
        assert table is not None
        if self.trained:
            return FeatureColumns.find(table, self.trained.columns, self.reading)
        return FeatureColumns.choose(table.take(self.chosen), self.catalogue.take(self.chosen), self.settings)

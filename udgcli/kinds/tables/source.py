"""A table's file or a DataFrame."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.draft import Draft
from udgcli.datasets.fingerprint import hash_files
from udgcli.datasets.names import quoted
from udgcli.datasets.source import source_path
from udgcli.datasets.tables.features import choose_features
from udgcli.datasets.tables.new_rows import open_rows, read_new_rows
from udgcli.datasets.tables.roles import Roles
from udgcli.datasets.tables.survey import guess_roles, survey_rows
from udgcli.kinds.source import Listing, Location, Source, Survey
from udgcli.kinds.tables.reader import read_table
from udgcli.settings.data import SourceSettings


class TableSource(Source):
    @classmethod
    def recognises(cls, location: Location) -> bool:
        return location.is_table

    @classmethod
    def survey(cls, location: Location) -> Survey:
        table, settings = location.table, location.settings
        overrides, catalogue = survey_rows(table, guess_roles(table, settings), settings, location.given)
        roles = Roles(*(overrides.get(f"{role}_column") for role in ("domain", "label", "split", "group")))
        rows = catalogue.rows_of_classes(settings.classes)
        features, _ = choose_features(table.take(rows), roles, settings)
        headline = (
            f"Found a table of {len(rows):,} rows and {len(features):,} features: "
            f"{quoted(column.name for column in features)}. `feature_columns` and `ignore_columns` choose among them."
        )
        return Survey.of(overrides, catalogue.take(rows), headline)

    @classmethod
    def fingerprint(cls, settings: SourceSettings) -> str:
        source = source_path(settings, "a CSV, TSV, Parquet or Excel file")
        if source.is_dir():
            raise InputError(f"{source} is a folder. Set `source` to the table's file, or `dataset` to images.")
        return hash_files(source)

    @classmethod
    def write(cls, settings: SourceSettings, samples_path: Path) -> Draft:
        return read_table(settings, samples_path)

    @cached_property
    def listing(self) -> Listing:
        rows = open_rows(self.origin, [column.name for column in self.schema.columns], self.schema.reading)
        return Listing(rows.ids, rows)

    def read(self, skip_unreadable: bool = False) -> Iterator[tuple[list[str], np.ndarray]]:
        return read_new_rows(self.listing.rows, self.schema.columns, self.schema.reading)

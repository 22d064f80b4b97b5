"""Graphs in a table of SMILES, in the TUDataset layout, or as square matrices."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.draft import Draft
from udgcli.datasets.fingerprint import hash_files, without_ignored
from udgcli.datasets.formats import is_table
from udgcli.datasets.source import source_path
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.roles import find_path_column
from udgcli.datasets.tables.survey import guess_roles, survey_rows
from udgcli.kinds.graphs.files import folder_files
from udgcli.kinds.graphs.molecules import find_smiles_column
from udgcli.kinds.graphs.new_graphs import NewGraphs, open_graphs, read_new_graphs
from udgcli.kinds.graphs.packed import PackedGraphs
from udgcli.kinds.graphs.reader import read_graphs
from udgcli.kinds.graphs.survey import holds_graphs, lists_matrices, survey_graphs
from udgcli.kinds.graphs.tables import manifest_files, only_measurement
from udgcli.kinds.images.parquet import holds_images
from udgcli.kinds.images.survey import survey_images
from udgcli.kinds.source import Listing, Source, Survey

# Graphs may come with a few figures, and images with text files.
FEW_IMAGES = 10


class GraphSource(Source):
    def recognises(self) -> bool:
        location = self.origin
        if location.path is None:
            return False
        path, settings = location.path, location.settings
        if not location.is_table:
            if not holds_graphs(path, settings):
                return False
            with suppress(InputError):
                return len(survey_images(path, settings)[1].ids) <= FEW_IMAGES
            return True
        if settings.feature_columns or holds_images(path):
            return False
        table = location.table
        if lists_matrices(path, table, settings):
            return True
        return not find_path_column(table, settings) and bool(find_smiles_column(table, settings.smiles_column))

    def survey(self, given: Collection[str]) -> Survey:
        location = self.origin
        path, settings = location.path, location.settings
        if not location.is_table:
            return Survey.of(self, *survey_graphs(path, settings, "task" in given))
        table = location.table
        roles = guess_roles(table, settings, last_resort=only_measurement)
        overrides, _ = survey_rows(table, roles, settings, given)
        more, catalogue, headline = survey_graphs(path, settings.model_copy(update=overrides), has_task=True)
        # The second reading is told the columns, and so says nothing of how they were guessed.
        guesses = [notice for notice in table.notices if notice not in catalogue.notices and "the domain" not in notice]
        return Survey.of(self, overrides | more, replace(catalogue, notices=guesses + catalogue.notices), headline)

    def fingerprint(self) -> str:
        settings = self.settings
        source = source_path(settings)
        if source.is_dir():
            return hash_files(source, without_ignored(folder_files(source, settings.encoding), settings.ignore_files))
        return hash_files(source, manifest_files(source, settings) if is_table(source.name) else [])

    def draft(self, path: Path | None) -> tuple[Draft, Any]:
        settings = self.settings
        return read_graphs(settings, path), None

    @cached_property
    def _opened(self) -> NewGraphs:
        return open_graphs(self.origin.value, self.schema.reading)

    def settle(self) -> Schema:
        raise NotImplementedError

    def decode(self, rows: np.ndarray, skip_unreadable: bool) -> Iterator[tuple[np.ndarray, Any]]:
        raise NotImplementedError

    def find(self) -> Listing:
        found = self._opened
        if found.rows:
            return Listing(found.ids, rows=found.rows, files=[file.path for file in found.rows.files])
        return Listing(
            found.ids, catalogue=Catalogue.of(found.ids, found.folder_labels(self.classes, self.schema.reading))
        )

    def read(self, skip_unreadable: bool = False) -> Iterator[tuple[list[str], PackedGraphs]]:
        return read_new_graphs(self._opened, self.schema.columns, self.schema.reading, skip_unreadable)

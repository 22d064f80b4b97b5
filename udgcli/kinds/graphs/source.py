"""Graphs in a table of SMILES, in the TUDataset layout, or as square matrices."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.datasets.draft import Draft
from udgcli.datasets.fingerprint import hash_files, without_ignored
from udgcli.datasets.formats import is_table
from udgcli.datasets.source import source_path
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
from udgcli.kinds.source import Listing, Location, Source, Survey
from udgcli.settings.data import SourceSettings

# Graphs may come with a few figures, and images with text files.
FEW_IMAGES = 10


class GraphSource(Source):
    @classmethod
    def recognises(cls, location: Location) -> bool:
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

    @classmethod
    def survey(cls, location: Location) -> Survey:
        path, settings = location.path, location.settings
        if not location.is_table:
            return Survey.of(*survey_graphs(path, settings, "task" in location.given))
        table = location.table
        roles = guess_roles(table, settings, last_resort=only_measurement)
        overrides, _ = survey_rows(table, roles, settings, location.given)
        more, catalogue, headline = survey_graphs(path, settings.model_copy(update=overrides), has_task=True)
        # The second reading is told the columns, and so says nothing of how they were guessed.
        guesses = [notice for notice in table.notices if notice not in catalogue.notices and "the domain" not in notice]
        return Survey.of(overrides | more, replace(catalogue, notices=guesses + catalogue.notices), headline)

    @classmethod
    def fingerprint(cls, settings: SourceSettings) -> str:
        source = source_path(settings)
        if source.is_dir():
            return hash_files(source, without_ignored(folder_files(source, settings.encoding), settings.ignore_files))
        return hash_files(source, manifest_files(source, settings) if is_table(source.name) else [])

    @classmethod
    def write(cls, settings: SourceSettings, samples_path: Path) -> Draft:
        return read_graphs(settings, samples_path)

    @cached_property
    def _opened(self) -> NewGraphs:
        return open_graphs(self.origin, self.schema.reading)

    @cached_property
    def listing(self) -> Listing:
        found = self._opened
        if found.rows:
            return Listing(found.ids, found.rows, files=[file.path for file in found.rows.files])
        return Listing(found.ids, labels=found.folder_labels(self.classes, self.schema.reading))

    def read(self, skip_unreadable: bool = False) -> Iterator[tuple[list[str], PackedGraphs]]:
        return read_new_graphs(self._opened, self.schema.columns, self.schema.reading, skip_unreadable)

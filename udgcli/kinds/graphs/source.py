"""Graphs in a table of SMILES, in the TUDataset layout, or as square matrices."""

from collections.abc import Collection, Iterator
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.errors import InputError
from udgcli.common.seeds import derive_seed
from udgcli.common.text import counted
from udgcli.datasets import formats
from udgcli.datasets.catalogue import Catalogue
from udgcli.datasets.files.entries import Entry
from udgcli.datasets.files.manifest import listed_files
from udgcli.datasets.files.parquet import holds_images
from udgcli.datasets.files.walking import folder_files
from udgcli.datasets.fingerprint import hash_files, without_ignored
from udgcli.datasets.store import Schema
from udgcli.datasets.tables.features import FeatureColumns
from udgcli.datasets.tables.roles import find_path_column
from udgcli.datasets.tables.table import Cells, Table
from udgcli.kinds.files import FileSource
from udgcli.kinds.graphs.columns import choose_columns, find_columns
from udgcli.kinds.graphs.descriptors import DESCRIPTORS
from udgcli.kinds.graphs.domains import made_domains
from udgcli.kinds.graphs.files import may_hold_graphs
from udgcli.kinds.graphs.matrices import (
    are_matrices,
    find_matrix_column,
    parse_matrices,
    settle_identity,
    with_identity,
)
from udgcli.kinds.graphs.molecules import Conventions, find_smiles_column, parse_molecules
from udgcli.kinds.graphs.packed import IDENTITY, PackedGraphs
from udgcli.kinds.graphs.parsed import Parsed
from udgcli.kinds.graphs.tudataset import TuDataset
from udgcli.kinds.graphs.unseen import known_nodes, unseen_nodes
from udgcli.kinds.source import Listing, Mismatch, Preview

MOLECULES, TUDATASET, MATRICES = "molecules", "tudataset", "matrices"
GRAPHS_IN_A_CHUNK = 4096
# Graphs may come with a few figures, and images with text files.
FEW_IMAGES = 10
WANTED = {
    MOLECULES: "This model reads molecules. Give a table or DataFrame with a column of SMILES, or a list of SMILES.",
    TUDATASET: "This model reads the TUDataset layout. Give a folder or archive that holds it.",
    MATRICES: "This model reads matrices. Give a file, folder, archive or manifest, or a list of arrays or paths.",
}


class GraphSource(FileSource):
    """Each graph is parsed once. The survey needs that too, since the graphs' sizes may give the domains."""

    sample_noun = "graph"

    _features: FeatureColumns | None = None

    def recognises(self) -> bool:
        path, settings = self.origin.path, self.settings
        if not self.origin.is_table:
            if not path or sum(formats.is_image(file.id) for file in self.origin.files) > FEW_IMAGES:
                return False
            return bool(self._tudataset) or are_matrices(self._files, settings.encoding)
        if settings.feature_columns or (path and holds_images(path)):
            return False
        table = self.origin.table
        if path and (column := find_matrix_column(table, settings)):
            # A table of measurements may also name files, such as those that its rows came from.
            with suppress(InputError):
                if are_matrices(listed_files(path, table, column, formats.is_matrix), settings.encoding):
                    return True
        return not find_path_column(table, settings) and bool(find_smiles_column(table, settings.smiles_column))

    def guess(self, given: Collection[str]) -> dict[str, Any]:
        if self.form != TUDATASET:
            return self.guess_from_folders([file.id for file in self._files])
        parts = self._tudataset.parts if self._tudataset else {}
        has_numbers = "task" not in given and "graph_attributes" in parts and "graph_labels" not in parts
        return {"task": "regression"} if has_numbers else {}

    def headline(self) -> str:
        parsed = self._parsed
        if parsed.failures and not self.settings.skip_unreadable:
            self.notices.append(f"Cannot read {parsed.failed}. Correct them, or {self._skip_remedy}.")
        if self.form == MOLECULES:
            return (
                f"Found {len(parsed.rows):,} molecules as SMILES in '{self.listing.columns['smiles_column']}'. "
                "`dataset: table` reads only the other columns."
            )
        shape = "in the TUDataset layout" if self.form == TUDATASET else "as square matrices"
        return f"Found {len(parsed.rows):,} graphs {shape}."

    @cached_property
    def form(self) -> str:
        """MOLECULES, TUDATASET or MATRICES."""
        if self.trained:
            return str(self.trained.reading["graphs"])
        if self.origin.is_table:
            return MATRICES if find_matrix_column(self.origin.table, self.settings) else MOLECULES
        if not self._files:
            raise InputError(
                f"{self.origin.path or 'The source'} holds no graphs. Give a table with a column of SMILES, a folder "
                "or archive of a TUDataset or of square matrices (.txt, .csv or .npy), or a manifest of matrices."
            )
        return TUDATASET if self._tudataset else MATRICES

    def find(self) -> Listing:
        if isinstance(self.origin.value, list | tuple) and not self.origin.value:
            raise InputError(f"The list is empty. {WANTED[self.form]}")
        finders = {MOLECULES: self._find_molecules, TUDATASET: self._find_tudataset, MATRICES: self._find_matrices}
        listing = finders[self.form]()
        if listing is None:
            raise InputError(WANTED[self.form])
        return listing

    def fingerprint(self) -> str | None:
        path, settings = self.origin.path, self.settings
        if path is None:
            return None
        if path.is_dir():
            files = folder_files(path, settings.encoding, may_hold_graphs)
            return hash_files(path, without_ignored(files, settings.ignore_files))
        return hash_files(path, self.listed_files() if self.origin.is_table else [])

    def describe(self) -> Catalogue:
        catalogue, rule = self._given_catalogue, self.settings.graph_domains
        if catalogue.reading.get("domain_column") or "domain" in (self.layout or ""):
            if rule == "scaffold":
                self.notices.append("The source names its domains, so `graph_domains` has no effect.")
            return catalogue
        domains = dict(zip(self._parsed.rows, made_domains(self._parsed, rule, self.notices), strict=True))
        return replace(catalogue, domains=[domains.get(row, name) for row, name in enumerate(catalogue.domains)])

    @cached_property
    def chosen(self) -> np.ndarray:
        """Without the unreadable graphs."""
        return np.array(self._parsed.rows, np.int64)

    def settle(self) -> Schema:
        parsed = self._parsed
        columns = parsed.columns
        reading: dict[str, Any] = {"graphs": self.form, "ignore_files": self.shared_globs}
        if self.form == MOLECULES:
            table, catalogue = self._table.take(self.chosen), self.catalogue.take(self.chosen)
            self._features = choose_columns(table, catalogue, parsed.smiles, self.settings)
            others = self._features.columns if self._features else []
            columns = others + columns
            reading |= {"conventions": asdict(self._conventions), "descriptors": DESCRIPTORS}
            reading["table_columns"] = len(others)
            if self._features:
                reading["decimal"] = self._features.mark
        elif self.form == TUDATASET:
            reading["has_numbers"] = self.catalogue.has_numbers
        elif columns[0].name == IDENTITY:
            reading["nodes"] = int(parsed.graphs.sizes[0, 0])
        reading["known_nodes"] = known_nodes(parsed)
        return Schema(kind="graphs", shape=list(parsed.graphs.shape[1:]), columns=columns, reading=reading)

    def decode(self, rows: np.ndarray, skip_unreadable: bool) -> Iterator[tuple[np.ndarray, PackedGraphs]]:
        parsed, schema = self._parsed, self.schema
        self.notices += parsed.report(skip_unreadable, self._skip_remedy)
        graphs, readable = parsed.graphs, np.array(parsed.rows)
        if self.trained and self.form == TUDATASET:
            graphs = parsed.under_columns(schema.columns)
        if schema.reading.get("table_columns"):
            features = self._features or find_columns(self._table.take(readable), schema, self.reading)
            graphs = replace(graphs, cells=features.cells)
            for message, varied, alternatives in features.mismatches():
                some = graphs[varied]
                self.mismatches.append(Mismatch(message, [replace(some, cells=cells) for cells in alternatives]))
        if self.trained and (message := unseen_nodes(parsed, schema.reading.get("known_nodes", []), self.notices)):
            self.mismatches.append(Mismatch(message))
        wanted = np.flatnonzero(np.isin(readable, rows))
        for start in range(0, len(wanted), GRAPHS_IN_A_CHUNK):
            chunk = wanted[start : start + GRAPHS_IN_A_CHUNK]
            yield readable[chunk], graphs[chunk]

    def collect(self, path: Path | None) -> tuple[np.ndarray, PackedGraphs]:
        graphs = PackedGraphs.joined([chunk for _, chunk in self.decode(self.chosen, self.settings.skip_unreadable)])
        if path:
            graphs.save(path)
        return self.chosen, graphs

    def digests(self, samples: PackedGraphs) -> np.ndarray:
        """A molecule has many spellings, and is a copy only under the same conditions."""
        if self.form != MOLECULES:
            return samples.digests()[:, 0]
        pairs = zip(self._parsed.smiles, samples.cells, strict=True)
        return np.array([derive_seed(0, smiles, cells.tobytes().hex()) for smiles, cells in pairs])

    def show(self, ids: Collection[str]) -> dict[str, Preview]:
        parsed, wanted = self._parsed, set(ids)
        if self.form == MOLECULES:
            texts = dict(enumerate(self._strings))
        else:
            sizes = zip(parsed.rows, parsed.graphs.sizes.tolist(), strict=True)
            texts = {row: f"{counted(nodes, 'node')}, {counted(edges, 'edge')}" for row, (nodes, edges) in sizes}
        return {self.listing.ids[row]: text for row, text in texts.items() if self.listing.ids[row] in wanted}

    def _find_molecules(self) -> Listing | None:
        value = self.origin.value
        if self.origin.is_table:
            table = self.origin.table
        elif self.origin.path is None and np.ndim(value) == 1:
            table = Table(
                "The list", {"smiles": Cells.of(list(value))}, np.arange(len(value)) + 1, notices=self.notices
            )
        else:
            return None
        trained = self.trained.reading["smiles_column"] if self.trained else ""
        column = table.find(trained) or find_smiles_column(table, self.settings.smiles_column)
        if column is None and trained:
            raise InputError(f"{table.name} has no column of SMILES. Add one named '{trained}'.")
        if column is None:
            raise InputError(
                f"{table.name} has no column of SMILES or of matrix files. Set `smiles_column` or `path_column`. "
                "For matrices without a manifest, or a TUDataset, set `source` to the folder."
            )
        return Listing([str(row) for row in range(len(table))], table, columns={"smiles_column": column})

    def _find_tudataset(self) -> Listing | None:
        if self._tudataset is None:
            return None
        numbers = np.arange(self._tudataset.count()) + 1
        ids = list(map(str, numbers))
        has_numbers = self.trained.reading["has_numbers"] if self.trained else self.settings.task == "regression"
        labels = self._tudataset.labels(len(ids), has_numbers)
        if self.trained:
            return Listing(ids, Table(str(self.origin.path), {"label": Cells.of(labels)}, numbers))
        return Listing(ids, catalogue=replace(Catalogue.of(ids, labels), has_numbers=has_numbers))

    def _find_matrices(self) -> Listing | None:
        path, value = self.origin.path, self.origin.value
        if isinstance(value, list | tuple | np.ndarray):
            return self.listing_of_objects(
                [value] if isinstance(value, np.ndarray) and value.ndim == 2 else list(value)
            )
        if path is None:
            return None
        if self._files:
            return self.listing_of_folders(self._files)
        if column := self._matrix_column():
            table = self.origin.table
            return self.listing_of_table(table, column, listed_files(path, table, column, formats.is_matrix))
        return self.listing_of_file(path) if formats.is_matrix(path.name) else None

    def _matrix_column(self) -> str | None:
        """None for a file that is no manifest, and may be one matrix."""
        said = len(self.notices)
        with suppress(InputError) if self.trained else nullcontext():
            table, trained = self.origin.table, self.trained.reading.get("path_column", "") if self.trained else ""
            if column := table.find(trained) or find_matrix_column(table, self.settings):
                return column
        del self.notices[said:]
        return None

    @cached_property
    def _parsed(self) -> Parsed:
        """New graphs, or the training graphs of the chosen classes."""
        listing, reading = self.listing, self.trained.reading if self.trained else {}
        classes = self.settings.classes
        rows = list(range(len(listing.ids)) if self.trained else self._given_catalogue.rows_of_classes(classes))
        if self.form == MOLECULES:
            descriptors = reading.get("descriptors", []) if self.trained else DESCRIPTORS
            has_scaffolds = self.settings.graph_domains == "scaffold"
            strings = {row: self._strings[row] for row in rows}
            parsed = parse_molecules(strings, self._table.where, self._conventions, descriptors, has_scaffolds)
        elif self.form == TUDATASET and self._tudataset:
            parsed = self._tudataset.parse().take(rows)
        else:
            matrices = {row: self.entries[row] for row in rows}
            parsed = parse_matrices(matrices, listing.ids, self.settings.encoding, reading.get("nodes"))
            if not self.trained:
                parsed = settle_identity(parsed, listing.ids)
            elif reading.get("nodes"):
                parsed = with_identity(parsed)
        self.notices += parsed.notices
        return parsed

    @cached_property
    def _given_catalogue(self) -> Catalogue:
        """Before any domains are made."""
        return super().describe()

    @cached_property
    def _files(self) -> list[Entry]:
        return [file for file in self.origin.files if may_hold_graphs(file.id)]

    @cached_property
    def _tudataset(self) -> TuDataset | None:
        return TuDataset.among(self._files, self.settings.encoding)

    @property
    def _table(self) -> Table:
        assert self.listing.table is not None
        return self.listing.table

    @cached_property
    def _strings(self) -> list[str]:
        return self._table.columns[self.listing.columns["smiles_column"]].texts()

    @cached_property
    def _conventions(self) -> Conventions:
        return Conventions(**self.trained.reading["conventions"]) if self.trained else Conventions.of(self._strings)

    @property
    def _skip_remedy(self) -> str:
        return "pass --skip-unreadable" if self.trained else "set `skip_unreadable: true`"

"""`dataset: graphs`: from any of the three sources to flat arrays, with nothing fitted."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from udgcli.common.errors import InputError
from udgcli.common.seeds import derive_seed
from udgcli.datasets import formats
from udgcli.datasets.catalogue import SINGLE_DOMAIN, Catalogue
from udgcli.datasets.draft import Draft
from udgcli.datasets.files.entries import Entry, file_name
from udgcli.datasets.leakage import duplicate_warnings, group_warnings
from udgcli.datasets.source import source_path
from udgcli.datasets.splits import draw_splits
from udgcli.datasets.store import TRAIN
from udgcli.datasets.tables.roles import find_roles, read_catalogue
from udgcli.kinds.graphs import molecules
from udgcli.kinds.graphs.domains import scaffold_domains, size_domains
from udgcli.kinds.graphs.files import list_files
from udgcli.kinds.graphs.matrices import parse_matrices, with_identity
from udgcli.kinds.graphs.parsed import Parsed
from udgcli.kinds.graphs.tables import find_matrix_column, open_table
from udgcli.kinds.graphs.tudataset import TuDataset
from udgcli.kinds.images.files import Contents
from udgcli.kinds.images.listing import _list_folders as list_folders
from udgcli.kinds.images.manifest import _listed_files as listed_files
from udgcli.settings.data import SourceSettings

MOLECULES, TUDATASET, MATRICES = "molecules", "tudataset", "matrices"
SKIP_REMEDY = "set `skip_unreadable: true`"


@dataclass
class FoundGraphs:
    """The readable graphs of the chosen classes."""

    kind: str
    parsed: Parsed
    catalogue: Catalogue
    layout: str | None = None
    """Of folders of matrices."""
    smiles: list[str] = field(default_factory=list)


def read_graphs(settings: SourceSettings, samples_path: Path) -> Draft:
    found = load_graphs(source_path(settings), settings)
    parsed, catalogue = found.parsed, found.catalogue
    parsed.check(settings.skip_unreadable, SKIP_REMEDY)
    parsed.graphs.save(samples_path)
    name_of = file_name if found.kind == MATRICES else None
    draft = Draft(
        "graphs",
        catalogue.ids,
        catalogue.domains,
        catalogue.labels,
        draw_splits(catalogue, settings.data_seed, name_of) if settings.splits else [TRAIN] * len(catalogue.ids),
        parsed.columns,
        reading=catalogue.reading
        | {"graphs": found.kind}
        | settings.model_dump(include={"encoding", "ignore_files", "missing_values"}),
        notices=catalogue.notices + parsed.notices + catalogue.gaps(),
        groups=catalogue.groups,
        shape=parsed.graphs.shape[1:],
    )
    spellings = [derive_seed(0, molecules.canonical(smiles)) for smiles in found.smiles]
    draft.warnings = duplicate_warnings(draft, np.array(spellings) if spellings else parsed.graphs.digests()[:, 0])
    draft.warnings += catalogue.warnings + group_warnings(draft, catalogue.groups)
    return draft


def load_graphs(source: Path, settings: SourceSettings) -> FoundGraphs:
    """Unreadable graphs are left out, and listed in `parsed.failures`."""
    found = (
        _from_table(source, settings)
        if formats.is_table(source.name) and source.is_file()
        else _from_files(source, settings)
    )
    catalogue = found.catalogue = found.catalogue.take(found.parsed.rows)
    nodes = found.parsed.graphs.sizes[:, 0]
    if found.kind == MATRICES and nodes.min() == nodes.max():
        found.parsed, catalogue.reading["nodes"] = with_identity(found.parsed), int(nodes[0])
        catalogue.notices.append(f"Every matrix has {nodes[0]:,} nodes, so a node's identity is a feature.")
    elif found.kind == MATRICES:
        catalogue.notices.append(
            f"The matrices have {nodes.min():,} ({catalogue.ids[nodes.argmin()]}) to {nodes.max():,} nodes "
            f"({catalogue.ids[nodes.argmax()]}), so a node's identity is no feature."
        )
    _settle_domains(found, settings.graph_domains)
    return found


def _settle_domains(found: FoundGraphs, rule: str) -> None:
    catalogue = found.catalogue
    if catalogue.reading.get("domain_column") or "domain" in (found.layout or ""):
        if rule == "scaffold":
            catalogue.notices.append("The source names its domains, so `graph_domains` has no effect.")
        return
    if rule == "none":
        return
    catalogue.notices[:] = [notice for notice in catalogue.notices if f"the domain '{SINGLE_DOMAIN}'" not in notice]
    if rule == "size":
        catalogue.domains = size_domains(found.parsed.graphs.sizes[:, 0], catalogue.notices)
    elif found.kind == MOLECULES:
        catalogue.domains = scaffold_domains(list(map(molecules.scaffold, found.smiles)), catalogue.notices)
    else:
        raise InputError("`graph_domains: scaffold` needs molecules in a column of SMILES. Set it to size or none.")


def _from_table(source: Path, settings: SourceSettings) -> FoundGraphs:
    table = open_table(source, settings)
    paths = find_matrix_column(table, settings)
    column = paths or molecules.find_smiles_column(table, settings.smiles_column)
    if column is None:
        raise InputError(
            f"{source} has no column of SMILES or of matrix files. Set `smiles_column` or `path_column`. "
            "For matrices without a manifest, or a TUDataset, set `source` to the folder."
        )
    catalogue = read_catalogue(table, find_roles(table, settings), settings)
    rows = catalogue.rows_of_classes(settings.classes)
    table, catalogue = table.take(rows), catalogue.take(rows)
    catalogue.reading["path_column" if paths else "smiles_column"] = column
    if paths:
        files = listed_files(source, table, column)
        catalogue.ids = [file.id for file in files]
        return FoundGraphs(MATRICES, parse_matrices(files, catalogue.ids, settings.encoding), catalogue)
    smiles = table.columns[column].texts()
    parsed = molecules.parse_molecules(smiles, table.where)
    return FoundGraphs(MOLECULES, parsed, catalogue, smiles=[smiles[row] for row in parsed.rows])


def _from_files(source: Path, settings: SourceSettings) -> FoundGraphs:
    notices: list[str] = []
    with ExitStack() as stack:
        files = list_files(source, settings.encoding, stack, notices)
        if not files:
            raise InputError(
                f"{source} holds no graphs. Give a table with a column of SMILES, a folder or archive of a TUDataset "
                "or of square matrices (.txt, .csv or .npy), or a manifest of matrices."
            )
        if dataset := TuDataset.among(files, settings.encoding):
            return _from_tudataset(dataset, settings, notices)
        return _from_folders(files, settings, notices)


def _from_tudataset(dataset: TuDataset, settings: SourceSettings, notices: list[str]) -> FoundGraphs:
    parsed, has_numbers = dataset.parse(), settings.task == "regression"
    count = len(parsed.rows)
    ids, labels = [str(row + 1) for row in range(count)], dataset.labels(count, has_numbers)
    catalogue = Catalogue(
        ids, [SINGLE_DOMAIN] * count, labels, [""] * count, [""] * count, notices, has_numbers=has_numbers
    )
    catalogue.reading["has_numbers"] = has_numbers
    return FoundGraphs(TUDATASET, parsed.take(catalogue.rows_of_classes(settings.classes)), catalogue)


def _from_folders(files: list[Entry], settings: SourceSettings, notices: list[str]) -> FoundGraphs:
    if settings.task == "regression":
        raise InputError(
            "`task: regression` needs numbers as labels, and folders give classes. List the matrices in a manifest "
            "with a column of numbers, or set `task: classification`."
        )
    listing = list_folders(Contents(images=files), settings, notices)
    listing = listing.take(listing.catalogue.rows_of_classes(settings.classes))
    parsed = parse_matrices(listing.entries, listing.catalogue.ids, settings.encoding)
    return FoundGraphs(MATRICES, parsed, listing.catalogue, listing.layout)

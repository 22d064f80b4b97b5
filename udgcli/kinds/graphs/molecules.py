"""Molecules from SMILES strings, through RDKit."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.names import quoted, words
from udgcli.datasets.store import Column
from udgcli.datasets.tables.table import Table
from udgcli.kinds.graphs.extra import require_extra
from udgcli.kinds.graphs.packed import MORGAN_BITS, MORGAN_COLUMNS, PackedGraphs
from udgcli.kinds.graphs.parsed import Parsed, Unreadable, parse_each

# None of these depends on the order in which the string lists the atoms.
ATOM_FEATURES: dict[str, Callable[[Any], int]] = {
    "element": lambda atom: atom.GetAtomicNum(),
    "bonds": lambda atom: atom.GetDegree(),
    "charge": lambda atom: atom.GetFormalCharge(),
    "hydrogens": lambda atom: atom.GetTotalNumHs(),
    "hybridisation": lambda atom: int(atom.GetHybridization()),
    "aromatic": lambda atom: atom.GetIsAromatic(),
    "in a ring": lambda atom: atom.IsInRing(),
    "chirality": lambda atom: ord(atom.GetProp("_CIPCode")) if atom.HasProp("_CIPCode") else 0,
}
BOND_FEATURES: dict[str, Callable[[Any], int]] = {
    "bond type": lambda bond: int(bond.GetBondType()),
    "conjugated": lambda bond: bond.GetIsConjugated(),
    "ring bond": lambda bond: bond.IsInRing(),
    "stereo": lambda bond: int(bond.GetStereo()),
}
COLUMNS = [Column(name=name, kind="category") for name in (*ATOM_FEATURES, *MORGAN_COLUMNS, *BOND_FEATURES)]
SMILES_NAMES = ("smiles", "canonical_smiles", "isomeric_smiles", "mol")
CELLS_TRIED = 100
_ATOM = re.compile(r"\[[^\]]+\]|Cl|Br|[BCNOPSFIbcnops]")
_BETWEEN_ATOMS = re.compile(r"[\d()=#$:/\\.%*-]*")


def find_smiles_column(table: Table, setting: str) -> str | None:
    """The column that `smiles_column` names, or else the one whose name or cells say SMILES."""
    if setting not in ("", "auto"):
        return table.require(setting, "smiles_column")
    texts = {
        name: list(filter(None, cells.written[:CELLS_TRIED].to_pylist()))
        for name, cells in table.columns.items()
        if cells.written is not None
    }
    named = [name for name in texts if "smiles" in words(name) and any(map(_ATOM.search, texts[name]))]
    found = named or [name for name, cells in texts.items() if _are_molecules(cells)]
    usual = [name for name in map(table.find, SMILES_NAMES) if name in found]
    if len(found) > 1 and not usual:
        raise InputError(
            f"{table.name} has several columns of SMILES: {quoted(found)}. Set `smiles_column`, or `dataset: table`."
        )
    return next(iter(usual + found), None)


def _are_molecules(cells: list[str]) -> bool:
    """Codes such as C01 and NO could be SMILES too, so it takes many different strings of several atoms."""
    likely = {cell for cell in cells if len(_ATOM.findall(cell)) > 3 and _BETWEEN_ATOMS.fullmatch(_ATOM.sub("", cell))}
    return 2 * len(likely) > len(cells) and any(re.search(r"[(=]|c\d", cell) for cell in likely)


def parse_molecules(strings: Sequence[str], where: Callable[[int], str]) -> Parsed:
    """Heavy atoms and their bonds. Each atom also holds the bits that it sets in the Morgan fingerprint."""
    require_extra("rdkit")
    from rdkit.Chem import rdFingerprintGenerator as fingerprints

    morgan = fingerprints.GetMorganGenerator(radius=len(MORGAN_COLUMNS) - 1, fpSize=MORGAN_BITS)

    def parse(smiles: str) -> PackedGraphs:
        molecule = _molecule(smiles)
        atoms, bonds = list(molecule.GetAtoms()), list(molecule.GetBonds())
        bits, origins = np.full((len(atoms), len(MORGAN_COLUMNS)), -1), fingerprints.AdditionalOutput()
        origins.AllocateBitInfoMap()
        morgan.GetCountFingerprint(molecule, additionalOutput=origins)
        for bit, places in origins.GetBitInfoMap().items():
            for atom_and_radius in places:
                bits[atom_and_radius] = bit
        return PackedGraphs.single(
            np.column_stack([_describe(atoms, ATOM_FEATURES), bits]),
            np.reshape([(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds], (-1, 2)),
            _describe(bonds, BOND_FEATURES),
        )

    return parse_each(strings, parse, where, COLUMNS)


def canonical(smiles: str) -> str:
    """What all spellings of one molecule share."""
    from rdkit import Chem

    return Chem.MolToSmiles(_molecule(smiles))


def scaffold(smiles: str) -> str:
    """The Murcko scaffold: the rings and what links them. Empty for a molecule without a ring."""
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    return MurckoScaffoldSmiles(mol=_molecule(smiles), includeChirality=False)


def _molecule(smiles: str) -> Any:
    from rdkit import Chem, rdBase

    if not smiles:
        raise Unreadable("no SMILES string")
    # RDKit would take what follows a space or a foreign letter for a name, and read only a part of the molecule.
    is_plain = smiles.isascii() and re.fullmatch(r"\S+(\s+\|.*\|)?", smiles)
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles) if is_plain else None
    if molecule is None or not molecule.GetNumAtoms():
        raise Unreadable(f"'{smiles[:60]}' is not valid SMILES")
    return molecule


def _describe(parts: list[Any], features: dict[str, Callable[[Any], int]]) -> np.ndarray:
    return np.reshape([[read(part) for read in features.values()] for part in parts], (-1, len(features)))

"""Molecules from SMILES strings, through RDKit."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from udgcli.common.errors import InputError, some
from udgcli.datasets import limits
from udgcli.datasets.names import quoted, words
from udgcli.datasets.store import Column
from udgcli.datasets.tables.table import Table
from udgcli.kinds.graphs.descriptors import describe
from udgcli.kinds.graphs.extra import require_extra
from udgcli.kinds.graphs.packed import ELEMENT, MORGAN_BITS, MORGAN_COLUMNS, PackedGraphs
from udgcli.kinds.graphs.parsed import Parsed, Unreadable, parse_each

# RDKit's own codes, which it gives only until the CIP rules are applied.
_BOND_STEREO = {"Z": 2, "E": 3}
# The CIP rules take all but for ever on a few cages. RDKit puts this many steps at a second.
MOST_CIP_STEPS = 1_250_000
# None of these depends on the order in which the string lists the atoms.
ATOM_FEATURES: dict[str, Callable[[Any], int]] = {
    ELEMENT: lambda atom: atom.GetAtomicNum(),
    "bonds": lambda atom: atom.GetDegree(),
    "charge": lambda atom: atom.GetFormalCharge(),
    "hydrogens": lambda atom: atom.GetTotalNumHs(),
    "hybridisation": lambda atom: int(atom.GetHybridization()),
    "aromatic": lambda atom: atom.GetIsAromatic(),
    "in a ring": lambda atom: atom.IsInRing(),
    "chirality": lambda atom: ord(_cip_label(atom)[:1] or "\0"),
}
BOND_FEATURES: dict[str, Callable[[Any], int]] = {
    "bond type": lambda bond: int(bond.GetBondType()),
    "conjugated": lambda bond: bond.GetIsConjugated(),
    "ring bond": lambda bond: bond.IsInRing(),
    "stereo": lambda bond: _BOND_STEREO.get(_cip_label(bond), int(bond.GetStereo())),
}
COLUMNS = [Column(name=name, kind="category") for name in (*ATOM_FEATURES, *MORGAN_COLUMNS, *BOND_FEATURES)]
SMILES_NAMES = ("smiles", "canonical_smiles", "isomeric_smiles", "mol")
CELLS_TRIED = 100
_ATOM = re.compile(r"\[[^\]]+\]|Cl|Br|[BCNOPSFIbcnops]")
_BETWEEN_ATOMS = re.compile(r"[\d()=#$:/\\.%*-]*")


@dataclass(frozen=True)
class Conventions:
    """A model records those of its training, and reads new molecules by them."""

    stereo: Literal["cip", "legacy"] = "cip"
    """RDKit's legacy labels do not tell cis from trans in a ring."""
    salts: Literal["parent", "whole"] = "parent"

    @classmethod
    def of(cls, strings: Sequence[str]) -> "Conventions":
        """Where most training strings have several parts, they are mixtures or ionic liquids, and every part counts."""
        return cls(salts="whole" if 2 * sum("." in smiles for smiles in strings) > len(strings) else "parent")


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


def parse_molecules(
    strings: Mapping[int, str],
    where: Callable[[int], str],
    conventions: Conventions,
    descriptors: Sequence[str] = (),
    has_scaffolds: bool = False,
) -> Parsed:
    """Heavy atoms and their bonds, from strings by row, with all else that is wanted of each molecule."""
    require_extra("rdkit")
    from rdkit import Chem, rdBase
    from rdkit.Chem import rdFingerprintGenerator
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    from udgcli.kinds.graphs.salts import parent_of

    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=len(MORGAN_COLUMNS) - 1, fpSize=MORGAN_BITS)
    smiles, scaffolds, salts = [], [], []

    def parse(row: int) -> PackedGraphs:
        whole = _molecule(strings[row])
        molecule = parent_of(whole) if conventions.salts == "parent" else whole
        if molecule.GetNumAtoms() < whole.GetNumAtoms():
            salts.append(where(row))
        smiles.append(Chem.MolToSmiles(molecule))
        if has_scaffolds:
            scaffolds.append(MurckoScaffoldSmiles(mol=molecule, includeChirality=False))
        values = describe(molecule, descriptors)[None].astype(np.float32)
        if conventions.stereo == "cip":
            _label_stereo(molecule)
        return replace(_as_graph(molecule, morgan), descriptors=values)

    with rdBase.BlockLogs():
        parsed = parse_each(strings, parse, where, COLUMNS)
    if salts:
        parsed.notices.append(f"Read salts as their parents, without counter-ions ({len(salts):,}): {some(salts, 2)}.")
    return replace(parsed, smiles=smiles, scaffolds=scaffolds)


def _cip_label(part: Any) -> str:
    return str(part.GetProp("_CIPCode")) if part.HasProp("_CIPCode") else ""


def _label_stereo(molecule: Any) -> None:
    from rdkit.Chem.rdCIPLabeler import AssignCIPLabels

    try:
        AssignCIPLabels(molecule, maxRecursiveIterations=MOST_CIP_STEPS)
    except RuntimeError:
        # The steps ran out, and the centres that are left have no label.
        return


def _as_graph(molecule: Any, morgan: Any) -> PackedGraphs:
    """Each atom also holds the bits that it sets in the Morgan fingerprint."""
    from rdkit.Chem.rdFingerprintGenerator import AdditionalOutput

    atoms, bonds = list(molecule.GetAtoms()), list(molecule.GetBonds())
    bits, origins = np.full((len(atoms), len(MORGAN_COLUMNS)), -1), AdditionalOutput()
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


def _molecule(smiles: str) -> Any:
    from rdkit import Chem

    if not smiles:
        raise Unreadable("no SMILES string")
    if len(smiles) > limits.MOLECULE_ATOMS and len(_ATOM.findall(smiles)) + smiles.count("*") > limits.MOLECULE_ATOMS:
        raise Unreadable(f"past the limit of {limits.MOLECULE_ATOMS:,} atoms")
    # RDKit would take what follows a space or a foreign letter for a name, and read only a part of the molecule.
    is_plain = smiles.isascii() and re.fullmatch(r"\S+(\s+\|.*\|)?", smiles)
    molecule = Chem.MolFromSmiles(smiles) if is_plain else None
    if molecule is None or not molecule.GetNumAtoms():
        raise Unreadable(f"'{smiles[:60]}' is not valid SMILES")
    return molecule


def _describe(parts: list[Any], features: dict[str, Callable[[Any], int]]) -> np.ndarray:
    return np.reshape([[read(part) for read in features.values()] for part in parts], (-1, len(features)))

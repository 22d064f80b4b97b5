"""The parent of a salt: its main molecule, without counter-ions, solvent or the charges that they balance."""

from functools import cache

from rdkit import Chem
from rdkit.Chem.MolStandardize.rdMolStandardize import Uncharger

# Organic counter-ions and solvents, which may well be larger than the parent. Inorganic ones need no list.
COUNTER_IONS = {
    "acetate": "CC(=O)O",
    "adipate": "OC(=O)CCCCC(=O)O",
    "aspartate": "NC(CC(=O)O)C(=O)O",
    "benzathine": "c1ccccc1CNCCNCc1ccccc1",
    "benzoate": "OC(=O)c1ccccc1",
    "besylate": "OS(=O)(=O)c1ccccc1",
    "camsylate": "CC1(C)C2CCC1(CS(=O)(=O)O)C(=O)C2",
    "carbonate": "OC(=O)O",
    "choline": "C[N+](C)(C)CCO",
    "citrate": "OC(=O)CC(O)(CC(=O)O)C(=O)O",
    "dicyclohexylamine": "C1CCCCC1NC1CCCCC1",
    "diethanolamine": "OCCNCCO",
    "diethylamine": "CCNCC",
    "dimethyl sulfoxide": "CS(C)=O",
    "edisylate": "OS(=O)(=O)CCS(=O)(=O)O",
    "esylate": "CCS(=O)(=O)O",
    "ethanol": "CCO",
    "ethanolamine": "NCCO",
    "formate": "OC=O",
    "fumarate and maleate": "OC(=O)C=CC(=O)O",
    "gluconate": "OCC(O)C(O)C(O)C(O)C(=O)O",
    "glycolate": "OCC(=O)O",
    "hippurate": "OC(=O)CNC(=O)c1ccccc1",
    "isethionate": "OCCS(=O)(=O)O",
    "lactate": "CC(O)C(=O)O",
    "lactobionate": "OCC(O)C(OC1OC(CO)C(O)C(O)C1O)C(O)C(O)C(=O)O",
    "lauryl sulfate": "CCCCCCCCCCCCOS(=O)(=O)O",
    "lysine": "NCCCCC(N)C(=O)O",
    "malate": "OC(=O)CC(O)C(=O)O",
    "malonate": "OC(=O)CC(=O)O",
    "mandelate": "OC(=O)C(O)c1ccccc1",
    "meglumine": "CNCC(O)C(O)C(O)C(O)CO",
    "mesylate": "CS(=O)(=O)O",
    "methanol": "CO",
    "methyl sulfate": "COS(=O)(=O)O",
    "napadisylate": "OS(=O)(=O)c1cccc2c1cccc2S(=O)(=O)O",
    "napsylate": "OS(=O)(=O)c1ccc2ccccc2c1",
    "oxalate": "OC(=O)C(=O)O",
    "palmitate": "CCCCCCCCCCCCCCCC(=O)O",
    "pamoate": "OC(=O)c1cc2ccccc2c(Cc2c(O)c(C(=O)O)cc3ccccc23)c1O",
    "picrate": "Oc1c([N+](=O)[O-])cc([N+](=O)[O-])cc1[N+](=O)[O-]",
    "saccharin": "O=C1NS(=O)(=O)c2ccccc12",
    "salicylate": "OC(=O)c1ccccc1O",
    "stearate": "CCCCCCCCCCCCCCCCCC(=O)O",
    "succinate": "OC(=O)CCC(=O)O",
    "tartrate": "OC(=O)C(O)C(O)C(=O)O",
    "tetrabutylammonium": "CCCC[N+](CCCC)(CCCC)CCCC",
    "tosylate": "Cc1ccc(S(=O)(=O)O)cc1",
    "triethylamine": "CCN(CC)CC",
    "triflate": "OS(=O)(=O)C(F)(F)F",
    "trifluoroacetate": "OC(=O)C(F)(F)F",
    "tromethamine": "NC(CO)(CO)CO",
    "xinafoate": "OC(=O)c1ccc2ccccc2c1O",
}
CARBON = 6


def parent_of(molecule: Chem.Mol) -> Chem.Mol:
    """The largest organic part that is no usual counter-ion, made neutral. An inorganic compound stays whole."""
    parts = Chem.GetMolFrags(molecule, asMols=True) if len(Chem.GetMolFrags(molecule)) > 1 else [molecule]
    organic = [_neutral(part) for part in parts if any(atom.GetAtomicNum() == CARBON for atom in part.GetAtoms())]
    if len(organic) < 2:
        return organic[0] if organic else molecule
    return max(organic, key=_precedence)


def _neutral(molecule: Chem.Mol) -> Chem.Mol:
    if not any(atom.GetFormalCharge() for atom in molecule.GetAtoms()):
        return molecule
    # Read anew, since an atom that gained or lost a proton may no longer be a stereocentre.
    return Chem.MolFromSmiles(Chem.MolToSmiles(Uncharger().uncharge(molecule))) or molecule


def _precedence(part: Chem.Mol) -> tuple[bool, int, str]:
    """The string settles ties, whichever part was written first."""
    return _flat_smiles(part) not in _counter_ions(), part.GetNumHeavyAtoms(), Chem.MolToSmiles(part)


@cache
def _counter_ions() -> frozenset[str]:
    return frozenset(_flat_smiles(Chem.MolFromSmiles(smiles)) for smiles in COUNTER_IONS.values())


def _flat_smiles(molecule: Chem.Mol) -> str:
    return Chem.MolToSmiles(molecule, isomericSmiles=False)

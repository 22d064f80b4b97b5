"""RDKit's descriptors of a whole molecule."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_WHOLE = """
    MolWt HeavyAtomCount NumValenceElectrons MolLogP MolMR TPSA LabuteASA FractionCSP3 NHOHCount NOCount NumHDonors
    NumHeteroatoms NumRotatableBonds RingCount NumAromaticCarbocycles NumAromaticHeterocycles NumAromaticRings
    NumAliphaticCarbocycles NumAliphaticHeterocycles NumSaturatedRings Chi0v Chi1 Chi1v HallKierAlpha Kappa1 Kappa2
    MaxPartialCharge MinPartialCharge MaxEStateIndex MinEStateIndex MinAbsEStateIndex
"""
_SURFACE_BINS = {"PEOE_VSA": 14, "SMR_VSA": 10, "SlogP_VSA": 12, "EState_VSA": 11, "VSA_EState": 10}
_GROUPS = """
    Al_COO Al_OH ArN Ar_COO Ar_N Ar_NH Ar_OH C_O C_O_noCOO C_S Imine NH0 NH1 NH2 SH aldehyde alkyl_halide allylic_oxid
    amide amidine aniline aryl_methyl benzene bicyclic ester ether furan guanido halogen imidazole imide ketone lactam
    lactone methoxy morpholine nitrile nitro phos_ester piperdine piperzine pyridine quatN sulfide sulfonamd sulfone
    thiazole thiophene unbrch_alkane urea
"""
DESCRIPTORS = [
    *_WHOLE.split(),
    *(f"{family}{number}" for family, bins in _SURFACE_BINS.items() for number in range(1, bins + 1)),
    *(f"fr_{group}" for group in _GROUPS.split()),
]
"""By RDKit's names. Left out are the slow ones, and those that changed between its versions 2024.3 and 2026.9."""
# Some take a time that grows with the cube of the atoms.
MOST_ATOMS = 500


def describe(molecule: Any, names: Sequence[str]) -> np.ndarray:
    """(names,), with NaN for what cannot be computed."""
    from rdkit.Chem import Descriptors

    if molecule.GetNumAtoms() > MOST_ATOMS:
        return np.full(len(names), np.nan)
    values = np.array([getattr(Descriptors, name)(molecule) for name in names], np.float64)
    return np.where(np.isfinite(values), values, np.nan)

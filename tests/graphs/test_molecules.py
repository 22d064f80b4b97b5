"""What is read of a molecule and of the table around it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

from tests.graphs.sources import prepare, write_molecules, write_tudataset
from udgcli.common.errors import InputError
from udgcli.kinds.detect import detect_source
from udgcli.kinds.graphs.descriptors import DESCRIPTORS
from udgcli.kinds.graphs.features import Descriptors, GraphFeatures
from udgcli.kinds.graphs.molecules import Conventions, parse_molecules
from udgcli.kinds.graphs.source import GraphSource
from udgcli.settings.loading import build_settings


def parsed(*strings, **conventions):
    return parse_molecules(dict(enumerate(strings)), str, Conventions(**conventions), DESCRIPTORS, has_scaffolds=True)


def atoms(graphs):
    return [sorted(nodes.tolist()) for nodes, _, _ in graphs.each()]


def read(store, new):
    source = GraphSource(new, store.meta)
    ((_, graphs),) = source.read()
    return graphs, source


@pytest.mark.parametrize(
    ("parent", "salt"),
    [
        ("NCC1CC1", "NCC1CC1.Cl"),
        ("NCC1CC1", "[Cl-].[NH3+]CC1CC1.O"),
        ("NCC1CC1", "Cc1ccc(S(=O)(=O)[O-])cc1.[NH3+]CC1CC1"),
        ("NCC1CC1", r"NCC1CC1.NCC1CC1.OC(=O)/C=C\C(=O)O"),
        ("CC(=O)O", "[Na+].CC(=O)[O-]"),
        ("C[N+](C)(C)CCCl", "C[N+](C)(C)CCCl.[Br-]"),
    ],
)
def test_a_salt_is_read_as_its_parent(parent, salt):
    found = parsed(parent, salt)
    assert found.smiles == [Chem.CanonSmiles(parent)] * 2
    assert found.scaffolds[0] == found.scaffolds[1]
    assert atoms(found.graphs[0]) == atoms(found.graphs[1])
    np.testing.assert_allclose(*found.graphs.descriptors, atol=1e-4)
    assert len(parsed(salt, salts="whole").graphs.nodes) > len(found.graphs[0].nodes)


def test_mixtures_keep_all_their_parts():
    store = prepare(pd.DataFrame({"smiles": ["CC[N+](C)(C)C.[Cl-]", "CC[N+](C)(C)C.[Br-]"]}).pipe(saved))
    assert store.samples.sizes[:, 0].tolist() == [7, 7]
    assert len(read(store, ["CCN.Cl"])[0].nodes) == 4


def saved(frame):
    frame.to_csv("table.csv", index=False)
    return Path("table.csv")


def test_cis_and_trans_differ_in_a_ring_and_at_a_double_bond():
    cis, trans, respelt = "C[C@H]1CC[C@@H](O)CC1", "C[C@H]1CC[C@H](O)CC1", "O[C@H]1CC[C@@H](C)CC1"
    first, second, third = atoms(parsed(cis, trans, respelt).graphs)
    assert first == third != second
    assert len(set(map(str, atoms(parsed(cis, trans, stereo="legacy").graphs)))) == 1
    bonds = [parsed("C/C=C/C", r"C/C=C\C", stereo=stereo).graphs.edge_values[:, -1] for stereo in ("cip", "legacy")]
    assert bonds[0].tolist() == bonds[1].tolist() == [0, 3, 0, 0, 2, 0]


def test_a_huge_molecule_is_refused_before_it_is_parsed(monkeypatch):
    monkeypatch.setattr(Chem, "MolFromSmiles", None)
    with pytest.raises(InputError, match="2,000 atoms"):
        parsed("C" * 101_000)


def test_descriptors_are_rdkits():
    values = dict(zip(DESCRIPTORS, parsed("CC(=O)Oc1ccccc1C(=O)O").graphs.descriptors[0], strict=True))
    assert (values["MolWt"], values["TPSA"], values["fr_ester"]) == pytest.approx((180.159, 63.6, 1), abs=0.01)


def test_conditions_are_used_and_names_ids_and_copies_of_the_label_are_not():
    random, molecules = np.random.default_rng(0), pd.read_csv(write_molecules()).smiles[:30]
    frame = pd.DataFrame(
        {"smiles": molecules, "compound": [f"drug{n}" for n in range(30)], "pubchem": np.arange(30) ** 2}
    )
    frame = pd.concat([frame] * 3).assign(weight=random.choice([280, 300, 320], 90), label=random.normal(size=90))
    frame = frame.assign(solvent=random.choice(["water", "oil"], 90), doubled=2 * frame.label)
    store = prepare(saved(frame))
    assert [column.name for column in store.meta.columns[:3]] == ["weight", "solvent", "element"]
    assert "drug" not in store.meta.model_dump_json(include={"columns", "reading"})
    np.testing.assert_array_equal(store.samples.cells[:, 0], frame.weight)
    new, _ = read(store, frame[["solvent", "weight", "smiles"]][::-1])
    np.testing.assert_array_equal(new.cells, store.samples.cells[::-1])
    for features in (GraphFeatures, Descriptors):
        vectors = features.fit(store, np.arange(90), build_settings({}))(new)
        correlations = [np.corrcoef(each, new.cells[:, 0])[0, 1] for each in vectors.T if each.std()]
        assert max(correlations) > 0.99
    bare, source = read(store, list(frame.smiles))
    assert np.isnan(bare.cells).all() and "'weight'" in source.mismatches[0].message
    assert not np.isnan(source.mismatches[0].alternatives[-1].cells[:, 0]).any()


def test_the_survey_and_the_store_parse_each_molecule_once(monkeypatch):
    calls, parse = [], Chem.MolFromSmiles
    monkeypatch.setattr(Chem, "MolFromSmiles", lambda smiles: calls.append(smiles) or parse(smiles))
    detect_source(write_molecules(), {"graph_domains": "scaffold"}).source.draft(None)
    assert len(calls) == 96


def test_bare_metals_are_a_mismatch_and_one_among_molecules_is_not():
    store = prepare(write_molecules())
    (mismatch,) = read(store, ["[Fe]", "[Cu+2]", "[Zn]"])[1].mismatches
    assert "3 of 3" in mismatch.message
    assert not read(store, ["[Fe]", "CCCl", "CC[Se]C"])[1].mismatches


def test_a_graph_is_shown_as_its_string_or_its_size():
    assert read(prepare(write_molecules()), ["CCO", "CCN.Cl"])[1].show(["1"]) == {"1": "CCN.Cl"}
    store = prepare(write_tudataset())
    assert read(store, "TOY")[1].show(["1"]) == {"1": "4 nodes, 4 edges"}
    assert Descriptors.fit(store, np.arange(60), build_settings({}))(store.samples).shape == (60, 5)

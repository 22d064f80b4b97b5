import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.graphs.sources import CORES, prepare, random_matrix, write_matrices, write_molecules, write_tudataset
from tests.helpers import write_images
from udgcli.common.errors import InputError
from udgcli.datasets import limits
from udgcli.datasets.files.entries import DiskFile
from udgcli.kinds import KINDS
from udgcli.kinds.detect import detect_source
from udgcli.kinds.graphs import extra
from udgcli.kinds.graphs.matrices import parse_matrices
from udgcli.settings.loading import build_settings

MATRIX = random_matrix(4, seed=1)
NAMES = ["left a", "left b", "right a", "right b"]
TWO = [([0, 1, 1], [(0, 1), (1, 2)], 1), ([2], [], 0)]


def test_molecules_fall_into_quartiles_of_size_or_keep_their_scaffolds_together():
    store = prepare(write_molecules())
    assert store.meta.domains == ["size1", "size2", "size3", "size4"]
    np.testing.assert_array_equal(store.index.domain, pd.qcut(store.samples.sizes[:, 0], 4, labels=False))
    store = prepare("molecules.csv", graph_domains="scaffold")
    by_core = store.index.domain.reshape(len(CORES), -1)
    assert (by_core == by_core[:, :1]).all()
    assert len(store.meta.domains) == 4
    assert prepare("molecules.csv", graph_domains="none").meta.domains == ["all"]


def test_columns_are_found_by_their_cells_and_a_domain_column_wins():
    frame = pd.read_csv(write_molecules(is_regression=True)).set_axis(["structure", "logS"], axis=1)
    frame.assign(site=["a", "b"] * 48, id=range(96)).to_csv("named.csv", index=False)
    found = detect_source(Path("named.csv"), {})
    expected = {"dataset": "graphs", "smiles_column": "structure", "label_column": "logS", "task": "regression"}
    assert found.overrides == expected | {"domain_column": "site"}
    assert found.domains == {"a": 48, "b": 48}


def test_other_data_is_not_taken_for_graphs():
    frame = pd.read_csv(write_molecules()).assign(mass=np.arange(96) / 7, code="C01", file="run.csv")
    frame.to_csv("both.csv", index=False)
    frame.drop(columns="smiles").to_csv("plain.csv", index=False)
    assert detect_source(Path("both.csv"), {"dataset": "table"}).overrides["dataset"] == "table"
    assert detect_source(Path("plain.csv"), {}).overrides["dataset"] == "table"
    assert detect_source(write_images(write_matrices()), {}).overrides["dataset"] == "images"
    table = {"dataset": "table"}
    data_settings = KINDS["table"].data_settings
    assert data_settings(build_settings(table)) == data_settings(build_settings(table | {"graph_domains": "none"}))


@pytest.mark.parametrize("cell", ["C1CC", "", "CC O", "CCé"])
def test_a_string_that_does_not_parse_is_named_or_skipped(cell):
    Path("few.csv").write_text(f"smiles,label\nCCO,a\n{cell},b\nCCN,b\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"1 of 3 graphs: few.csv, row 3 .*skip_unreadable"):
        prepare("few.csv")
    store = prepare("few.csv", skip_unreadable=True)
    assert store.index.ids == ["0", "2"]
    assert any("Skipped as unreadable 1 of 3" in notice for notice in store.meta.notices)


def test_a_molecule_that_is_spelt_twice_is_leakage():
    Path("twice.csv").write_text("smiles,site\nCCO,a\nOCC,b\n")
    assert "more than one site: 1." in prepare("twice.csv").meta.warnings[0]


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"udgcli\[graphs\]"):
        prepare(write_molecules())


def test_the_tudataset_layout_gives_labels_and_attributes_or_else_degrees():
    parts = {"node_attributes": ["0.5, 1", "1.5, 2", "2.5, 3", "3.5, 4"], "edge_labels": [7, 7, 8, 8]}
    store = prepare(shutil.make_archive("toy", "gztar", ".", write_tudataset(graphs=TWO, **parts)))
    (nodes, edges, values), (lone, none, _) = store.samples.each()
    assert (nodes.tolist(), lone.tolist()) == ([[0, 0.5, 1], [1, 1.5, 2], [1, 2.5, 3]], [[2, 3.5, 4]])
    assert (edges.tolist(), values.tolist(), len(none)) == ([[0, 1], [1, 2]], [[7], [8]], 0)
    assert (store.index.ids, store.index.label.tolist()) == (["1", "2"], [1, 0])

    parts = {"node_labels": None, "graph_labels": None, "graph_attributes": [0.25, -3]}
    store = prepare(write_tudataset("mixed", TWO, graph_indicator=[1, 2, 1, 1], A=["1, 3", "4, 3"], **parts))
    assert (store.samples.nodes[:, 0].tolist(), store.index.value.tolist()) == ([1, 2, 1, 0], [0.25, -3])


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"A": ["1, 2", "", "2, 5"]}, "TOY_A.txt, line 3: node 5 is out of range"),
        ({"A": ["0, 1"]}, "line 1: node 0 is out of range"),
        ({"A": ["3, 4"]}, "line 1: the edge joins graphs 1 and 2"),
        ({"A": ["1, 2", "2, x"]}, "line 2: .* is not a list of numbers"),
        ({"A": ["1, 2.5"]}, "2.5 is not a whole number"),
        ({"A": None}, "needs TOY_A.txt"),
        ({"node_labels": [1, 2]}, "has 2 lines for 4 nodes"),
        ({"graph_indicator": [1, 1, 1, 3]}, "gives graph 2 no node"),
    ],
)
def test_a_fault_in_the_tudataset_layout_is_named(parts, message):
    with pytest.raises(InputError, match=message):
        prepare(write_tudataset(graphs=TWO, **parts))


def test_a_graph_past_the_limit_is_named(monkeypatch):
    monkeypatch.setattr(limits, "GRAPH_NODES", 2)
    with pytest.raises(InputError, match="Graph 1 is past the limit of 2 nodes"):
        prepare(write_tudataset(graphs=TWO))


@pytest.mark.parametrize(
    "write",
    [
        lambda path: np.savetxt(path, MATRIX, header="from the scanner"),
        lambda path: np.savetxt(path, np.triu(MATRIX), delimiter=", "),
        lambda path: np.savetxt(path, MATRIX + np.diag([np.inf] * 4), "%9.3f", "\t", "\t\r\n"),
        lambda path: pd.DataFrame(MATRIX).to_csv(path),
        lambda path: pd.DataFrame(MATRIX).to_csv(path, index=False),
        lambda path: pd.DataFrame(MATRIX).to_csv(path, header=False),
        lambda path: pd.DataFrame(MATRIX, NAMES, NAMES).to_csv(path, sep=";", decimal=",", encoding="utf-16"),
        lambda path: pd.DataFrame(MATRIX, NAMES, NAMES).to_csv(path, sep=" ", index_label=False),
        lambda path: pd.DataFrame(MATRIX, NAMES, NAMES).to_csv(path, index_label="region", encoding="utf-8-sig"),
    ],
)
def test_a_matrix_reads_the_same_however_it_was_saved(write):
    write("saved.csv")
    np.save("saved.npy", MATRIX)
    parsed = parse_matrices({0: DiskFile("a.csv", "saved.csv"), 1: DiskFile("b.npy", "saved.npy")}, "ab", "auto")
    assert not parsed.failures
    for _, edges, weights in parsed.graphs.each():
        np.testing.assert_array_equal(edges, np.argwhere(np.triu(MATRIX)))
        np.testing.assert_allclose(weights[:, 0], MATRIX[tuple(edges.T)])


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        (",0.5,0.2\n0.5,,0.7\n0.2,0.7,", 3),
        (",0.5,0.2\n0.5,1,0.7\n0.2,0.7,1", 3),
        (",31,52\n31,,7\n52,7,", 3),
        (",2101,2002\n2101,0,7\n2002,7,0", 2),
    ],
)
def test_a_symmetric_matrix_keeps_its_first_node_unless_that_row_holds_codes(text, nodes):
    Path("saved.csv").write_text(text)
    assert len(parse_matrices({0: DiskFile("saved.csv", "saved.csv")}, "a", "auto").graphs.nodes) == nodes


def test_a_nodes_identity_counts_only_where_all_matrices_have_one_size():
    folder = write_matrices(count=2)
    store = prepare(folder)
    assert (store.meta.domains, store.meta.classes) == (["north", "south", "west"], ["ill", "well"])
    assert store.meta.columns[0].name == "identity"
    np.save(folder / "west/ill/larger.npy", random_matrix(7))
    assert "identity" not in [column.name for column in prepare(folder).meta.columns]
    np.savetxt(folder / "west/ill/series.txt", np.ones((9, 6)))
    with pytest.raises(InputError, match=r"west/ill/series.txt \(9 x 6 is not square\)"):
        prepare(folder)


def test_a_manifest_lists_matrices_whose_content_counts():
    files = sorted(write_matrices(count=3).rglob("*.txt"))
    pd.DataFrame({"matrix": files, "site": "a", "age": np.arange(18) * 1.5}).to_csv("manifest.csv", index=False)
    store = prepare("manifest.csv", task="regression")
    assert (store.index.ids, store.index.value[2]) == ([file.as_posix() for file in files], 3)
    np.savetxt(files[0], MATRIX)
    settings = build_settings({"dataset": "graphs", "source": "manifest.csv"})
    assert KINDS["graphs"].source.of(settings).fingerprint() != store.meta.source_fingerprint


def test_one_matrix_of_another_size_among_many_is_named_and_costs_the_rest_nothing():
    folder = write_matrices(count=4)
    np.save(folder / "west/ill/larger.npy", random_matrix(7))
    with pytest.raises(InputError, match=r"larger\.npy \(7 nodes"):
        prepare(folder)
    store = prepare(folder, skip_unreadable=True)
    assert (len(store.samples), store.meta.columns[0].name) == (24, "identity")

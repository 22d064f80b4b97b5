from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tests.graphs.sources import prepare, random_graphs, random_matrix, write_matrices, write_molecules, write_tudataset
from tests.helpers import CPU, TRAINED, run_steps, same_state
from udgcli.augment.draws import Draws
from udgcli.common.errors import InputError
from udgcli.kinds.graphs.batches import GraphBatch
from udgcli.kinds.graphs.molecules import Conventions, parse_molecules
from udgcli.kinds.graphs.packed import PackedGraphs
from udgcli.kinds.graphs.views import GraphPolicy
from udgcli.settings import load_settings
from udgcli.settings.methods import METHODS
from udgcli.stages.resolve import run_spec
from udgcli.stages.workspace import Run
from udgcli.training.learner import Learner
from udgcli.training.trainer import Trainer


def parsed(strings):
    return parse_molecules(dict(enumerate(strings)), str, Conventions()).graphs


def as_batch(graphs):
    return GraphBatch(graphs.sizes, graphs.nodes, graphs.edges, graphs.edge_values)


@pytest.fixture(scope="module")
def molecules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("molecules")
    return prepare(write_molecules(folder / "molecules.csv"), folder / "store")


def learner(store, method, *changes, target="none"):
    settings = load_settings(None, ["dataset=graphs", "steps=3", "batch_size=16", "domclp.cluster_steps=1", *changes])
    return Learner(run_spec(Run(method, target, 0), settings, store, CPU), store)


def trained(store, method, *changes, target="none"):
    model = learner(store, method, *changes, target=target)
    terms = run_steps(Trainer(model, store.samples, CPU))
    assert all(term.isfinite() for term in terms.values())
    return model


def embed(model, graphs):
    return np.concatenate([layers["backbone"] for layers in model.encoder().embed(graphs)])


def views_of(graphs, operation, own=slice(None), share=0.25):
    return GraphPolicy(share, (operation,))(as_batch(graphs[own]), Draws(np.random.default_rng(0), 1, len(graphs), own))


@pytest.mark.parametrize("method", TRAINED)
def test_a_method_learns_unless_it_needs_pixels(method, molecules):
    if reason := METHODS[method].images_only:
        with pytest.raises(InputError, match=f"cannot run on graphs: {reason}"):
            learner(molecules, method)
        return
    before, after = learner(molecules, method), trained(molecules, method, "discover_domains=2")
    assert not torch.equal(before.method.backbone.embedding.weight, after.method.backbone.embedding.weight)


@pytest.mark.parametrize("backbone", ["gin", "gcn"])
def test_neither_the_numbering_of_nodes_nor_the_batch_changes_an_embedding(backbone, molecules):
    model = trained(molecules, "scl", f"backbone={backbone}")
    spellings = ["N[C@@H](C)C(=O)Oc1ccncc1", "c1cc(ccn1)OC(=O)[C@H](C)N", "C", "[Na+].[Cl-]", "CC=O"]
    graphs = parsed(spellings)
    together = embed(model, graphs)
    np.testing.assert_allclose(together[0], together[1], rtol=1e-4, atol=1e-5)
    assert not np.allclose(together[0], together[4], atol=1e-2)
    np.testing.assert_allclose(together, [embed(model, graphs[row])[0] for row in range(5)], rtol=1e-4, atol=1e-5)


def test_gin_sees_the_features_of_edges(molecules):
    model, graph = learner(molecules, "untrained"), molecules.samples[20]
    assert not np.allclose(embed(model, graph), embed(model, replace(graph, edge_values=graph.edge_values[::-1])))


@pytest.mark.parametrize("method", ["scl", "domclp"])
def test_the_target_changes_no_weight(method):
    graphs = random_graphs()
    # The largest graphs get a node label that no other has, and another class.
    others = [
        ([7] * len(labels), edges[1:], 5) if len(labels) > 15 else (labels, edges, y) for labels, edges, y in graphs
    ]
    first, second = (
        prepare(write_tudataset(name, each), f"{name}-store") for name, each in (("a", graphs), ("b", others))
    )
    assert same_state(*(trained(store, method, target="size4").method for store in (first, second)))
    assert first.training_fingerprint("size4") == second.training_fingerprint("size4")
    assert first.training_fingerprint("size1") != second.training_fingerprint("size1")
    assert first.samples_fingerprint != second.samples_fingerprint


@pytest.mark.parametrize("name", ["gin", "gcn"])
def test_a_layer_and_its_gradient_match_pytorch_geometrics_own(name, molecules):
    from udgcli.kinds.graphs.networks import WIDTH, GCNConv, GcnLayer, GINConv, GinLayer, _adjacency

    graphs = molecules.samples[::9]
    graphs = replace(graphs, edge_values=np.ones((len(graphs.edges), 1), np.float32))
    ours = {"gin": GinLayer, "gcn": GcnLayer}[name](0)
    theirs = GINConv(ours.convolution.nn) if name == "gin" else GCNConv(WIDTH, WIDTH)
    theirs.load_state_dict(ours.convolution.state_dict())
    nodes, ends = torch.randn(len(graphs.nodes), WIDTH, requires_grad=True), torch.from_numpy(graphs.ends)
    outputs = (
        ours(nodes, _adjacency(graphs, ours.is_normalised, CPU), None),
        theirs(nodes, torch.cat([ends, ends.flip(0)], 1)),
    )
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.square().sum(), nodes) for each in outputs), atol=1e-4, rtol=1e-4
    )


def test_raw_is_the_specialists_control(molecules):
    from rdkit import Chem
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    smiles = "CC(=O)Oc1ccccc1C(=O)O"
    counts = GetMorganGenerator(radius=2, fpSize=2048).GetCountFingerprintAsNumPy(Chem.MolFromSmiles(smiles))
    found = embed(learner(molecules, "raw"), parsed(["C", smiles]))
    np.testing.assert_allclose(found[1], np.log1p(counts), rtol=1e-6)

    store = prepare(write_tudataset())
    expected = [np.bincount(labels, minlength=3) for labels, _, _ in random_graphs()]
    np.testing.assert_allclose(embed(learner(store, "raw"), store.samples), np.log1p(expected), rtol=1e-6)

    store = prepare(write_matrices(), "matrices")
    np.testing.assert_allclose(embed(learner(store, "raw"), store.samples)[0], random_matrix()[np.triu_indices(6, 1)])


def numbered_rings(count=50, size=20):
    nodes = np.arange(size)
    ring = PackedGraphs.single(nodes[:, None] + 1, np.column_stack([nodes, (nodes + 1) % size]), nodes[:, None] + 1)
    return PackedGraphs.joined([ring] * count)


@pytest.mark.parametrize(
    ("operation", "nodes", "masked"),
    [("drop_nodes", 15, 0), ("subgraph", 15, 0), ("mask", 20, 5), ("drop_edges", 20, 0)],
)
def test_a_view_is_a_part_of_its_graph_whatever_the_processes_share(operation, nodes, masked):
    rings = numbered_rings()
    views = views_of(rings, operation)
    assert len(np.unique(views.digests(), axis=0)) > 10
    assert rings.nodes.all()
    for numbers, edges, values in views.each():
        assert (len(numbers), np.count_nonzero(numbers == 0)) == (nodes, masked)
        if not masked:
            assert (numbers[edges[:, 0]] == values).all()
            assert (numbers[edges[:, 1]] == values % 20 + 1).all()
        if operation == "subgraph":
            assert connected_components(coo_array((values[:, 0], edges.T), shape=(nodes, nodes)))[0] == 1
    if operation == "drop_edges":
        assert len(views.edges) / len(rings.edges) == pytest.approx(0.75, abs=0.04)
    np.testing.assert_array_equal(views_of(rings, operation, slice(25, 50)).digests(), views[25:].digests())


@pytest.mark.parametrize("backbone", ["gin", "gcn"])
def test_graphs_of_one_node_and_no_edge_train(backbone):
    store = prepare(write_tudataset(graphs=[([row % 3], [], row % 2) for row in range(20)]))
    assert np.isfinite(embed(trained(store, "scl", f"backbone={backbone}"), store.samples)).all()


def test_a_batch_acts_like_rows(molecules):
    batch = as_batch(molecules.samples[:7])
    assert [len(part) for part in (*batch.chunk(3), *batch.tensor_split(3))] == [3, 3, 1, 3, 2, 2]
    swapped = torch.cat(batch.chunk(2)[::-1])
    np.testing.assert_array_equal(swapped.digests(), batch[torch.tensor([4, 5, 6, 0, 1, 2, 3])].digests())

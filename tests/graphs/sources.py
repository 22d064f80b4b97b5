"""Small generated sources of graphs."""

from itertools import product
from pathlib import Path

import numpy as np

from udgcli.kinds.detect import detect_source
from udgcli.settings.loading import build_settings
from udgcli.stages.prepare import prepare_store

CORES = ("C", "c1ccccc1", "C1CCNCC1", "c1ccncc1", "C1CCOC1", "c1ccc2ccccc2c1")


def write_molecules(path="molecules.csv", is_regression=False):
    """Chains on a few cores. The label is the chain's end, or else its length."""
    lines = [
        f"{core}{'C' * length}{end},{length + 0.01 * row if is_regression else kind}"
        for row, (core, length, (end, kind)) in enumerate(product(CORES, range(8), (("O", "ol"), ("C#N", "nitrile"))))
    ]
    Path(path).write_text("\n".join(["smiles,label", *lines, ""]))
    return Path(path)


def random_graphs(count=60, seed=0):
    """(node labels, edges, class): a path or a star, with one more edge."""
    random, graphs = np.random.default_rng(seed), []
    for row in range(count):
        size = 4 + row % 16
        edges = [(node if row % 2 else 0, node + 1) for node in range(size - 1)] + [(1, size - 1)]
        graphs.append((random.integers(0, 3, size).tolist(), edges, 1 if row % 2 else -1))
    return graphs


def write_tudataset(folder="TOY", graphs=None, **parts):
    """`parts` replaces a file's lines, or with None leaves the file out."""
    graphs = graphs or random_graphs()
    starts = np.cumsum([1] + [len(labels) for labels, _, _ in graphs])
    pairs = [(start + a, start + b) for start, (_, edges, _) in zip(starts, graphs, strict=False) for a, b in edges]
    files = {
        "A": [f"{a}, {b}" for pair in pairs for a, b in (pair, pair[::-1])],
        "graph_indicator": [number for number, (labels, _, _) in enumerate(graphs, 1) for _ in labels],
        "node_labels": [label for labels, _, _ in graphs for label in labels],
        "graph_labels": [label for _, _, label in graphs],
    }
    Path(folder).mkdir()
    for part, lines in (files | parts).items():
        if lines is not None:
            Path(folder, f"TOY_{part}.txt").write_text("".join(f"{line}\n" for line in lines))
    return Path(folder)


def random_matrix(size=6, seed=0):
    weights = np.triu(np.random.default_rng(seed).uniform(-1, 1, (size, size)).round(3), 1)
    return np.where(abs(weights + weights.T) > 0.3, weights + weights.T, 0)


def write_matrices(folder="networks", count=10):
    for seed, (site, label, number) in enumerate(product(("north", "south", "west"), ("ill", "well"), range(count))):
        Path(folder, site, label).mkdir(parents=True, exist_ok=True)
        np.savetxt(Path(folder, site, label, f"{seed:02}-{number}.txt"), random_matrix(seed=seed), "%g")
    return Path(folder)


def prepare(source, folder="store", **given):
    """A store under the settings that `udg init` would choose."""
    values = detect_source(Path(source), given).overrides | given | {"source": str(source)}
    return prepare_store(build_settings(values), Path(folder))

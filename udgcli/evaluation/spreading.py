"""Labels spread over a graph of nearest neighbours (Zhou et al., 2004)."""

import numpy as np
from scipy import sparse

from udgcli.evaluation.knn import nearest_neighbours
from udgcli.evaluation.subsets import positions_by_value

NEIGHBOURS = 10
SHARPNESS = 3
ROUNDS = 30
KEPT = 0.9


def neighbour_graph(features: np.ndarray, rows: np.ndarray, domain: np.ndarray | None = None) -> sparse.csr_array:
    """Symmetric (n, n) weights, normalised by degree. Each value of `domain` (n,) is centred first."""
    vectors = np.asarray(features[rows], np.float32)
    for own in positions_by_value(np.zeros(len(rows), int) if domain is None else domain).values():
        vectors[own] -= vectors[own].mean(0)
    similarities, neighbours = nearest_neighbours(vectors, np.arange(len(rows)), NEIGHBOURS, centred=False)
    edges = np.arange(len(rows)).repeat(neighbours.shape[1]), neighbours.ravel()
    graph = sparse.csr_array((similarities.ravel().clip(min=0) ** SHARPNESS, edges), shape=(len(rows), len(rows)))
    graph = graph + graph.T
    scale = sparse.diags_array(np.maximum(graph.sum(1), 1e-12) ** -0.5)
    return sparse.csr_array(scale @ graph @ scale)


def spread(graph: sparse.csr_array, seeds: np.ndarray) -> np.ndarray:
    """How much of each column of `seeds` (n, columns) reaches each row."""
    reached = seeds
    for _ in range(ROUNDS):
        reached = KEPT * (graph @ reached) + (1 - KEPT) * seeds
    return reached

"""Labels spread over a graph of nearest neighbours (Zhou et al., 2004)."""

import numpy as np
from scipy import sparse

from udgcli.evaluation.knn import nearest_neighbours
from udgcli.evaluation.subsets import positions_by_value

NEIGHBOURS = 10
SHARPNESS = 3
ROUNDS = 30
KEPT = 0.9
TINY = 1e-300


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


def spread_classes(graph: sparse.csr_array, seeds: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class, and its lead over the second from 0 to 1. The rows `seeds` have the `labels`, from 0 up."""
    start = np.zeros((graph.shape[0], max(2, labels.max() + 1)))
    start[seeds, labels] = 1
    reached = spread(graph, start)
    reached /= np.maximum(reached.sum(0), TINY)
    reached /= np.maximum(reached.sum(1, keepdims=True), TINY)
    second, first = np.partition(reached, -2, axis=1)[:, -2:].T
    return reached.argmax(1), first - second


def spread_values(graph: sparse.csr_array, seeds: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weighted mean of the `values` of the rows `seeds`, and how much of them reached it."""
    start = np.zeros((graph.shape[0], 2))
    start[seeds] = np.c_[values, np.ones(len(values))]
    totals, mass = spread(graph, start).T
    return totals / np.maximum(mass, TINY), mass

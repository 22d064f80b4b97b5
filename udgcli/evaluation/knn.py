"""Nearest neighbours by cosine similarity, in bounded memory.

An exact search costs rows x bank, which is quadratic in the data. A large bank is therefore divided into cells, and
each row searches only its nearest few.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from udgcli.evaluation.chunks import chunks
from udgcli.evaluation.probes import to_unit_length
from udgcli.evaluation.subsets import positions_by_value, subsample

SIMILARITIES_IN_MEMORY = 2**22
QUERY_VALUES_IN_MEMORY = 2**24
SEARCHED_CELLS = 8
CELL_ITERATIONS = 4
EXACT_GRAPH_ROWS = 5000

Neighbours = tuple[np.ndarray, np.ndarray]
"""Similarities and labels, both (rows, k)."""


def knn_predict(
    features: np.ndarray,
    bank_rows: np.ndarray,
    bank_labels: np.ndarray,
    groups: Sequence[np.ndarray],
    k: int = 1,
    exact_rows: float = math.inf,
) -> list[np.ndarray]:
    """For each group of rows, the majority label of each row's k nearest bank rows."""
    return _combine(features, bank_rows, bank_labels, groups, k, exact_rows, _vote)


def knn_mean(
    features: np.ndarray,
    bank_rows: np.ndarray,
    bank_values: np.ndarray,
    groups: Sequence[np.ndarray],
    k: int = 1,
    exact_rows: float = math.inf,
) -> list[np.ndarray]:
    """For each group of rows, the mean value of each row's k nearest bank rows."""

    def mean(similarities: np.ndarray, places: np.ndarray) -> np.ndarray:
        return bank_values[places].mean(1, where=places >= 0)

    return _combine(features, bank_rows, np.arange(len(bank_rows)), groups, k, exact_rows, mean)


def nearest_neighbours(
    features: np.ndarray, rows: np.ndarray, k: int, centred: bool = True, exact_rows: float = EXACT_GRAPH_ROWS
) -> Neighbours:
    """Each row's k nearest others among `rows`, nearest first: cosines and positions in `rows`, both (n, k).

    k is at most n - 1, and at least 1. Where no neighbour is found, a row has itself, at a cosine of 0.
    """
    vectors, own = np.asarray(features[rows], np.float32), np.arange(len(rows))
    if centred:
        vectors -= vectors.mean(0)
    vectors, k = to_unit_length(vectors), max(1, min(k, len(rows) - 1))
    (found,) = _combine(vectors, own, own, [own], k + 1, exact_rows, lambda *both: np.stack(both, 1))
    places = found[:, 1].astype(np.int64)
    similarities = np.where((places < 0) | (places == own[:, None]), -np.inf, found[:, 0])
    order = np.argsort(-similarities, axis=1, kind="stable")[:, :k]
    similarities, places = np.take_along_axis(similarities, order, 1), np.take_along_axis(places, order, 1)
    is_found = np.isfinite(similarities)
    return np.where(is_found, similarities, 0).astype(np.float32), np.where(is_found, places, own[:, None])


def _combine(
    features: np.ndarray,
    bank_rows: np.ndarray,
    labels: np.ndarray,
    groups: Sequence[np.ndarray],
    k: int,
    exact_rows: float,
    combine: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> list[np.ndarray]:
    """`combine` of the neighbours of each group's rows, found a block at a time."""
    k = min(k, len(bank_rows))
    step = max(1, QUERY_VALUES_IN_MEMORY // max(features.shape[1], k * k))
    cells = _Cells(features, bank_rows, labels) if len(bank_rows) > exact_rows else None
    bank = to_unit_length(features[bank_rows[:0] if cells else bank_rows])

    def search(rows: np.ndarray) -> Iterable[Neighbours]:
        if cells:
            return [cells.search(features[rows], k)]
        return (_search(queries, bank, labels, k) for queries in chunks(features, rows))

    blocks = (np.split(rows, range(step, len(rows), step)) for rows in groups)
    return [np.concatenate([combine(*found) for block in own for found in search(block)]) for own in blocks]


class _Cells:
    """The bank, divided by spherical k-means. Its vectors stay in the memory map."""

    def __init__(self, features: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        count = math.isqrt(len(rows))
        sample = to_unit_length(features[subsample(rows, 30 * count, "knn cells")])
        centres = sample[np.linspace(0, len(sample) - 1, count).astype(int)]
        for _ in range(CELL_ITERATIONS):
            centres = to_unit_length(np.eye(count, dtype=sample.dtype)[(sample @ centres.T).argmax(1)].T @ sample)
        cell = np.concatenate([(chunk @ centres.T).argmax(1) for chunk in chunks(features, rows)])
        members = positions_by_value(cell)
        self.features, self.centres = features, centres[list(members)]
        self.members = [(rows[own], labels[own]) for own in members.values()]

    def search(self, queries: np.ndarray, k: int) -> Neighbours:
        queries, numbers = np.asarray(queries), np.arange(len(self.centres))
        searched = min(SEARCHED_CELLS, len(numbers))
        visits = _search(queries, self.centres, numbers, searched)[1].ravel()
        similarities, labels = np.full((len(visits), k), -np.inf, np.float32), np.full((len(visits), k), -1)
        for cell, places in positions_by_value(visits).items():
            rows, own_labels = self.members[cell]
            found = min(k, len(rows))
            similarities[places, :found], labels[places, :found] = _search(
                queries[places // searched], to_unit_length(self.features[rows]), own_labels, found
            )
        return _best(similarities.reshape(len(queries), -1), labels.reshape(len(queries), -1), k)


def _search(queries: np.ndarray, bank: np.ndarray, labels: np.ndarray, k: int) -> Neighbours:
    """Exact. A query's own length does not change its ranking."""
    step = max(1, SIMILARITIES_IN_MEMORY // len(bank))
    parts = [_best(queries[start : start + step] @ bank.T, labels[None], k) for start in range(0, len(queries), step)]
    similarities, found = zip(*parts, strict=True)
    return np.concatenate(similarities), np.concatenate(found)


def _best(similarities: np.ndarray, labels: np.ndarray, k: int) -> Neighbours:
    nearest = similarities.argmax(1)[:, None] if k == 1 else np.argpartition(similarities, -k, axis=1)[:, -k:]
    return np.take_along_axis(similarities, nearest, 1), np.take_along_axis(labels, nearest, 1)


def _vote(similarities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A tie goes to the label with the nearest neighbour. The label -1 marks a neighbour that was not found."""
    labels = np.take_along_axis(labels, np.argsort(-similarities, axis=1, kind="stable"), 1)
    votes = (labels[:, :, None] == labels[:, None, :]).sum(2) * (labels >= 0)
    return labels[np.arange(len(labels)), votes.argmax(1)]

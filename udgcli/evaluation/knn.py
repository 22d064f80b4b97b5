"""Nearest neighbours by cosine similarity, in bounded memory."""

from collections.abc import Sequence

import numpy as np

from udgcli.evaluation.chunks import chunks

SIMILARITIES_IN_MEMORY = 2**23


def knn_predict(
    features: np.ndarray, bank_rows: np.ndarray, bank_labels: np.ndarray, groups: Sequence[np.ndarray], k: int = 1
) -> list[np.ndarray]:
    """For each group of rows, the majority label of each row's k nearest bank rows."""
    bank = np.asarray(features[bank_rows])
    bank /= np.maximum(np.sqrt(np.einsum("ij,ij->i", bank, bank)), 1e-12)[:, None]
    k = min(k, len(bank))
    step = max(1, SIMILARITIES_IN_MEMORY // max(len(bank), k * k))
    # A query's own length does not change its ranking.
    return [
        np.concatenate([_vote(queries @ bank.T, bank_labels, k) for queries in chunks(features, rows, step)])
        for rows in groups
    ]


def _vote(similarities: np.ndarray, bank_labels: np.ndarray, k: int) -> np.ndarray:
    """A tie goes to the label with the nearest neighbour."""
    if k == 1:
        return bank_labels[similarities.argmax(1)]
    nearest = np.argpartition(similarities, -k, axis=1)[:, -k:]
    order = np.argsort(-np.take_along_axis(similarities, nearest, 1), axis=1, kind="stable")
    labels = bank_labels[np.take_along_axis(nearest, order, 1)]
    votes = (labels[:, :, None] == labels[:, None, :]).sum(2)
    return labels[np.arange(len(labels)), votes.argmax(1)]

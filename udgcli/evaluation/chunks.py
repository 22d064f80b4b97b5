"""Reading rows of a memory-mapped matrix a few at a time."""

from collections.abc import Iterator

import numpy as np

VALUES_IN_A_CHUNK = 2**20
MOST_ROWS = 4096


def chunks(features: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Copies of `features[rows]`, in order."""
    step = max(1, min(MOST_ROWS, VALUES_IN_A_CHUNK // features.shape[1]))
    for start in range(0, len(rows), step):
        yield np.asarray(features[rows[start : start + step]])


def is_same(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two matrices are equal. It stops at the first chunk that differs."""
    rows = np.arange(len(first))
    return first is second or (
        first.shape == second.shape and all(map(np.array_equal, chunks(first, rows), chunks(second, rows)))
    )

"""Which labels a probe may see."""

import math
from collections.abc import Sequence

import numpy as np

from udgcli.common.seeds import derive_seed


class LabelSubsets:
    """ceil(fraction * n) of every (domain, class) cell. Fractions are nested, and folds redraw them.

    Each cell is shuffled by its own names, so no other domain or class can change its draw.
    """

    def __init__(
        self,
        rows: np.ndarray,
        domain: np.ndarray,
        label: np.ndarray,
        domains: Sequence[str],
        classes: Sequence[str],
        seed: int,
    ) -> None:
        rows = rows[label[rows] >= 0]
        codes = domain[rows] * len(classes) + label[rows]
        self._cells = {
            (domains[cell // len(classes)], classes[cell % len(classes)]): rows[own]
            for cell, own in positions_by_value(codes).items()
        }
        self._seed = seed

    def rows(self, fraction: float, fold: int) -> np.ndarray:
        chosen = [np.empty(0, np.int64)]
        for names, members in self._cells.items():
            random = np.random.default_rng(derive_seed(self._seed, "labels", fold, *names))
            # Rounded first: 0.07 * 100 is a hair above 7.
            chosen.append(random.permutation(members)[: max(1, math.ceil(round(fraction * len(members), 9)))])
        return np.sort(np.concatenate(chosen))


def positions_by_value(values: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(values, kind="stable")
    present, starts = np.unique(values[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts)[1:], strict=True))


def thin(rows: np.ndarray, most: int, name: str) -> np.ndarray:
    """At most `most` of the rows, drawn the same way every time."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(derive_seed(0, name)).choice(rows, most, replace=False))

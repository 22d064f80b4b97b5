"""Which labels a probe may see."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from udgcli.common.seeds import derive_seed

GOLDEN_RATIO = (1 + 5**0.5) / 2


class LabelSubsets:
    """Draws from every (domain, class) cell. Amounts are nested, and folds redraw them.

    A cell's draw depends on its domain's name and on its own rows: not on another cell, nor on how `classes` are spelt.
    Where labels are numbers, given in `values`, a domain is one cell and each draw covers its range.
    """

    def __init__(
        self,
        rows: np.ndarray,
        domain: np.ndarray,
        label: np.ndarray,
        domains: Sequence[str],
        classes: Sequence[str],
        seed: int,
        values: np.ndarray | None = None,
    ) -> None:
        rows, count = rows[label[rows] >= 0], max(1, len(classes))
        cells = positions_by_value(domain[rows] * count + label[rows])
        self._cells = [(domains[cell // count], rows[own]) for cell, own in cells.items()]
        self._seed, self._values = seed, values

    def rows(self, fraction: float, fold: int) -> np.ndarray:
        """ceil(fraction * n) rows of each cell."""
        # Rounded first: 0.07 * 100 is a hair above 7.
        return self._take(lambda size: max(1, math.ceil(round(fraction * size, 9))), fold)

    def first(self, count: int, fold: int) -> np.ndarray:
        """`count` rows of each cell, or all that it has."""
        return self._take(lambda size: count, fold)

    def share(self, count: int) -> float:
        """The fraction of the labels that `first` takes."""
        sizes = np.array([len(members) for _, members in self._cells])
        return float(sizes.clip(max=count).sum() / sizes.sum()) if len(sizes) else 1.0

    def _take(self, amount: Callable[[int], int], fold: int) -> np.ndarray:
        chosen = [self._shuffled(domain, members, fold)[: amount(len(members))] for domain, members in self._cells]
        return np.sort(np.concatenate([np.empty(0, np.int64), *chosen]))

    def _shuffled(self, domain: str, members: np.ndarray, fold: int) -> np.ndarray:
        random = np.random.default_rng(derive_seed(self._seed, "labels", fold, domain, len(members)))
        members = random.permutation(members)
        if self._values is None:
            return members
        # Steps of the golden ratio leave no large gap, wherever they stop.
        quantiles = (random.random() + GOLDEN_RATIO * np.arange(len(members))) % 1
        return members[np.argsort(self._values[members], kind="stable")][quantiles.argsort().argsort()]


def assign_folds(groups: np.ndarray, labels: np.ndarray, parts: int, seed: int) -> np.ndarray:
    """A part for each row, (n,). Whole groups are dealt out in turn, class by class, so that the parts are alike."""
    _, leaders, group = np.unique(groups, return_index=True, return_inverse=True)
    # Classes go by their first rows, which their names cannot change.
    _, first_rows, label = np.unique(labels, return_index=True, return_inverse=True)
    shuffle = np.random.default_rng(derive_seed(seed, "parts")).random(len(groups))[leaders]
    return (np.lexsort([shuffle, first_rows[label[leaders]]]).argsort() % parts)[group]


def positions_by_value(values: np.ndarray) -> dict[int, np.ndarray]:
    """Where each value occurs, in order."""
    order = np.argsort(values, kind="stable")
    present, starts = np.unique(values[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts)[1:], strict=True))


def subsample(rows: np.ndarray, most: int, name: str) -> np.ndarray:
    """At most `most` of the rows, drawn the same way every time."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(derive_seed(0, name)).choice(rows, most, replace=False))

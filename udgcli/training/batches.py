"""The rows of each step's global batch. They depend on the step alone, so there is no state to save."""

import math
from functools import lru_cache

import numpy as np

from udgcli.common.seeds import derive_seed


class BatchOrder:
    """Batches from all sites: each epoch is a shuffle of the rows, or of each site's rows where they are `balanced`."""

    def __init__(self, seed: int, batch_size: int, domains: np.ndarray, balanced: bool) -> None:
        self._seed, self._size = seed, batch_size
        groups = domains if balanced else np.zeros_like(domains)
        self._groups = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        self._shuffled = lru_cache(maxsize=2 * len(self._groups))(self._shuffle)

    def _shuffle(self, group: int, epoch: int) -> np.ndarray:
        return np.random.default_rng(derive_seed(self._seed, "order", group, epoch)).permutation(self._groups[group])

    def rows(self, step: int) -> np.ndarray:
        count = len(self._groups)
        share = math.ceil(self._size / count)
        hands = np.stack([self._deal(group, step, share) for group in range(count)], axis=1)
        # Where the domains do not divide the batch, they take turns at having one row fewer.
        return np.roll(hands, step, axis=1).ravel()[: self._size]

    def _deal(self, group: int, step: int, share: int) -> np.ndarray:
        """A group's next rows. An epoch's remainder is dropped, and a group smaller than its share repeats."""
        epoch, position = divmod(step, max(1, len(self._groups[group]) // share))
        return np.resize(self._shuffled(group, epoch)[position * share : (position + 1) * share], share)


class FewSiteOrder:
    """Batches from `count` sites each, in equal shares as far as the sites' rows go.

    No row comes twice in a batch, where it would be its own negative. Further sites fill what small ones leave empty.
    """

    def __init__(self, seed: int, batch_size: int, domains: np.ndarray, count: int, balanced: bool) -> None:
        self._seed, self._size, self._count = seed, batch_size, count
        self._sizes = np.unique(domains, return_counts=True)[1]
        self._sites = np.split(np.argsort(domains, kind="stable"), self._sizes.cumsum()[:-1])
        # A site with less than a share gives all its rows at once. These odds bring every row about equally often.
        self._odds = np.ones(len(self._sites)) if balanced else np.maximum(self._sizes, batch_size / count)

    def rows(self, step: int) -> np.ndarray:
        random = np.random.default_rng(derive_seed(self._seed, "sites", step))
        # A weighted shuffle (Efraimidis and Spirakis, 2006).
        queue = np.argsort(random.exponential(size=len(self._sites)) / self._odds)
        needed = int(np.searchsorted(self._sizes[queue].cumsum(), self._size)) + 1
        hands = [
            random.choice(self._sites[site], min(self._sizes[site], self._size), replace=False)
            for site in queue[: max(self._count, needed)]
        ]
        # The sites take turns, so that each process's share of the batch has all of them.
        turns = np.concatenate([np.arange(len(hand)) for hand in hands])
        return np.concatenate(hands)[np.argsort(turns, kind="stable")[: self._size]]


def batch_order(
    seed: int, batch_size: int, domains: np.ndarray, sites_per_batch: int | None, balanced: bool
) -> BatchOrder | FewSiteOrder:
    if sites_per_batch is None or sites_per_batch >= len(np.unique(domains)):
        return BatchOrder(seed, batch_size, domains, balanced)
    return FewSiteOrder(seed, batch_size, domains, sites_per_batch, balanced)

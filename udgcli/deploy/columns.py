"""A table's columns as histograms for each training site, and the columns of new rows that differ from them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from udgcli.datasets.store import Column
from udgcli.deploy.whitening import blend
from udgcli.evaluation.subsets import positions_by_value
from udgcli.model.expectation import FEWEST_SAMPLES

MOST_CUTS = 9
# Below, at and above each cut, so that tied values are told apart. The last bin holds the missing cells.
BINS = 2 * MOST_CUTS + 2
# The share of a column's cells that has to move before it is worth a word.
LEAST_CHANGE = 0.25


@dataclass(frozen=True)
class Change:
    """A column that differs from the training sites that the new rows resemble most."""

    column: str
    kind: Literal["moved", "went blank"]
    share: float
    """Of its cells that changed, from 0 to 1."""
    here: str
    in_training: str


@dataclass(frozen=True)
class Histograms:
    """A category counts as its code."""

    cuts: np.ndarray
    """(columns, MOST_CUTS) quantiles, one for every ten values at most, and then infinity."""
    shares: np.ndarray
    """(sites, columns, BINS)"""

    @classmethod
    def fit(cls, cells: np.ndarray, site: np.ndarray) -> "Histograms":
        """Of cells (n, columns), with NaN for a missing one."""
        cuts = np.full((cells.shape[1], MOST_CUTS), np.inf, np.float32)
        for own, values in zip(cuts, cells.T, strict=True):
            known = values[np.isfinite(values)]
            if count := min(MOST_CUTS, len(known) // FEWEST_SAMPLES):
                own[:count] = np.quantile(known, np.arange(1, count + 1) / (count + 1))
        return cls(cuts, np.stack([_shares(cuts, cells[own]) for own in positions_by_value(site).values()]))

    def changes(self, cells: np.ndarray, columns: list[Column], sizes: np.ndarray) -> list[Change]:
        """The largest first. `sizes` (sites,) counts the rows behind each histogram."""
        here = _shares(self.cuts, cells)
        weights = blend(self.shares.reshape(len(sizes), -1), here.ravel())
        usual, size = np.tensordot(weights, self.shares, 1), 1 / (np.square(weights) / sizes).sum()
        known, usually_known = 1 - here[:, -1], 1 - usual[:, -1]
        # Kuiper's statistic, which sees a change of spread as well as one of level.
        gaps = _cumulative(here) - _cumulative(usual)
        moved = gaps.max(1).clip(min=0) - gaps.min(1).clip(max=0)
        # Chance passes these bounds in some column of a few tables in a hundred at most.
        level = np.log(300 * len(columns)) / 2
        with np.errstate(divide="ignore"):
            chance = np.sqrt(level * (1 / (len(cells) * known.clip(min=0)) + 1 / (size * usually_known.clip(min=0))))
        blank_chance = np.sqrt(level / 2 * (1 / len(cells) + 1 / size))
        found = []
        for at, column in enumerate(columns):
            is_moved, lost = moved[at] > max(LEAST_CHANGE, chance[at]), usually_known[at] - known[at]
            if (lost if is_moved else abs(lost)) > max(LEAST_CHANGE, blank_chance):
                blank = (f"{abs(1 - share[at]):.0%} blank" for share in (known, usually_known))
                found.append(Change(column.name, "went blank" if lost > 0 else "moved", float(abs(lost)), *blank))
            elif is_moved:
                words = _describe(column, cells[:, at], self.cuts[at], np.stack([here[at], usual[at]]))
                found.append(Change(column.name, "moved", float(moved[at]), *words))
        return sorted(found, key=lambda change: -change.share)


def _shares(cuts: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(columns, BINS)"""
    bins = (
        np.where(np.isfinite(values), own.searchsorted(values, "left") + own.searchsorted(values, "right"), BINS - 1)
        for own, values in zip(cuts, cells.T, strict=True)
    )
    return (np.stack([np.bincount(own, minlength=BINS) for own in bins]) / len(cells)).astype(np.float32)


def _cumulative(shares: np.ndarray) -> np.ndarray:
    """Among the cells that are not missing."""
    sums = shares[:, :-1].cumsum(1)
    return sums / sums[:, -1:].clip(min=1e-9)


def _describe(column: Column, values: np.ndarray, cuts: np.ndarray, shares: np.ndarray) -> list[str]:
    """A moved column here and in training, whose `shares` are (2, BINS). Ranges, or else one value's share."""
    cuts = cuts[np.isfinite(cuts)]
    ends = np.nanquantile(values, np.array([1, len(cuts)]) / (len(cuts) + 1)), cuts[[0, -1]]
    ranges = [" to ".join(dict.fromkeys(_number(value, column) for value in own)) for own in ends]
    if column.kind == "number" and ranges[0] != ranges[1]:
        return ranges
    tied = shares[:, cuts.searchsorted(cuts, "left") + cuts.searchsorted(cuts, "right")] / (1 - shares[:, -1:])
    at = abs(tied[0] - tied[1]).argmax()
    value = column.categories[round(cuts[at])] if column.kind == "category" else _number(cuts[at], column)
    return [f"{share:.0%} are {value}" for share in tied[:, at]]


def _number(value: float, column: Column) -> str:
    if column.offset:
        return f"{float(value) + column.offset:.12g}"
    return np.format_float_positional(value, 3, fractional=False, trim="-")

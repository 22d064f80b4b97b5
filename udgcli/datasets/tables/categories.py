"""Columns of categories, stored as positions in a sorted list of names."""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from udgcli.datasets.names import fold, merge_spellings
from udgcli.datasets.spellings import (
    category_key,
    mapping_notice,
    match_values,
    merge_values,
    without_zero_fraction,
)
from udgcli.datasets.tables.missing import MISSING
from udgcli.datasets.tables.table import Cells


@dataclass
class Categories:
    """A column's distinct values, and each row's position among them. A missing cell has -1."""

    names: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, cells: Cells, own_missing: Set[str], has_plus: bool = False) -> "Categories":
        texts, codes = cells.distinct()
        # Beside a plus, a minus is a result.
        missing = (MISSING - {"-"} if has_plus or "+" in texts else MISSING) | set(map(category_key, own_missing))
        return cls(texts, codes).renamed(["" if category_key(text) in missing else text for text in texts])

    def renamed(self, names: list[str]) -> "Categories":
        """With another name for each, sorted. An empty name means missing."""
        kept = sorted(set(names) - {""}, key=lambda name: (category_key(name), name))
        positions = {name: position for position, name in enumerate(kept)}
        return Categories(kept, np.array([*(positions.get(name, -1) for name in names), -1])[self.codes])

    def merged(self, sites: "Categories", column: str, notices: list[str]) -> "Categories":
        """With one spelling for the values that are certainly the same."""
        counts = np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:].tolist()
        whole = [without_zero_fraction(name) for name in self.names]
        tidied = self.renamed(merge_spellings(whole, f"values of '{column}'", notices, counts))
        mapping = merge_values(tidied.site_counts(sites))
        notices += mapping_notice(f"'{column}'", mapping)
        return tidied.renamed([mapping.get(name, name) for name in tidied.names])

    def site_counts(self, sites: "Categories") -> Counter[tuple[str, str]]:
        """The number of rows, by site and value."""
        pairs, counts = np.unique((sites.codes * len(self.names) + self.codes)[self.codes >= 0], return_counts=True)
        places = (divmod(pair, len(self.names)) for pair in pairs.tolist())
        named = ((sites.names[site], self.names[code]) for site, code in places)
        return Counter(dict(zip(named, counts.tolist(), strict=True)))

    def people(self, groups: np.ndarray) -> np.ndarray:
        """For each value, the number of groups that have it."""
        pairs = np.unique((groups * len(self.names) + self.codes)[self.codes >= 0])
        return np.bincount(pairs % max(len(self.names), 1), minlength=len(self.names))

    def positions(self, known: list[str], column: str, notices: list[str]) -> tuple[np.ndarray, list[str]]:
        """Each row's position among `known`, and the values that are not among them. Those become NaN."""
        mapping = match_values(self.names, known)
        notices += mapping_notice(f"'{column}'", mapping)
        places = {name: place for place, name in enumerate(known)}
        positions = np.array([*(places.get(mapping.get(name, ""), np.nan) for name in self.names), np.nan], np.float32)
        return positions[self.codes], [name for name in self.names if name not in mapping]


def without_missing(cells: Cells, missing: Set[str]) -> list[str]:
    """The cells as text, and empty where they are spelt as one of `missing`."""
    texts, codes = cells.distinct()
    kept = ["" if {fold(text), without_zero_fraction(text)} & missing else text for text in texts]
    return list(np.array(kept, object)[codes])

"""Which method leads, judged only where every method has a score."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from udgcli.report.pages.grid.comparisons import all_pairs
from udgcli.report.pages.grid.study import Study, where
from udgcli.report.toolkit.measure import ACCURACY, Measure


@dataclass(frozen=True)
class Ranking:
    role: str
    """`ood` where a held-out domain has labels."""
    cells: dict[str, pd.DataFrame]
    """By role: headline scores with (target, seed) down and the methods across, best first."""
    measure: Measure = ACCURACY

    @property
    def methods(self) -> list[str]:
        return list(self.cells[self.role])

    @property
    def targets(self) -> list[str]:
        return list(self.cells[self.role].index.unique("target"))

    def by_seed(self, role: str) -> pd.DataFrame:
        return self.cells[role].groupby("seed").mean()

    def means(self, role: str) -> pd.Series:
        return self.by_seed(role).mean()

    def leaders(self, role: str) -> list[str]:
        """The best method, and those that tie with it."""
        merits = self.measure.sign * self.means(role)
        return list(merits.index[merits > merits.max() - 1e-9])

    @cached_property
    def pairs(self) -> dict[tuple[str, str], dict[str, Any]]:
        """The better method of each pair comes first."""
        return {(pair["method"], pair["baseline"]): pair for pair in all_pairs(self.by_seed(self.role))}


def rank(study: Study) -> Ranking | None:
    """None without scores, or where no target and seed was finished by every method."""
    cells, measure = {}, study.measure
    methods = list(dict.fromkeys(study.headline_scores.method))
    for role in study.roles:
        scores = where(study.headline_scores, role=role)
        wide = scores.groupby(["target", "seed", "method"], sort=False)[measure.name].mean().unstack("method")
        if len(shared := wide.reindex(columns=methods).dropna()):
            cells[role] = shared
    if not cells:
        return None
    role = list(cells)[-1]
    order = (measure.sign * Ranking(role, cells).means(role)).sort_values(ascending=False, kind="stable").index
    return Ranking(role, {name: scores[order] for name, scores in cells.items()}, measure)


def floor_means(study: Study, ranking: Ranking) -> dict[str, float]:
    """By role, over the ranking's targets."""
    runs = study.floor_scores.groupby(["role", "target", "seed"])[study.measure.name].mean()
    return {
        role: runs[role].reindex(cells.index).groupby("seed").mean().mean()
        for role, cells in ranking.cells.items()
        if role in runs
    }

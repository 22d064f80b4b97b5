"""Which method leads, judged only where every method has a score."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from udgcli.report.comparisons import all_pairs
from udgcli.report.study import Study, where


@dataclass(frozen=True)
class Ranking:
    role: str
    """`ood` where a held-out domain has labels."""
    cells: dict[str, pd.DataFrame]
    """By role: headline scores with (target, seed) down and the methods across, best first."""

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

    @cached_property
    def pairs(self) -> dict[tuple[str, str], dict[str, Any]]:
        """The better method of each pair comes first."""
        return {(pair["method"], pair["baseline"]): pair for pair in all_pairs(self.by_seed(self.role))}


def rank(study: Study) -> Ranking | None:
    """None without scores, or where no target and seed was finished by every method."""
    cells = {}
    for role in ("validation", "id", "ood"):
        scores = where(study.headline_scores, role=role)
        wide = scores.groupby(["target", "seed", "method"], sort=False).accuracy.mean().unstack("method")
        if len(shared := wide.reindex(columns=study.methods).dropna()):
            cells[role] = shared
    if not cells:
        return None
    role = list(cells)[-1]
    order = Ranking(role, cells).means(role).sort_values(ascending=False, kind="stable").index
    return Ranking(role, {name: scores[order] for name, scores in cells.items()})

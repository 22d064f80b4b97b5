"""Every pair of methods, paired by seed."""

from dataclasses import asdict
from itertools import combinations
from typing import Any

import pandas as pd

from udgcli.evaluation.statistics import holm, paired
from udgcli.report.pages.grid.means import by_seed, mean_name
from udgcli.report.pages.grid.study import Study, where

COLUMNS = [
    "method", "baseline", "target", "role", "seeds", "difference", "ci_low", "ci_high", "t_test_p", "wilcoxon_p",
    "t_test_p_holm", "wilcoxon_p_holm", "note",
]  # fmt: skip


def compare(study: Study) -> pd.DataFrame:
    """The rows of comparisons.csv."""
    rows = []
    means = by_seed(study.headline_scores, study)
    for target in [*study.settings.targets, mean_name(study)]:
        for role in study.tested_roles:
            scores = where(means, target=target, role=role)
            wide = scores.pivot(index="seed", columns="method", values=study.measure.name)
            pairs = all_pairs(wide[[method for method in study.methods if method in wide]])
            rows += [{"target": target, "role": role, **pair} for pair in pairs]
    return pd.DataFrame(rows, columns=COLUMNS)


def all_pairs(scores: pd.DataFrame) -> list[dict[str, Any]]:
    """Each column against every later one, over the seeds (rows) that both have. These pairs are Holm's family."""
    columns = {method: scores[method].to_numpy() for method in scores}
    pairs = []
    for method, baseline in combinations(columns, 2):
        differences = columns[method] - columns[baseline]
        pairs.append({"method": method, "baseline": baseline, **asdict(paired(differences[pd.notna(differences)]))})
    for test in ("t_test_p", "wilcoxon_p"):
        for pair, corrected in zip(pairs, holm([pair[test] for pair in pairs]), strict=True):
            pair[f"{test}_holm"] = corrected
    return pairs

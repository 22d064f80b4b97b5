"""Every pair of methods, paired by seed."""

from dataclasses import asdict
from itertools import combinations

import pandas as pd

from udgcli.evaluation.statistics import holm, paired
from udgcli.report.means import by_seed, mean_name
from udgcli.report.study import Study

COLUMNS = [
    "method", "baseline", "target", "role", "seeds", "difference", "ci_low", "ci_high", "t_test_p", "wilcoxon_p",
    "t_test_p_holm", "wilcoxon_p_holm", "note",
]  # fmt: skip


def compare(study: Study) -> pd.DataFrame:
    """The rows of comparisons.csv. Holm's family is the pairs of one target and role."""
    rows = []
    means = by_seed(study.headline_scores, study)
    for target in [*study.settings.targets, mean_name(study)]:
        for role in ("id", "ood"):
            cell = means[(means.target == target) & (means.role == role)]
            wide = cell.pivot(index="seed", columns="method", values="accuracy")
            scores = {method: wide[method].to_numpy() for method in study.methods if method in wide}
            family = []
            for method, baseline in combinations(scores, 2):
                differences = scores[method] - scores[baseline]
                test = paired(differences[pd.notna(differences)])
                family.append({"method": method, "baseline": baseline, "target": target, "role": role, **asdict(test)})
            for column in ("t_test_p", "wilcoxon_p"):
                for row, corrected in zip(family, holm([row[column] for row in family]), strict=True):
                    row[f"{column}_holm"] = corrected
            rows += family
    return pd.DataFrame(rows, columns=COLUMNS)

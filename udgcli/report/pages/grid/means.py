"""Averaging scores: over folds and domains first, then over targets, and last over seeds."""

from collections.abc import Sequence

import pandas as pd

from udgcli.report.pages.grid.study import Study
from udgcli.settings.schema import NO_TARGET


def mean_name(study: Study) -> str:
    """What stands for the mean over targets in a `target` column."""
    return "(mean)" if "mean" in study.settings.targets else "mean"


def overall_target(study: Study) -> str:
    """The `target` that sums up the grid."""
    targets = study.settings.targets
    return mean_name(study) if len(targets) > 1 else targets[0]


def scored_targets(study: Study, role: str) -> list[str]:
    """The grid's targets that have scores of this role, or would have them if every run had finished."""
    scores = study.headline_scores
    scored, finished = set(scores.target[scores.role == role]), {run.target for run in study.runs}
    return [
        target
        for target in study.settings.targets
        if target in scored or (target not in finished and (role != "ood" or target != NO_TARGET))
    ]


def by_seed(scores: pd.DataFrame, study: Study, keys: Sequence[str] = ()) -> pd.DataFrame:
    """One row for each method, target, role, seed and value of the `keys`.

    With several targets, rows for their mean follow. A seed that lacks a target has no such row. A score that
    is undefined is left out of its mean.
    """
    groups, scores = ["method", "role", "seed", *keys], scores.dropna(subset=study.measure.name)
    runs = scores.groupby([*groups, "target"], sort=False)[study.metrics].mean().reset_index()
    if len(study.settings.targets) == 1 or runs.empty:
        return runs
    grouped = runs.groupby(groups, sort=False)
    means = grouped[study.metrics].mean().assign(targets=grouped.size()).reset_index()
    needed = {role: len(scored_targets(study, role)) for role in means.role.unique()}
    whole = means[means.targets == means.role.map(needed)].drop(columns="targets")
    return pd.concat([runs, whole.assign(target=mean_name(study))], ignore_index=True)

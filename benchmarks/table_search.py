"""The choice among the probes on a table's raw columns, against two plain scikit-learn scripts on the same labelled rows.

    python -m benchmarks.table_search {heart,gas,age_group,age} --source FOLDER [--jobs N]

Each group of sites is held out in turn. Its candidate is chosen, and its intervals are set, by holding out each other
group as well, so none of its rows has any say. FOLDER holds the CSV files that docs/results.md describes.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.real_tables import TABLES
from benchmarks.shared import finished_runs, parse_options, workspace_for, write_rows
from udgcli.datasets.store import Store
from udgcli.evaluation.evaluator import Evaluator
from udgcli.evaluation.results import HeldOut
from udgcli.evaluation.selection import select
from udgcli.evaluation.subsets import positions_by_value
from udgcli.stages.workspace import Run, Workspace

THICKNESS = "feature_columns=[*_thickness]"
PROBLEMS = {
    "heart": TABLES["heart"],
    "gas": TABLES["gas"],
    "age_group": replace(TABLES["abide"], columns=f"label_column=age_group {THICKNESS}"),
    "age": replace(TABLES["abide"], columns=f"label_column=age task=regression {THICKNESS}"),
}
CANDIDATES = (
    "splits=false folds=1 score_all_layers=false imputation=mean outliers=squash probes=[linear+trees,linear,trees] "
    "variants.clipped={method:raw,outliers:clip} variants.balanced={method:raw,class_weight:balanced}"
)
# With every label, a seed changes only the forests.
LABELS = ("label_fractions=0.1 seeds=[0,1,2]", "label_fractions=1 seeds=[0]")


def held_out(workspace: Workspace, sites: list[str], seed: int) -> HeldOut:
    """Every candidate's outputs at these sites, from the runs that held out just them."""
    (target,) = (target for target in workspace.settings.targets if set(target.split("+")) == set(sites))
    outputs = {}
    for method in workspace.settings.methods:
        held = HeldOut.load(workspace.folder("probe", Run(method, target, seed)), "")
        outputs |= {f"{method}, {probe}": held.outputs[probe] for probe in workspace.settings.of(method).probes}
    return replace(held, outputs=outputs)


def script_outputs(store: Store, evaluator: Evaluator, rows: np.ndarray) -> dict[str, np.ndarray]:
    labelled, seed = evaluator.train_subsets.rows(evaluator.settings.label_fractions[-1], 0), evaluator.seed
    linear, forest = {
        "classification": (LogisticRegression(C=0.1, max_iter=1000), RandomForestClassifier(random_state=seed)),
        "regression": (RidgeCV(np.logspace(-2, 4, 13)), RandomForestRegressor(random_state=seed)),
    }[store.meta.task]
    return {
        name: make_pipeline(SimpleImputer(), StandardScaler(), model)
        .fit(store.samples[labelled], evaluator.truth[labelled])
        .predict(store.samples[rows])
        for name, model in (("linear script", linear), ("forest script", forest))
    }


def site_rows(workspace: Workspace, groups: list[list[str]], group: list[str], seed: int) -> Iterator[dict[str, Any]]:
    store, outer = Store.open(workspace.data), held_out(workspace, group, seed)
    evaluator = Evaluator(store, "+".join(group), seed, workspace.settings)
    inner = [held_out(workspace, group + other, seed) for other in groups if other != group]
    sites = np.concatenate([part.domain for part in inner])
    is_source = ~np.isin(sites, outer.domain)
    truth = np.concatenate([part.truth for part in inner])[is_source]
    outputs = {name: np.concatenate([part.outputs[name] for part in inner])[is_source] for name in outer.outputs}
    choice = select(outputs, truth, sites[is_source], evaluator.metric).choice
    margin = evaluator.task.calibrate(truth, outputs[choice]).margin
    scored = {"chosen": outer.outputs[choice]} | script_outputs(store, evaluator, outer.rows)
    for site, rows in positions_by_value(outer.domain).items():
        scores = {name: round(evaluator.metric(outer.truth[rows], own[rows]), 3) for name, own in scored.items()}
        if margin is not None:
            scores["coverage"] = round(100 * np.mean(abs(outer.truth[rows] - scored["chosen"][rows]) <= margin), 1)
        yield {"seed": seed, "site": store.meta.domains[site], "choice": choice, **scores}


def problem_rows(name: str, folder: str, jobs: int) -> Iterator[dict[str, Any]]:
    table, key = PROBLEMS[name], f"table-search/{name}"
    targets = ["+".join(sites) for sites in (*table.groups, *(a + b for a, b in combinations(table.groups, 2)))]
    methods = "methods=[raw,clipped]" if name == "age" else "methods=[raw,clipped,balanced]"
    for labels in LABELS:
        settings = table.settings(folder, targets, f"{CANDIDATES} {methods} {labels}")
        list(finished_runs({key: settings}, jobs))
        for seed, group in product(settings.seeds, table.groups):
            rows = site_rows(workspace_for(key, settings), table.groups, group, seed)
            yield from ({"labels": settings.label_fractions[0], **row} for row in rows)


if __name__ == "__main__":
    options = parse_options(__doc__, PROBLEMS)
    found = list(problem_rows(options.name, options.source, options.jobs))
    write_rows(f"table-search-{options.name}", found)
    by_seed = pd.DataFrame(found).groupby(["labels", "seed"]).mean(numeric_only=True)
    print(by_seed.groupby("labels").agg(["mean", "std"]).round(2).to_string())

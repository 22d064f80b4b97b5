"""What `udg fit` would choose, against plain scikit-learn scripts on the same labelled rows.

    python -m benchmarks.choice {pacs,heart,gas,age_group,age} --source PATH [--jobs N]

Each group of sites is held out in turn. Its candidate is chosen, and calibrated, by holding out each other group as
well and scoring that group's few labelled rows, so the site that is scored has no say. PATH is PACS, or the folder of
the CSV files that docs/results-fit.md describes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.real_tables import TABLES, RealTable
from benchmarks.shared import finished_runs, parse_options, processor, workspace_for, write_rows
from udgcli.datasets.store import Store
from udgcli.evaluation.evaluator import Evaluator
from udgcli.evaluation.probes import log_softmax
from udgcli.evaluation.selection import select
from udgcli.evaluation.subsets import positions_by_value
from udgcli.evaluation.tasks import widen
from udgcli.kinds import open_store
from udgcli.settings.loading import read_overrides
from udgcli.stages.fit import plan
from udgcli.stages.workspace import Run, Workspace

SEEDS = [0, 1, 2]
THICKNESS = "feature_columns=[*_thickness]"


@dataclass(frozen=True)
class Problem:
    data: RealTable
    labels: tuple[float, ...] = (0.1, 1.0)
    """A float is a fraction, and an int a count for each class and site."""
    script_reads: str | None = None
    """The method whose features the scripts take, in place of the stored samples."""


PROBLEMS = {
    "pacs": Problem(RealTable("", "", "art_painting cartoon photo sketch"), (1, 2, 0.01, 0.05, 0.1), "frozen"),
    "heart": Problem(TABLES["heart"]),
    "gas": Problem(TABLES["gas"]),
    "age_group": Problem(replace(TABLES["abide"], columns=f"label_column=age_group {THICKNESS}")),
    "age": Problem(replace(TABLES["abide"], columns=f"label_column=age task=regression {THICKNESS}")),
}


def labelled_rows(evaluator: Evaluator, amount: float) -> np.ndarray:
    subsets = evaluator.train_subsets
    return subsets.first(amount, 0) if isinstance(amount, int) else subsets.rows(amount, 0)


def features_of(workspace: Workspace, run: Run) -> np.ndarray:
    return np.load(workspace.folder("extract", run) / f"{workspace.settings.of(run.method).features}.npy")


def candidate_outputs(workspace: Workspace, store: Store, target: str, seed: int, amounts: tuple[float, ...]) -> list:
    """For each amount of labels, every candidate's outputs for all the store's rows."""
    found: list[dict[str, np.ndarray]] = [{} for _ in amounts]
    for method in workspace.settings.methods:
        settings, features = workspace.settings.of(method), features_of(workspace, Run(method, target, seed))
        evaluator = Evaluator(store, target, seed, settings)
        fitter = evaluator.task.fitter()(features, evaluator.sources, settings)
        for outputs, amount in zip(found, amounts, strict=True):
            rows = labelled_rows(evaluator, amount)
            classes = evaluator.task.classes(evaluator.truth[rows])
            for name, probe in fitter.fit(settings.stored_probes, rows, rows[:0]).items():
                outputs[f"{method}, {name}"] = widen(probe.outputs(features), classes, len(store.meta.classes))
    return found


def scripts(task: str, seed: int, has_features: bool) -> dict[str, Any]:
    if has_features:
        return {"linear script": LogisticRegression(max_iter=1000)}
    linear, forest = {
        "classification": (LogisticRegression(C=0.1, max_iter=1000), RandomForestClassifier(random_state=seed)),
        "regression": (RidgeCV(np.logspace(-2, 4, 13)), RandomForestRegressor(random_state=seed)),
    }[task]
    return {"linear script": linear, "forest script": forest}


def seed_rows(workspace: Workspace, problem: Problem, seed: int) -> Iterator[dict[str, Any]]:
    store, settings = open_store(workspace.data), workspace.settings
    outputs = {
        frozenset(target.split("+")): candidate_outputs(workspace, store, target, seed, problem.labels)
        for target in settings.targets
    }
    for group in problem.data.groups:
        evaluator, held = Evaluator(store, "+".join(group), seed, settings), store.rows(group)
        task, truth, site = evaluator.task, evaluator.truth, store.index.domain
        inputs = store.samples
        if problem.script_reads:
            inputs = features_of(workspace, Run(problem.script_reads, "+".join(group), seed))
        for place, amount in enumerate(problem.labels):
            rows, outer = labelled_rows(evaluator, amount), outputs[frozenset(group)][place]
            inner = {name: np.empty_like(own) for name, own in outer.items()}
            for other in problem.data.groups:
                for name, own in inner.items():
                    own[store.rows(other)] = outputs[frozenset(group + other)][place][name][store.rows(other)]
            selection = select(
                {name: own[rows] for name, own in inner.items()}, truth[rows], site[rows], evaluator.metric
            )
            calibration, chosen = task.calibrate(truth[rows], inner[selection.choice][rows]), outer[selection.choice]
            scored = {"fit": chosen[held]} | {name: own[held] for name, own in outer.items()}
            for name, model in scripts(task.name, seed, bool(problem.script_reads)).items():
                script = make_pipeline(SimpleImputer(), StandardScaler(), model).fit(inputs[rows], truth[rows])
                scored[name] = script.predict(inputs[held])
            for code, own in positions_by_value(site[held]).items():
                right, mine = truth[held[own]], chosen[held[own]]
                if chosen.ndim == 1:
                    honesty = {"coverage": 100 * np.mean(abs(right - mine) <= calibration.margin)}
                else:
                    calibrated = log_softmax(mine / calibration.temperature)
                    honesty = {"calibration_error": task.metric("calibration_error")(right, calibrated)}
                scores = honesty | {name: task.metric()(right, each[own]) for name, each in scored.items()}
                yield {
                    "labels": f"{amount} each" if isinstance(amount, int) else f"{amount:g}",
                    "seed": seed,
                    "site": store.meta.domains[code],
                    "choice": selection.choice,
                    **{name: f"{score:.3f}" for name, score in scores.items()},
                    "machine": processor(),
                }


def problem_rows(name: str, source: str, jobs: int) -> Iterator[dict[str, Any]]:
    problem, key = PROBLEMS[name], f"choice/{name}"
    groups, given = problem.data.groups, read_overrides(problem.data.columns.split())
    targets = ["+".join(sites) for sites in (*groups, *(first + second for first, second in combinations(groups, 2)))]
    settings = plan(Path(source, problem.data.file), given).model_copy(update={"targets": targets, "seeds": SEEDS})
    # The grid is run for its features. The probes are fitted here, for every amount of labels at once.
    unscored = settings.model_copy(update={"probes": ["knn"], "label_fractions": [0.01], "folds": 1})
    list(finished_runs({key: unscored}, jobs))
    for seed in SEEDS:
        yield from seed_rows(workspace_for(key, settings), problem, seed)


if __name__ == "__main__":
    options = parse_options(__doc__, PROBLEMS)
    write_rows(f"choice-{options.name}", problem_rows(options.name, options.source, options.jobs))

"""Graphs: the embeddings and `udg fit`'s choice with each domain held out, and training speed against a PyG script.

    python -m benchmarks.graphs {bace,bbbp,esol,proteins,connectomes,speed} --source FOLDER [--jobs N]

FOLDER holds the files that docs/results-fit.md describes. Every probe has all the sources' labels. `fit` is each
domain's score under the candidate that the other domains choose, as on a model card, but with the study's encoders.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV

from benchmarks.shared import finished_runs, parse_options, processor, settings_for, workspace_for, write_rows
from udgcli.datasets.store import Store
from udgcli.evaluation.evaluator import Evaluator
from udgcli.evaluation.selection import select
from udgcli.evaluation.subsets import positions_by_value
from udgcli.kinds import open_store
from udgcli.settings import Settings
from udgcli.stages.fit import plan
from udgcli.stages.prepare import prepare_data
from udgcli.stages.workspace import Run, Workspace

Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class GraphSet:
    file: str
    metric: str
    targets: str = "size1,size2,size3,size4"

    def settings(self, folder: str, *changes: str) -> Settings:
        fitted = plan(Path(folder, self.file), {"metric": self.metric})
        found = {key: getattr(fitted, key) for key in ("source", "task", "label_column", "metric")}
        return settings_for([f"targets=[{self.targets}]", *changes], "graphs").model_copy(update=found)


SETS = {
    "bace": GraphSet("bace.csv", "auroc"),
    "bbbp": GraphSet("bbbp.csv", "auroc"),
    "esol": GraphSet("esol.csv", "mae"),
    "proteins": GraphSet("proteins.zip", "accuracy"),
    "connectomes": GraphSet(
        "abide-connectomes.zip",
        "accuracy",
        "NYU+KKI+SDSU+CMU,UM+Pitt+MaxMun+OHSU,UCLA+Leuven+Stanford+Olin,USM+Yale+Trinity+Caltech+SBL",
    ),
}


def held_out_outputs(workspace: Workspace, store: Store, fitted: Settings, target: str, seed: int) -> tuple[dict, dict]:
    """For the target's rows, the outputs of `udg fit`'s candidates, and those of the plain script."""
    evaluator, held = Evaluator(store, target, seed, fitted), store.rows(store.target_domains(target))
    rows = store.rows(store.source_domains(target))
    sources, candidates = replace(evaluator.sources, rows=rows, labelled=rows), {}

    def layer(method: str, name: str) -> np.ndarray:
        if name == "joined":
            return np.hstack([layer("raw", "backbone"), *[layer(method, "projection")] * (method != "raw")])
        return np.load(workspace.folder("extract", Run(method, target, seed)) / f"{name}.npy")

    for name in fitted.methods:
        settings = fitted.of(name)
        features = layer(fitted.method_of(name), settings.features)
        probes = evaluator.task.fitter()(features, sources, settings).fit(settings.stored_probes, rows, rows[:0])
        candidates |= {f"{name}, {probe}": each.outputs(features[held]) for probe, each in probes.items()}
    raw, truth = layer("raw", "backbone"), evaluator.truth[rows]
    if not store.meta.classes:
        return candidates, {"script": RidgeCV(np.logspace(-2, 4, 13)).fit(raw[rows], truth).predict(raw[held])}
    script = LogisticRegression(C=0.1, max_iter=1000).fit(raw[rows], truth)
    return candidates, {"script": script.predict_log_proba(raw[held])}


def study(name: str, folder: str, jobs: int) -> Rows:
    data = SETS[name]
    settings, fitted = data.settings(folder), plan(Path(folder, data.file), {"metric": data.metric})
    embeddings = {
        (trained["seed"], score["domain"], trained["method"]): score[data.metric]
        for _, trained, scored in finished_runs({f"graphs/{name}": settings}, jobs)
        for score in scored["scores"]
        if (score["role"], score["features"]) == ("ood", "projection")
    }
    workspace = workspace_for(f"graphs/{name}", settings)
    store = open_store(workspace.data)
    rows = np.concatenate([store.rows(store.target_domains(target)) for target in settings.targets])
    evaluator = Evaluator(store, settings.targets[0], 0, fitted)
    truth, sites, metric = evaluator.truth[rows], store.index.domain[rows], evaluator.metric
    for seed in settings.seeds:
        found = zip(*(held_out_outputs(workspace, store, fitted, each, seed) for each in settings.targets), strict=True)
        candidates, scripts = ({key: np.concatenate([at[key] for at in own]) for key in own[0]} for own in found)
        selection = select(candidates, truth, sites, metric)
        for site, own in positions_by_value(sites).items():
            domain = store.meta.domains[site]
            scores = {method: embeddings[seed, domain, method] for method in settings.methods}
            scores |= {"fit": selection.expected_by_site[site]}
            scores |= {key: metric(truth[own], outputs[own]) for key, outputs in (scripts | candidates).items()}
            yield {"seed": seed, "site": domain, "choice": selection.choice} | {
                **{key: f"{score:.4f}" for key, score in scores.items()},
                "machine": processor(),
            }


def speed(folder: str, rounds: int = 5, steps: int = 6) -> Rows:
    """SimCLR's whole steps in graphs a second. The two take turns, after a round to warm up."""
    from benchmarks.pyg_script import training_steps
    from udgcli.stages.resolve import run_spec
    from udgcli.training.devices import choose_device, tune_process
    from udgcli.training.learner import Learner
    from udgcli.training.trainer import Trainer

    tune_process(device := choose_device("cpu"))
    # The script holds a message for each edge, which for complete graphs is gigabytes at the usual batch size.
    for name, batch_size in {"bace": 128, "proteins": 128, "connectomes": 16}.items():
        changes = "methods=simclr", "optimizer=adamw", "targets=none", f"batch_size={batch_size}"
        settings = SETS[name].settings(folder, *changes)
        store = prepare_data(workspace_for("graphs/speed", settings), only_if_stale=True)
        learner = Learner(run_spec(Run("simclr", "none", 0), settings, store, device), store)
        trainer, script = Trainer(learner, store.samples, device), training_steps(learner, store, settings.batch_size)
        contenders = {"udg": trainer.step, "script": lambda _, script=script: next(script)}
        rates: dict[str, list[float]] = {key: [] for key in contenders}
        for number in range(1 + rounds):
            for key, step in contenders.items():
                began = time.perf_counter()
                for each in range(steps):
                    step(number * steps + each)
                rates[key] += [steps * settings.batch_size / (time.perf_counter() - began)] * bool(number)
        ratio = median(ours / theirs for ours, theirs in zip(*rates.values(), strict=True))
        medians = {key: round(median(own)) for key, own in rates.items()}
        yield {"data": name, **medians, "ratio": f"{ratio:.2f}", "machine": processor()}


if __name__ == "__main__":
    options = parse_options(__doc__, [*SETS, "speed"])
    is_study = options.name in SETS
    found = study(options.name, options.source, options.jobs) if is_study else speed(options.source)
    write_rows(f"graphs-{options.name}", found)

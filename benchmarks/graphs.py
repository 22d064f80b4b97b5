"""Graphs: `udg fit` and the embeddings with each domain held out, and training speed against a PyG script.

    python -m benchmarks.graphs {fit,bace,bbbp,esol,proteins,connectomes,speed} --source FOLDER [--jobs N]

FOLDER holds the files that docs/results-fit.md describes. Every probe has all the sources' labels. `fit` gives each
domain's score as on a model card: from members that never saw it, under weights that the other domains chose.
"""

import time
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV

from benchmarks.shared import finished_runs, parse_options, processor, settings_for, workspace_for, write_rows
from udgcli.common.console import quiet
from udgcli.kinds.defaults import detect_settings
from udgcli.settings import Settings
from udgcli.stages.fit import Options, fit
from udgcli.stages.prepare import prepare_data
from udgcli.stages.workspace import Run

Rows = Iterator[dict[str, Any]]
SEEDS = range(3)


@dataclass(frozen=True)
class GraphSet:
    file: str
    metric: str
    targets: str = "size1,size2,size3,size4"

    def settings(self, folder: str, *changes: str) -> Settings:
        fitted, _ = detect_settings(Path(folder, self.file).absolute(), {"metric": self.metric})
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


def fit_study(folder: str) -> Rows:
    """The script is a linear model on the features of `raw`, with the same domains held out."""
    for (name, data), seed in product(SETS.items(), SEEDS):
        source, began = Path(folder, data.file).absolute(), time.process_time()
        with TemporaryDirectory() as scratch, chdir(scratch), quiet():
            _, card = fit(source, Path("model"), {"metric": data.metric, "seeds": seed}, Options())
            seconds, held_out = time.process_time() - began, card.outcome.held_out
            script = []
            for fitted, rows in zip(held_out.members["raw, cosine"], held_out.rows_by_fold, strict=True):
                raw = fitted.prepared
                inputs, truth = raw.at(raw.labelled), held_out.problem.truth[raw.labelled]
                if held_out.problem.classes:
                    script.append(
                        LogisticRegression(C=0.1, max_iter=1000).fit(inputs, truth).predict_log_proba(raw.at(rows))
                    )
                else:
                    script.append(RidgeCV(np.logspace(-2, 4, 13)).fit(inputs, truth).predict(raw.at(rows)))
            scores = {"fit": held_out.score(held_out.answers), "script": held_out.score(np.concatenate(script))}
        row = {"data": name, "seed": seed} | {key: f"{score:.4f}" for key, score in scores.items()}
        yield row | {"fit_seconds": f"{seconds:.0f}", "machine": processor()}


def study(name: str, folder: str, jobs: int) -> Rows:
    data, rows = SETS[name], {}
    for _, trained, scored in finished_runs({f"graphs/{name}": data.settings(folder)}, jobs):
        for score in scored.scores:
            if (score.role, score.features) == ("ood", "projection"):
                row = rows.setdefault((trained.seed, score.domain), {"seed": trained.seed, "site": score.domain})
                row[trained.method] = f"{getattr(score, data.metric):.4f}"
    yield from (row | {"machine": processor()} for row in rows.values())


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
                # The first round only warms up.
                if number > 0:
                    rates[key].append(steps * settings.batch_size / (time.perf_counter() - began))
        ratio = median(ours / theirs for ours, theirs in zip(*rates.values(), strict=True))
        medians = {key: round(median(own)) for key, own in rates.items()}
        yield {"data": name, **medians, "ratio": f"{ratio:.2f}", "machine": processor()}


if __name__ == "__main__":
    studies = {"fit": fit_study, "speed": speed}
    options = parse_options(__doc__, [*SETS, *studies])
    if options.name in studies:
        found = studies[options.name](options.source)
    else:
        found = study(options.name, options.source, options.jobs)
    write_rows(f"graphs-{options.name}", found)

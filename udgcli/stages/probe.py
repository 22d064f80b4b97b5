"""The probe stage: scores and diagnostics of one run's features."""

from typing import Any

import numpy as np

from udgcli.common.console import notice
from udgcli.datasets.store import Store
from udgcli.evaluation.evaluator import Evaluator
from udgcli.evaluation.metrics import METRICS
from udgcli.records import Probed
from udgcli.settings.evaluation import FINETUNE
from udgcli.stages.outputs import replacing_output
from udgcli.stages.records import StoredRun, inputs_of, write_record
from udgcli.stages.workspace import Run, Workspace


def probe(workspace: Workspace, store: Store, run: Run) -> Probed:
    with workspace.lock(run.key):
        stored, settings = StoredRun(workspace, store, run), workspace.settings.of(run.method)
        layers = {name: np.load(path, mmap_mode="r") for name, path in stored.features().items()}
        finetune = None
        if FINETUNE in settings.scored_probes:
            # The other probes need no torch.
            from udgcli.stages.finetune import finetuner, write_tuned

            finetune = finetuner(workspace, store, run, stored.trained)
        evaluator = Evaluator(store, run.target, run.seed, settings, finetune)
        result = evaluator.evaluate(layers, f"Probing {run.key}")
        for note in result.notes:
            notice(f"{run.key}: {note}")
        with replacing_output(workspace.folder("probe", run), "probe") as folder:
            result.write_files(folder)
            if FINETUNE in result.probes:
                write_tuned(result.probes[FINETUNE], folder, run)
            inputs = inputs_of(workspace, store, "probe", run, stored.extracted)
            return write_record(Probed, folder, run, inputs, stored.trained.model, data=store.meta, **result.content())


def headline_means(record: Probed) -> dict[str, float]:
    """The headline score of each role, averaged over folds and domains."""
    by_role: dict[str, list[Any]] = {}
    for row in record.scores:
        score = row.get(record.metric)
        if record.headline.items() <= row.items() and score is not None:
            by_role.setdefault(row["role"], []).append(score)
    return {role: float(np.mean(scores)) for role, scores in by_role.items()}


def headline_line(record: Probed) -> str:
    metric, means = METRICS[record.metric], headline_means(record)
    if not means:
        return "no scores"
    scores = [f"{role if role == 'validation' else role.upper()} {metric.format(mean)}" for role, mean in means.items()]
    line = ", ".join(scores)
    return line if metric.name == "accuracy" else f"{line} ({metric.name})"

"""The probe stage: scores and diagnostics of one run's features."""

import numpy as np

from udgcli.common.console import notice
from udgcli.datasets.store import Store
from udgcli.evaluation.evaluator import Evaluator
from udgcli.evaluation.metrics import METRICS
from udgcli.settings.evaluation import FINETUNE
from udgcli.stages.outputs import replacing_output
from udgcli.stages.records import Record, current_records, inputs_of, write_record
from udgcli.stages.workspace import Run, Workspace


def probe(workspace: Workspace, store: Store, run: Run) -> Record:
    with workspace.lock(run.key):
        records, settings = current_records(workspace, store, run, "extract"), workspace.settings.of(run.method)
        extracted, finetune = records["extract"], None
        if FINETUNE in settings.scored_probes:
            # The other probes need no torch.
            from udgcli.stages.finetune import finetuner, write_tuned

            finetune = finetuner(workspace, store, run, records["pretrain"])
        source = workspace.folder("extract", run)
        layers = {name: np.load(source / f"{name}.npy", mmap_mode="r") for name in extracted["layers"]}
        evaluator = Evaluator(store, run.target, run.seed, settings, finetune)
        result = evaluator.evaluate(layers, f"Probing {run.key}")
        for note in result.notes:
            notice(f"{run.key}: {note}")
        with replacing_output(workspace.folder("probe", run), "probe") as folder:
            result.write_files(folder)
            if FINETUNE in result.probes:
                write_tuned(result.probes[FINETUNE], folder, run)
            # The store's description again, since new labels leave the encoder and its record as they were.
            data = store.meta.model_dump(mode="json", include={"kind", "shape", "columns", "reading"})
            content = {"model": extracted["model"], "data": data, **result.content()}
            return write_record(folder, "probe", run, inputs_of(workspace, store, "probe", run, extracted), content)


def headline_means(record: Record) -> dict[str, float]:
    """The headline score of each role, averaged over folds and domains."""
    metric = record.get("metric", "accuracy")
    rows = [row for row in record["scores"] if record["headline"].items() <= row.items() and row[metric] is not None]
    roles = dict.fromkeys(row["role"] for row in rows)
    return {role: float(np.mean([row[metric] for row in rows if row["role"] == role])) for role in roles}


def headline_line(record: Record) -> str:
    metric, means = METRICS[record["metric"]], headline_means(record)
    scores = [f"{role if role == 'validation' else role.upper()} {metric.format(mean)}" for role, mean in means.items()]
    return ", ".join(scores) + f" ({metric.name})" * (metric.name != "accuracy") if scores else "no scores"

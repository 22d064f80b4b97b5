"""The probe stage: scores and diagnostics of one run's features."""

import numpy as np

from udgcli.common.console import notice
from udgcli.common.files import replacing_folder
from udgcli.datasets.store import Store
from udgcli.evaluation.classifier import PROBE_WEIGHTS
from udgcli.evaluation.protocol import Protocol
from udgcli.stages.records import Record, current_records, stage_inputs, write_record
from udgcli.stages.workspace import Run, Workspace

CONFUSION = "confusion.npy"


def probe(workspace: Workspace, store: Store, run: Run) -> Record:
    with workspace.lock(run.key):
        extracted = current_records(workspace, store, run, "extract")["extract"]
        source = workspace.folder("extract", run)
        layers = {name: np.load(source / f"{name}.npy", mmap_mode="r") for name in extracted["layers"]}
        result = Protocol(store, run.target, run.seed, workspace.settings).evaluate(layers, f"Probing {run.key}")
        for note in result.notes:
            notice(f"{run.key}: {note}")
        with replacing_folder(workspace.folder("probe", run)) as folder:
            if result.probe is not None:
                result.probe.save(folder / PROBE_WEIGHTS)
            if result.confusion is not None:
                np.save(folder / CONFUSION, result.confusion)
            content = {name: value for name, value in vars(result).items() if name not in ("probe", "confusion")}
            inputs = stage_inputs(workspace, "probe", run, extracted["fingerprint"])
            return write_record(folder, "probe", run, inputs, {"model": extracted["model"], **content})


def headline_means(record: Record) -> dict[str, float]:
    """The headline accuracy of each role, averaged over folds and domains."""
    rows = [row for row in record["scores"] if record["headline"].items() <= row.items()]
    roles = dict.fromkeys(row["role"] for row in rows)
    return {role: float(np.mean([row["accuracy"] for row in rows if row["role"] == role])) for role in roles}

"""The report stage: gather the grid's finished runs, and hand them to the report."""

from pathlib import Path

import pandas as pd

from udgcli.common.errors import InputError, some
from udgcli.datasets.store import Store
from udgcli.encoders.encoder import WEIGHTS
from udgcli.evaluation.probes import PROBE_WEIGHTS
from udgcli.evaluation.results import CONFUSION, HELD_OUT, TUNED_ENCODER
from udgcli.report.pages.grid.build import write_report, write_sweeps_alone
from udgcli.report.pages.grid.study import RunResult, Study
from udgcli.report.pages.grid.sweeps.finder import Experiments
from udgcli.settings.evaluation import FINETUNE
from udgcli.stages.experiments import read_experiments
from udgcli.stages.outputs import REPORT, check_outputs, replacing_output
from udgcli.stages.prepare import current_store
from udgcli.stages.pretrain import HISTORY
from udgcli.stages.records import StoredRun
from udgcli.stages.workspace import RUN_STAGES, Run, Workspace


def report(workspace: Workspace, experiments: bool = False, partial: bool = False) -> Path:
    """Write the report, and return its folder."""
    check_outputs(workspace, REPORT)
    found = read_experiments() if experiments else None
    # Queued experiments run in copies of the project, so they may be all that there is.
    is_alone = not any(workspace.folder("probe", run).exists() for run in workspace.grid)
    return write(workspace, None if found and is_alone else gather(workspace, partial), found)


def write(workspace: Workspace, study: Study | None, experiments: Experiments | None = None) -> Path:
    with workspace.lock(REPORT), replacing_output(workspace.out / REPORT, REPORT) as folder:
        if study:
            write_report(study, experiments, folder)
        elif experiments:
            write_sweeps_alone(experiments, folder)
    return workspace.out / REPORT


def gather(workspace: Workspace, partial: bool) -> Study:
    store = current_store(workspace)
    # A mistyped target is no missing run.
    for target in workspace.settings.targets:
        store.target_domains(target)
    runs, reasons = [], {}
    for run in workspace.grid:
        try:
            runs.append(_result(workspace, store, run))
        except InputError as error:
            reasons[run.key] = str(error)
    if reasons and not (partial and runs):
        otherwise = ", or add --partial to report the finished runs" if runs else " (--partial needs one finished run)"
        raise InputError(
            f"Missing or stale, {len(reasons)} of the grid's {len(workspace.grid)} runs: "
            f"{some(reasons, len(reasons))}.\n"
            f"The first: {next(iter(reasons.values()))}\n"
            f"To make them all, run {workspace.command('run')}{otherwise}."
        )
    settings = workspace.settings
    return Study(
        settings,
        store,
        runs,
        list(reasons),
        "" if workspace.kind.built_in_domains(settings) else Path(settings.source).name,
    )


def _result(workspace: Workspace, store: Store, run: Run) -> RunResult:
    stored = StoredRun(workspace, store, run)
    trained, extracted, probed = (workspace.folder(stage, run) for stage in RUN_STAGES)
    written = stored.probed.files
    is_tuned = stored.probed.headline["probe"] == FINETUNE and TUNED_ENCODER in written
    return RunResult(
        run.key,
        run.method,
        run.target,
        run.seed,
        trained=stored.trained,
        # A large grid's scores would fill the memory as dictionaries.
        probed=stored.probed.model_copy(update={"scores": []}),
        scores=pd.DataFrame(stored.probed.scores),
        weights=probed / TUNED_ENCODER if is_tuned else trained / WEIGHTS,
        history=trained / HISTORY,
        layers={name: extracted / f"{name}.npy" for name in stored.extracted.layers},
        probe=probed / PROBE_WEIGHTS if PROBE_WEIGHTS in written else None,
        confusion=probed / CONFUSION if CONFUSION in written else None,
        held_out=probed / HELD_OUT if HELD_OUT in written else None,
    )

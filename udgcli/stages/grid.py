"""Every stage of every run in the grid, with no git or DVC."""

import os
import traceback
from collections.abc import Sequence
from functools import lru_cache, partial

from udgcli.common.console import notice
from udgcli.common.errors import InputError, Interrupted, UdgError, explain, some
from udgcli.datasets.store import Store
from udgcli.kinds import open_store
from udgcli.stages.launch import check_run, launch_pretrain
from udgcli.stages.outputs import check_outputs
from udgcli.stages.prepare import prepare_data
from udgcli.stages.records import drop_features, is_up_to_date
from udgcli.stages.workspace import RUN_STAGES, Run, Workspace

Failures = dict[Run, UdgError]


def run_grid(workspace: Workspace, jobs: int = 1) -> Failures:
    """Bring each run up to date. A run that fails does not stop the others."""
    return run_grids([workspace], jobs)[0]


def run_grids(workspaces: Sequence[Workspace], jobs: int = 1) -> list[Failures]:
    """The same for several grids, which share the `jobs` workers."""
    if "WORLD_SIZE" in os.environ and os.environ["WORLD_SIZE"] != "1":
        raise InputError("Under torchrun, start `udg pretrain`. For a whole grid, use `udg run -S processes=N`.")
    if jobs > 1 and any(workspace.settings.processes > 1 for workspace in workspaces):
        raise InputError("--jobs and `processes` both share out the machine. Set one of them to 1.")
    pending = []
    for workspace in workspaces:
        runs = pending_runs(workspace)
        _check_methods(workspace, runs)
        pending += [(workspace, store, run) for store, run in runs]
    if jobs > 1 and len(pending) > 1:
        outcomes = _side_by_side([(workspace, run) for workspace, _, run in pending], min(jobs, len(pending)))
    else:
        outcomes = [attempt_run(*job) for job in pending]
    return [
        {run: error for (owner, _, run), error in zip(pending, outcomes, strict=True) if error and owner is workspace}
        for workspace in workspaces
    ]


def pending_runs(workspace: Workspace) -> list[tuple[Store, Run]]:
    """Prepare the data, and list the runs that are not up to date."""
    check_outputs(workspace)
    store = prepare_data(workspace, only_if_stale=True)
    for target in workspace.settings.targets:
        store.target_domains(target)
    pending = [run for run in workspace.grid if not is_up_to_date(workspace, store, run, "probe")]
    if not workspace.settings.keep_features:
        for run in set(workspace.grid) - set(pending):
            drop_features(workspace, store, run)
    if len(pending) < len(workspace.grid):
        notice(f"{len(workspace.grid) - len(pending)} of {len(workspace.grid)} runs are up to date.")
    return [(store, run) for run in pending]


def _check_methods(workspace: Workspace, pending: list[tuple[Store, Run]]) -> None:
    """Refuse a method that could not train on this machine, before any other has taken its time."""
    untrained = [(store, run) for store, run in pending if not is_up_to_date(workspace, store, run, "pretrain")]
    for store, run in {run.method: (store, run) for store, run in untrained}.values():
        check_run(workspace, store, run)


def attempt_run(workspace: Workspace, store: Store, run: Run) -> UdgError | None:
    """Take one run through its stages. A failure is returned, so that the other runs go on."""
    from udgcli.stages.extract import extract
    from udgcli.stages.probe import probe

    try:
        for stage, work in zip(RUN_STAGES, (launch_pretrain, extract, probe), strict=True):
            if not is_up_to_date(workspace, store, run, stage):
                work(workspace, store, run)
        if not workspace.settings.keep_features:
            drop_features(workspace, store, run)
        return None
    except Interrupted:
        raise
    except Exception as error:
        if (failure := explain(error)) is None:
            traceback.print_exc()
            failure = UdgError(f"{type(error).__name__}: {error}")
    notice(f"{run.key} failed; the reason follows at the end.")
    return failure


def _side_by_side(pending: list[tuple[Workspace, Run]], jobs: int) -> list[UdgError | None]:
    from udgcli.stages.workers import side_by_side
    from udgcli.training.devices import choose_device

    device = pending[0][0].settings.device
    share_gpus = choose_device(device).type == "cuda" and ":" not in device
    return side_by_side([partial(_attempt_in_worker, *job) for job in pending], jobs, share_gpus)


_open_once = lru_cache(1)(open_store)


def _attempt_in_worker(workspace: Workspace, run: Run) -> UdgError | None:
    return attempt_run(workspace, _open_once(workspace.data), run)


def failure_summary(failures: Failures) -> UdgError:
    """One error for all failed runs, with each reason given once."""
    by_reason: dict[str, list[str]] = {}
    for run, error in failures.items():
        by_reason.setdefault(str(error), []).append(run.key)
    kind = InputError if all(isinstance(error, InputError) for error in failures.values()) else UdgError
    return kind("\n".join(f"{some(keys)} failed. {reason}" for reason, keys in by_reason.items()))

"""Every stage of every run in the grid, with no git or DVC."""

import multiprocessing
import os
import signal
import sys
import traceback
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from udgcli.common.console import PLAIN_VARIABLE, notice
from udgcli.common.cores import usable_cores
from udgcli.common.errors import InputError, Interrupted, UdgError, explain_os_error, some
from udgcli.common.lifetime import end_with_parent
from udgcli.datasets.store import Store
from udgcli.stages.launch import check_run, launch_pretrain
from udgcli.stages.prepare import prepare_data
from udgcli.stages.records import is_up_to_date
from udgcli.stages.workspace import Run, Workspace

Failures = dict[Run, UdgError]


def run_grid(workspace: Workspace, jobs: int = 1) -> Failures:
    """Bring each run up to date. A run that fails does not stop the others."""
    if "WORLD_SIZE" in os.environ and os.environ["WORLD_SIZE"] != "1":
        raise InputError("Under torchrun, start `udg pretrain`. For a whole grid, use `udg run -S processes=N`.")
    if jobs > 1 and workspace.settings.processes > 1:
        raise InputError("--jobs and `processes` both share out the machine. Set one of them to 1.")
    store = prepare_data(workspace, only_if_stale=True)
    for target in workspace.settings.targets:
        store.target_domains(target)
    untrained = [run for run in workspace.grid if not is_up_to_date(workspace, store, run, "pretrain")]
    for run in {run.method: run for run in untrained}.values():
        check_run(workspace, store, run)
    pending = [run for run in workspace.grid if run in untrained or not _is_scored(workspace, store, run)]
    if len(pending) < len(workspace.grid):
        notice(f"{len(workspace.grid) - len(pending)} of {len(workspace.grid)} runs are up to date.")
    if jobs > 1 and len(pending) > 1:
        return _side_by_side(workspace, pending, min(jobs, len(pending)))
    outcomes = {run: _attempt(workspace, store, run) for run in pending}
    return {run: error for run, error in outcomes.items() if error}


def _is_scored(workspace: Workspace, store: Store, run: Run) -> bool:
    return is_up_to_date(workspace, store, run, "extract") and is_up_to_date(workspace, store, run, "probe")


def _attempt(workspace: Workspace, store: Store, run: Run) -> UdgError | None:
    from udgcli.stages.extract import extract
    from udgcli.stages.probe import probe

    try:
        if not is_up_to_date(workspace, store, run, "pretrain"):
            launch_pretrain(workspace, store, run)
        if not is_up_to_date(workspace, store, run, "extract"):
            extract(workspace, store, run)
        if not is_up_to_date(workspace, store, run, "probe"):
            probe(workspace, store, run)
        return None
    except Interrupted:
        raise
    except UdgError as error:
        failure = error
    except OSError as error:
        failure = explain_os_error(error)
    except Exception as error:
        traceback.print_exc()
        failure = UdgError(f"{type(error).__name__}: {error}")
    notice(f"{run.key} failed; the reason follows at the end.")
    return failure


def _side_by_side(workspace: Workspace, pending: list[Run], jobs: int) -> Failures:
    """One worker for each job. A worker that dies loses its own run alone, and is replaced."""
    from udgcli.training.devices import choose_device

    device, queue = choose_device(workspace.settings.device), list(reversed(pending))
    spawn, failures = multiprocessing.get_context("spawn"), Failures()
    busy: dict[Connection, tuple[int, BaseProcess, Run]] = {}
    workers: list[BaseProcess] = []

    def assign(slot: int, worker: tuple[Connection, BaseProcess] | None) -> None:
        if not queue:
            return
        if worker is None:
            ours, theirs = spawn.Pipe()
            gpu = slot if device.type == "cuda" and ":" not in workspace.settings.device else None
            process = spawn.Process(target=_work, args=(workspace, theirs, jobs, gpu))
            process.start()
            theirs.close()
            workers.append(process)
            worker = ours, process
        busy[worker[0]] = slot, worker[1], queue[-1]
        worker[0].send(queue.pop())

    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for slot in range(jobs):
            assign(slot, None)
        while busy:
            for pipe in wait(list(busy)):
                assert isinstance(pipe, Connection)
                slot, process, run = busy.pop(pipe)
                try:
                    error, survivor = pipe.recv(), (pipe, process)
                except (EOFError, ConnectionError):
                    process.join()
                    error, survivor = UdgError(f"Its process ended with status {process.exitcode}."), None
                failures |= {run: error} if error else {}
                assign(slot, survivor)
    finally:
        signal.signal(signal.SIGTERM, earlier)
        # A worker that is training saves its state on SIGTERM.
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()
    return failures


def become_worker(jobs: int, gpu: int | None = None) -> None:
    """Limit this process to its share of a machine that `jobs` of them work on."""
    end_with_parent()
    os.environ[PLAIN_VARIABLE] = "1"
    import torch
    from threadpoolctl import threadpool_limits

    threads = max(1, usable_cores() // jobs)
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    if gpu is not None:
        os.environ["LOCAL_RANK"] = str(gpu % torch.cuda.device_count())


def _work(workspace: Workspace, pipe: Connection, jobs: int, gpu: int | None) -> None:
    become_worker(jobs, gpu)
    store = Store.open(workspace.data)
    try:
        while True:
            pipe.send(_attempt(workspace, store, pipe.recv()))
    except (Interrupted, KeyboardInterrupt, EOFError, ConnectionError):
        sys.exit(1)


def failure_summary(failures: Failures) -> UdgError:
    """One error for all failed runs, with each reason given once."""
    by_reason: dict[str, list[str]] = {}
    for run, error in failures.items():
        by_reason.setdefault(str(error), []).append(run.key)
    kind = InputError if all(isinstance(error, InputError) for error in failures.values()) else UdgError
    return kind("\n".join(f"{some(keys)} failed. {reason}" for reason, keys in by_reason.items()))

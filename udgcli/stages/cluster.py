"""Sending a grid's runs to a cluster through submitit, for `udg run --cluster`."""

import signal
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from udgcli.common.console import notice
from udgcli.common.errors import InputError, Interrupted, UdgError
from udgcli.common.files import state_folder
from udgcli.kinds import open_store
from udgcli.stages.grid import Failures, attempt_run, pending_runs
from udgcli.stages.workspace import Run, Workspace

try:
    import submitit
    from submitit.core.utils import FailedJobError, UncompletedJobError
except ModuleNotFoundError:
    raise InputError("--cluster needs submitit. Install the extra `cluster`: pip install 'udgcli[cluster]'") from None

MOST_TIMEOUTS = 20
CORES_FOR_A_PROCESS = 4
SECONDS_BETWEEN_LOOKS = 1
QUOTED_LINES = 10


@dataclass(frozen=True)
class Cluster:
    """What each job asks for. None leaves the choice to the cluster, or for GPUs and cores to the settings."""

    scheduler: str
    partition: str | None = None
    minutes: int = 60
    gpus: int | None = None
    cores: int | None = None
    gigabytes: int | None = None
    jobs_at_once: int | None = None


class RunJob(submitit.helpers.Checkpointable):
    """One run. A job that is queued again starts from the top, and finds the run's own checkpoint."""

    def __call__(self, workspace: Workspace, run: Run) -> UdgError | None:
        try:
            return attempt_run(workspace, open_store(workspace.data), run)
        except Interrupted as stop:
            # The state is saved. Leaving a result would mark the job as ended, though Slurm may queue it again.
            sys.exit(str(stop))


def run_on_cluster(workspace: Workspace, cluster: Cluster) -> Failures:
    """Bring each run up to date in a job of its own, and wait for them all."""
    runs = [run for _, run in pending_runs(workspace)]
    if not runs:
        return {}
    (state_folder() / "cluster").mkdir(exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M-"), dir=state_folder() / "cluster"))
    jobs: list[Any] = []
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        jobs = _submit(workspace, runs, cluster, logs)
        notice(f"Submitted {len(jobs)} job(s), whose logs are in {logs}. Ctrl-C cancels them.")
        _wait(jobs)
    except KeyboardInterrupt:
        for job in jobs:
            job.cancel(check=False)
        raise Interrupted("Cancelled the jobs. Run the same command to carry on.") from None
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)
    return {run: failure for run, job in zip(runs, jobs, strict=True) if (failure := _failure(job))}


def _submit(workspace: Workspace, runs: list[Run], cluster: Cluster, logs: Path) -> list[Any]:
    settings = workspace.settings
    usual_gpus = 0 if settings.device == "cpu" else settings.processes
    wanted = {
        "name": "udg",
        "timeout_min": cluster.minutes,
        # Slurm refuses a request for no GPUs.
        "gpus_per_node": (usual_gpus if cluster.gpus is None else cluster.gpus) or None,
        "cpus_per_task": cluster.cores or CORES_FOR_A_PROCESS * settings.processes,
        "mem_gb": cluster.gigabytes,
        "slurm_partition": cluster.partition,
        "slurm_array_parallelism": cluster.jobs_at_once,
        "stderr_to_stdout": True,
    }
    try:
        executor = submitit.AutoExecutor(logs, cluster.scheduler, slurm_max_num_timeout=MOST_TIMEOUTS)
    except RuntimeError:
        raise InputError("Slurm's commands are not on the PATH. Start udg on the cluster's login node.") from None
    executor.update_parameters(**{key: value for key, value in wanted.items() if value is not None})
    try:
        return executor.map_array(RunJob(), [workspace] * len(runs), runs)
    except FailedJobError as refusal:
        remedy = "Check --partition, --time, --gpus, --cores and --memory."
        raise InputError(f"Slurm refused the jobs. {remedy}\n{str(refusal).strip()}") from None


def _wait(jobs: list[Any]) -> None:
    waiting = jobs
    while waiting:
        time.sleep(SECONDS_BETWEEN_LOOKS)
        before, waiting = waiting, [job for job in waiting if not job.done()]
        if len(waiting) < len(before):
            notice(f"{len(jobs) - len(waiting)} of {len(jobs)} jobs have ended.")


def _failure(job: Any) -> UdgError | None:
    where = f"The log of job {job.job_id} is {job.paths.stdout}"
    try:
        failure = job.result()
    except UncompletedJobError:
        ending = "\n".join((job.stdout() or "").splitlines()[-QUOTED_LINES:])
        return UdgError(f"Its job ended as {job.state}, with no result. {where}, and ends:\n{ending}")
    return failure and type(failure)(f"{failure}\n{where}")

"""`udg run --cluster`, through submitit's local executor and against stand-ins for Slurm's commands."""

import os
from pathlib import Path

import pytest

from tests.helpers import read_json, udg, write_table
from udgcli.stages import cluster

PREEMPTED_ONCE = """
import os, signal
from udgcli.methods.simclr import Simclr

class Own(Simclr):
    def start_step(self, step, data):
        with open("steps", "a") as steps:
            steps.write(str(step))
        if step == 2 and not os.path.exists("preempted"):
            open("preempted", "w").close()
            os.kill(os.getpid(), signal.SIGUSR2)
"""


@pytest.fixture
def grid(monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_BETWEEN_LOOKS", 0.05)
    table = write_table("rows.csv")
    return {"dataset": "table", "source": table, "targets": "west", "methods": "simclr", "steps": 4, "probes": "knn"}


@pytest.fixture
def slurm(monkeypatch):
    """Writes commands that stand in for Slurm's. At first `sbatch` accepts a job, and the others keep their words."""
    folder = Path("bin").resolve()
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def command(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    command("sbatch", 'cp "$1" submitted; echo Submitted batch job 77')
    for name in ("srun", "scancel", "sacct"):
        command(name, f'echo "$@" >> {name}')
    return command


def test_a_preempted_job_resumes_and_the_report_follows(grid):
    Path("own.py").write_text(PREEMPTED_ONCE)
    grid |= {"methods": "own", "variants.own.method": "own.py:Own", "checkpoint_seconds": 0, "label_fractions": 1}
    udg("run", "--cluster", "local", "--gpus", 0, **grid, score_all_layers=False)
    assert Path("steps").read_text() == "01223"
    assert read_json("runs/report/summary.json")


def test_slurm_gets_the_options_and_ctrl_c_cancels_every_job(grid, slurm, monkeypatch):
    def interrupt(jobs):
        raise KeyboardInterrupt

    monkeypatch.setattr(cluster, "_wait", interrupt)
    options = "--partition", "long", "--time", 90, "--gpus", 2, "--memory", 24, "--jobs", 1
    udg("run", "--cluster", "slurm", *options, **grid, seeds="[0,1]", status=1)
    asked = {line.removeprefix("#SBATCH --") for line in Path("submitted").read_text().splitlines()}
    assert {"partition=long", "time=90", "gpus-per-node=2", "mem=24GB", "array=0-1%1"} <= asked
    assert Path("scancel").read_text().split() == ["77_0", "77_1"]


def test_a_job_that_dies_is_reported_with_its_log(grid, slurm, monkeypatch):
    monkeypatch.setattr("submitit.Job._results_timeout_s", 0)
    slurm("sbatch", 'echo "oom-kill event" > "$(dirname "$1")/78_0_log.out"; echo Submitted batch job 78')
    slurm("sacct", "printf 'JobID|State|NodeList\\n78|OUT_OF_MEMORY|node\\n'")
    output = udg("run", "--cluster", "slurm", **grid, status=1)
    assert all(fact in output for fact in ("simclr-west-0", "OUT_OF_MEMORY", "78_0_log.out", "oom-kill event"))


def test_a_refusal_by_slurm_is_quoted(grid, slurm):
    slurm("sbatch", "echo invalid partition specified >&2; exit 1")
    assert "invalid partition" in udg("run", "--cluster", "slurm", **grid, status=2)


def test_a_clusters_options_need_a_cluster():
    assert "--cluster" in udg("run", "--gpus", 0, status=2)

"""SCL's loss weights, temperatures and kernels, swept as DVC experiments in a project of their own.

    python -m benchmarks.ablations [--jobs N]

DVC's cache keeps finished stages, so a sweep that is stopped does not train them again. Delete the project's
folder after changing BASE.
"""

import csv
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.shared import HEADLINE_ONLY, NARROW, RESULTS, WORK, machine, make_parser, write_rows
from udgcli.common.cores import usable_cores
from udgcli.records import Probed, Trained
from udgcli.report.pages.grid.study import ROLE_NAMES
from udgcli.settings import load_settings
from udgcli.stages.probe import headline_means
from udgcli.stages.workspace import Workspace

PROJECT = WORK / "ablations"
IMAGES = RESULTS.parents[1] / "docs/images"
# The project's own grid gives the control, and the spread over seeds that a sweep's differences are read against.
BASE = ("methods=[scl,untrained]", "targets=[warped]", "seeds=[0,1,2]", "steps=200", *NARROW, *HEADLINE_ONLY)
SWEEPS = (
    {"lambda1": "0.5,1.0,2.0", "lambda2": "0.5,1.0,1.5,2.0"},
    {"tau_d": "0.05,0.1,0.5", "tau_s": "0.05,0.1,0.2,0.5"},
    {"kernel": "gaussian,laplacian,linear,polynomial,sigmoid"},
)
SWEPT = [key for sweep in SWEEPS for key in sweep]


def flags(*overrides: str) -> list[str]:
    return [word for override in overrides for word in ("-S", override)]


def run_sweeps(jobs: int) -> None:
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "OMP_NUM_THREADS": str(max(1, usable_cores() // jobs)),
    }

    def run(*words: str) -> None:
        subprocess.run(words, cwd=PROJECT, env=environment, check=True)

    if not (PROJECT / "params.yaml").exists():
        PROJECT.mkdir(parents=True, exist_ok=True)
        run("udg", "init", ".", *flags(*BASE))
    run("git", "config", "user.name", "udg")
    run("git", "config", "user.email", "udg@localhost")
    run("dvc", "repro")
    run("dvc", "queue", "remove", "--all")
    run("dvc", "exp", "remove", "--all-commits")
    for sweep in SWEEPS:
        run("dvc", "exp", "run", "--queue", *flags("methods=[scl]", "seeds=[0]", *map("=".join, sweep.items())))
    run("dvc", "exp", "run", "--run-all", "--jobs", str(jobs))
    run("udg", "report", "--experiments")


def ablation_rows() -> Iterator[dict[str, Any]]:
    """The project's own runs, and then the experiments."""
    settings = load_settings(PROJECT / "params.yaml")
    workspace = Workspace(settings, PROJECT / "out", PROJECT / "data/prepared")
    trained = Trained.read(workspace.folder("pretrain", workspace.grid[0]), "")
    recipe = {key: getattr(trained.settings, key) for key in ("backbone", "steps", "batch_size")}
    recipe["machine"] = machine(trained.hardware, trained.settings.precision)

    def row(kind: str, method: str, seed: int, values: dict[str, Any], scores: dict[str, Any]) -> dict[str, Any]:
        rounded = {role: f"{float(scores[role]):.2f}" for role in ROLE_NAMES}
        # DVC spells 1.0 as 1.
        swept = {key: str(values[key]).removesuffix(".0") for key in SWEPT}
        return {"kind": kind, "method": method, "seed": seed} | swept | rounded | recipe

    for run in workspace.grid:
        scores = headline_means(Probed.read(workspace.folder("probe", run), ""))
        yield row("default", run.method, run.seed, settings.as_dict(), scores)
    with (PROJECT / "runs/report/experiments.csv").open(encoding="utf-8-sig", newline="") as file:
        for found in sorted(csv.DictReader(file), key=lambda found: [found[key] for key in SWEPT]):
            yield row("experiment", found["method"], 0, found, found)


if __name__ == "__main__":
    run_sweeps(make_parser(__doc__).parse_args().jobs)
    write_rows("ablations", ablation_rows())
    for figure in (PROJECT / "runs/report/figures").glob("sweep-*.png"):
        shutil.copy(figure, IMAGES)

"""All that needs a GPU, in one command: the CUDA tests, the speed of a step, and PACS from random weights.

    make gpu PACS=path/to/PACS [MINUTES=10]

The tests and the timings always finish. PACS gets the time that is left, and the same command carries on from there.
Results go to benchmarks/results/gpu-*.csv, and from there into docs/performance.md.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import torch

from benchmarks import speed
from benchmarks.shared import WORK, machine, mean_over_fractions, settings_for, workspace_for, write_rows
from udgcli.common.console import notice
from udgcli.common.errors import Interrupted, UdgError
from udgcli.common.files import hash_json, replacing_file
from udgcli.records import Probed, Trained
from udgcli.stages.grid import failure_summary, run_grid

Rows = list[dict[str, Any]]

# DomCLP keeps its first term alone.
RECIPE = (
    "dataset=images", "backbone=resnet18", "image_size=64", "batch_size=256", "optimizer=muon", "normalize=image",
    "local_crops=4", "augment=randaugment", "randaugment_operations=2", "output_stride=16",
    "domclp.pcl_weight=0", "domclp.pmix_weight=0",
)  # fmt: skip
SCORING = ("probes=linear", "label_fractions=[0.01,0.05,0.1]", "features=backbone", "score_all_layers=false")
# Every run compiles anew, so `compile: graphs` has to save more than this to be worth it.
SECONDS_TO_COMPILE = 60
PACS_TRAINING_ROWS = 6000


@dataclass(frozen=True)
class Plan:
    tests: str = "tests/training/test_cuda.py"
    recipe: tuple[str, ...] = RECIPE
    timed_steps: int = speed.GPU_STEPS
    epochs: int = 100
    methods: tuple[str, ...] = ("untrained", "domclp", "simclr")
    targets: tuple[str, ...] = ("cartoon", "art_painting", "photo", "sketch")
    seeds: tuple[int, ...] = (0, 1, 2)


def run_tests(plan: Plan) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "tests.xml"
        done = subprocess.run([sys.executable, "-m", "pytest", "-q", plan.tests, f"--junitxml={report}"], check=False)
        if done.returncode not in (0, 1):
            raise UdgError(f"pytest could not run {plan.tests}: see its message above.")
        suite = ElementTree.parse(report).getroot()[0]
    tests, failures, errors, skipped = (int(suite.attrib[key]) for key in ("tests", "failures", "errors", "skipped"))
    return [{"passed": tests - failures - errors - skipped, "failed": failures + errors, "skipped": skipped}]


def time_steps(plan: Plan) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        case = speed.Case("recipe", " ".join(plan.recipe), plan.timed_steps)
        settings, store = speed.prepare(case, Path(folder), plan.timed_steps)
        try:
            rates = speed.time_udg(settings, store, [speed.ALONE, "simclr", speed.CAPTURED])
        except RuntimeError:
            traceback.print_exc()
            notice("`compile: graphs` failed, so the eager step is timed without it.")
            rates = speed.time_udg(settings, store, [speed.ALONE, "simclr"])
    return [{"contender": name, "samples_per_second": round(rate)} for name, rate in rates.items()]


def once(name: str, measure: Callable[[Plan], Rows], plan: Plan) -> Rows:
    """Measure, unless this machine has done so before, and store the rows for the docs."""
    this_machine = speed.describe_machine()[0]
    kept = WORK / "gpu" / f"{name}-{hash_json([this_machine, repr(plan)])}.json"
    if not kept.exists():
        rows = [row | {"machine": this_machine} for row in measure(plan)]
        with replacing_file(kept) as partial:
            partial.write_text(json.dumps(rows))
    rows = json.loads(kept.read_text())
    write_rows(f"gpu-{name}", rows)
    return rows


def is_worth_compiling(timings: Rows, plan: Plan) -> bool:
    samples = plan.epochs * PACS_TRAINING_ROWS
    seconds = {row["contender"]: samples / row["samples_per_second"] for row in timings}
    return speed.CAPTURED in seconds and seconds[speed.CAPTURED] + SECONDS_TO_COMPILE < seconds["simclr"]


def train_pacs(plan: Plan, source: str, compile: str) -> None:
    """Seed by seed and target by target, so that whatever is finished can be compared."""
    rows: Rows = []
    for seed, target, method in product(plan.seeds, plan.targets, plan.methods):
        own = [f"source={source}", f"epochs={plan.epochs}", f"compile={compile}", "keep_features=false"]
        cell = [f"methods={method}", f"targets={target}", f"seeds={seed}"]
        workspace = workspace_for("gpu/pacs", settings_for([*plan.recipe, *SCORING, *own, *cell]))
        if failures := run_grid(workspace):
            raise failure_summary(failures)
        trained = Trained.read(workspace.folder("pretrain", workspace.grid[0]), "")
        scored = Probed.read(workspace.folder("probe", workspace.grid[0]), "")
        held_out = [score for score in scored.scores if score["role"] == "ood"]
        row = {"method": method, "domain": target, "seed": seed, "epochs": plan.epochs}
        row |= {"ood": f"{mean_over_fractions(held_out, 'backbone'):.2f}", "seconds": f"{trained.seconds:.1f}"}
        rows.append(row | {"machine": machine(trained.hardware, trained.settings.precision)})
        if method == plan.methods[-1]:
            write_rows("gpu-pacs", rows)


def use_the_gpu(plan: Plan, source: str, minutes: float) -> str:
    """Work until all is done or the time is up, and say which."""
    deadline = time.monotonic() + 60 * minutes
    (tests,) = once("tests", run_tests, plan)
    notice(f"CUDA tests: {tests['passed']} passed, {tests['failed']} failed and {tests['skipped']} were skipped.")
    timings = once("speed", time_steps, plan)
    if not source:
        return "The tests and timings are stored. Give PACS=path to train on PACS as well."
    out_of_time = "The time is up. Run the same command to carry on."
    if time.monotonic() >= deadline:
        return out_of_time
    # As with Ctrl-C, training saves its state and stops.
    alarm = threading.Timer(deadline - time.monotonic(), signal.raise_signal, [signal.SIGINT])
    try:
        alarm.start()
        train_pacs(plan, source, "graphs" if is_worth_compiling(timings, plan) else "false")
    except (Interrupted, KeyboardInterrupt):
        return out_of_time
    finally:
        alarm.cancel()
    return "Every run is finished."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", default="", help="PACS, as a folder or an archive")
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch sees no CUDA device here.")
    if options.source and not Path(options.source).expanduser().exists():
        parser.error(f"There is no {options.source}.")
    try:
        notice(use_the_gpu(Plan(), options.source, options.minutes))
    except UdgError as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    main()

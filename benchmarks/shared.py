"""Running grids, and storing their results."""

import argparse
import csv
import platform
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from PIL import Image

from udgcli import __version__
from udgcli.common.cores import usable_cores
from udgcli.common.errors import Interrupted
from udgcli.common.files import hash_json, replacing_file
from udgcli.kinds import KINDS
from udgcli.records import Probed, Trained
from udgcli.settings import Settings
from udgcli.settings.loading import build_settings, read_overrides
from udgcli.settings.preset_files import read_preset
from udgcli.stages.grid import failure_summary, run_grids
from udgcli.stages.workspace import Run, Workspace

RESULTS = Path(__file__).with_name("results")
WORK = Path("runs/benchmarks")
# The default optimiser and temperatures, where the `pacs` preset has its own.
ADAMW_RECIPE = ("optimizer=adamw", "tau_s=0.2", "simclr.temperature=0.2", "domclp.temperature=0.2")
# The digit presets' network and batch, at a fifth of the defaults' cost for each step.
NARROW = ("backbone=narrow_cnn", "batch_size=128")
HEADLINE_ONLY = ("probes=linear", "label_fractions=1")


def settings_for(overrides: Sequence[str], preset: str | None = None) -> Settings:
    """The built-in defaults, whatever params.yaml says."""
    return build_settings((read_preset(preset) if preset else {}) | read_overrides(overrides))


def workspace_for(name: str, settings: Settings) -> Workspace:
    return Workspace(
        settings, WORK / name, WORK / "data" / hash_json(KINDS[settings.dataset].data_settings(settings))[:8]
    )


def finished_runs(grids: Mapping[str, Settings], jobs: int = 1) -> Iterator[tuple[str, Trained, Probed]]:
    """The grid's name, training record and probe record of every run. Runs that are up to date are not repeated."""
    workspaces = {name: workspace_for(name, settings) for name, settings in grids.items()}
    try:
        outcomes = run_grids(list(workspaces.values()), jobs)
    except (Interrupted, KeyboardInterrupt):
        raise SystemExit("Stopped. Run the same command to carry on.") from None
    for (name, workspace), failures in zip(workspaces.items(), outcomes, strict=True):
        if failures:
            raise failure_summary(failures)
        for run in workspace.grid:
            trained = Trained.read(workspace.folder("pretrain", run), "")
            yield name, trained, Probed.read(workspace.folder("probe", run), "")


def mean_over_fractions(scores: Iterable[Mapping[str, Any]], layer: str = "projection") -> float:
    """Of one layer's scores. Each label fraction counts once, however many folds it has."""
    by_fraction: dict[float, list[float]] = {}
    for score in scores:
        if score["features"] == layer:
            by_fraction.setdefault(score["label_fraction"], []).append(score["accuracy"])
    return mean(map(mean, by_fraction.values()))


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=1, help="runs to work on side by side")
    return parser


def parse_options(description: str | None, names: Iterable[str]) -> argparse.Namespace:
    parser = make_parser(description)
    parser.add_argument("name", choices=list(names))
    where = "PACS, a folder of the tables, or a folder of MNIST's idx files (default: download MNIST)"
    parser.add_argument("--source", "--mnist", default="", help=where)
    return parser.parse_args()


def read_rows(name: str) -> list[dict[str, str]]:
    with (RESULTS / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(name: str, rows: Iterable[dict[str, Any]]) -> None:
    listed = list(rows)
    with replacing_file(RESULTS / f"{name}.csv") as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(listed[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(listed)


def write_noise_picture(path: Path, side: int, random: np.random.Generator) -> None:
    """For timings, which do not depend on what a picture shows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(random.integers(0, 256, (6, 6, 3), np.uint8)).resize((side, side)).save(path)


def processor() -> str:
    description = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", description.read_text()) if description.exists() else None
    return f"{named[1] if named else platform.processor()}, {usable_cores()} cores"


def machine(hardware: str, precision: str) -> str:
    return f"{processor()}; {hardware}; {precision}; udg {__version__}"


def make_learner(name, settings, store, target, device):
    from udgcli.stages.resolve import run_spec
    from udgcli.training.learner import Learner

    return Learner(run_spec(Run(name, target, 0), settings, store, device), store)

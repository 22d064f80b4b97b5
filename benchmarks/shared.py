"""Running grids, and storing their results."""

import csv
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from udgcli.common.cores import usable_cores
from udgcli.common.files import hash_json, replacing_file
from udgcli.settings import Settings
from udgcli.settings.fingerprints import data_settings
from udgcli.settings.loading import build_settings, read_overrides
from udgcli.settings.preset_files import read_preset
from udgcli.stages.grid import failure_summary, run_grid
from udgcli.stages.records import Record, open_record
from udgcli.stages.workspace import Workspace

RESULTS = Path(__file__).with_name("results")
WORK = Path("runs/benchmarks")


def settings_for(overrides: Sequence[str], preset: str | None = None) -> Settings:
    """The built-in defaults, whatever params.yaml says."""
    return build_settings((read_preset(preset) if preset else {}) | read_overrides(overrides))


def workspace_for(name: str, settings: Settings) -> Workspace:
    return Workspace(settings, WORK / name, WORK / "data" / hash_json(data_settings(settings))[:8])


def finished_runs(name: str, settings: Settings, jobs: int = 1) -> list[tuple[Record, Record]]:
    """The training and probe records of a grid. Runs that are up to date are not repeated."""
    workspace = workspace_for(name, settings)
    if failures := run_grid(workspace, jobs):
        raise failure_summary(failures)
    return [
        (
            open_record(workspace.folder("pretrain", run), "pretrain", ""),
            open_record(workspace.folder("probe", run), "probe", ""),
        )
        for run in workspace.grid
    ]


def read_rows(name: str) -> list[dict[str, str]]:
    with (RESULTS / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(name: str, rows: Iterable[dict[str, Any]]) -> None:
    listed = list(rows)
    with replacing_file(RESULTS / f"{name}.csv") as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(listed[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(listed)


def processor() -> str:
    description = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", description.read_text()) if description.exists() else None
    return f"{named[1] if named else platform.processor()}, {usable_cores()} cores"

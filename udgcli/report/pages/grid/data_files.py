"""The files that other programs read: the CSVs and metrics.json."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from udgcli.common.files import write_json
from udgcli.common.text import spreadsheet_text
from udgcli.report.pages.grid.comparisons import compare
from udgcli.report.pages.grid.means import by_seed, overall_target
from udgcli.report.pages.grid.study import Study
from udgcli.report.toolkit.measure import ACCURACY

METRICS_VERSION = 1
# With a space, which no variant's name has.
METRIC_KEY = "ranked by"
# DVC's own templates draw one line for each file, and curves.csv needs one for each run.
CURVES_TEMPLATE = "curves.vega.json"


def write_data_files(study: Study, folder: Path) -> None:
    write_csv(study.scores, folder / "results.csv")
    write_csv(compare(study), folder / "comparisons.csv")
    write_csv(_curves(study), folder / "curves.csv")
    shutil.copyfile(Path(__file__).with_name("templates") / CURVES_TEMPLATE, folder / CURVES_TEMPLATE)
    write_json(folder / "metrics.json", _metrics(study))


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    safe = {}
    for name in frame.select_dtypes(exclude="number"):
        cells = [cell for cell in frame[name].unique() if isinstance(cell, str)]
        if risky := {cell: spreadsheet_text(cell) for cell in cells if spreadsheet_text(cell) != cell}:
            safe[name] = frame[name].replace(risky)
    frame.assign(**safe).to_csv(path, index=False, lineterminator="\n", errors="backslashreplace")


def _curves(study: Study) -> pd.DataFrame:
    """Every run's total loss, for `dvc plots`."""
    rows = [
        (step, loss, run.key)
        for run in study.runs
        for step, loss in pd.read_csv(run.history, usecols=["step", "loss"]).itertuples(index=False)
    ]
    return pd.DataFrame(rows, columns=["step", "loss", "run"])


def _metrics(study: Study) -> dict[str, Any]:
    """One mean for each method and role, and no more, since `dvc exp show` gives every number a column."""
    means = by_seed(study.headline_scores, study)
    overall = means[means.target == overall_target(study)].groupby(["method", "role"], sort=False)
    metrics: dict[str, Any] = {"format_version": METRICS_VERSION}
    if study.measure != ACCURACY:
        metrics[METRIC_KEY] = study.measure.name
    for (method, role), score in overall[study.measure.name].mean().items():
        metrics.setdefault(method, {})[role] = round(score, study.measure.decimals + 3)
    if study.missing:
        metrics["missing_runs"] = len(study.missing)
    return metrics

"""The files that other programs read: the CSVs and metrics.json."""

from pathlib import Path
from typing import Any

import pandas as pd

from udgcli.common.files import write_json
from udgcli.common.text import spreadsheet_text
from udgcli.report.means import by_seed, overall_target
from udgcli.report.study import Study

METRICS, METRICS_VERSION = "metrics.json", 1


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    safe = {
        name: frame[name].replace({cell: spreadsheet_text(cell) for cell in cells if isinstance(cell, str)})
        for name in frame.select_dtypes(exclude="number")
        if len(cells := frame[name].unique())
    }
    frame.assign(**safe).to_csv(path, index=False, lineterminator="\n")


def curves(study: Study) -> pd.DataFrame:
    """Every run's total loss, for `dvc plots`."""
    rows = [
        (step, loss, run.key)
        for run in study.runs
        for step, loss in pd.read_csv(run.history, usecols=["step", "loss"]).itertuples(index=False)
    ]
    return pd.DataFrame(rows, columns=["step", "loss", "run"])


def write_metrics(study: Study, folder: Path) -> None:
    """Three means for each method and no more, since `dvc exp show` gives every number a column."""
    means = by_seed(study.headline_scores, study)
    overall = means[means.target == overall_target(study)].groupby(["method", "role"], sort=False).accuracy.mean()
    metrics: dict[str, Any] = {"format_version": METRICS_VERSION}
    for (method, role), accuracy in overall.items():
        metrics.setdefault(method, {})[role] = round(accuracy, 4)
    if study.missing:
        metrics["missing_runs"] = len(study.missing)
    write_json(folder / METRICS, metrics)

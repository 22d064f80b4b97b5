"""Reading the settings and scores of DVC's experiments."""

from typing import Any

from udgcli.common.errors import InputError
from udgcli.report.pages.grid.data_files import METRIC_KEY
from udgcli.report.pages.grid.study import ROLES
from udgcli.report.pages.grid.sweeps.finder import Experiment, Experiments
from udgcli.settings.loading import default_values
from udgcli.settings.methods import METHODS

REMEDY = "Queue some with `dvc exp run --queue -S lambda2=0.5,1,1.5`, and run them with `dvc exp run --run-all`."


def read_experiments() -> Experiments:
    """The experiments of the current commit, newest first."""
    from dvc.api import exp_show
    from dvc.exceptions import DvcException

    try:
        rows = exp_show()
    except DvcException as error:
        raise InputError(f"--experiments needs a DVC project with a commit, as `udg init` makes: {error}") from None
    return experiments_from(rows)


def experiments_from(rows: list[dict[str, Any]]) -> Experiments:
    finished, unfinished = [], []
    # The workspace and the commit are no experiments, and their scores may be older than their settings.
    for row in (row for row in rows if row["typ"] != "baseline"):
        name, state = str(row["Experiment"] or row["rev"]), (row.get("State") or "").lower()
        variants = [key for key in row if key.startswith("variants.") and row[key] is not None]
        names = dict.fromkeys([*METHODS, *(key.split(".")[1] for key in variants)])
        scores = {method: found for method in names if (found := _scores(row, method))}
        if scores and state in ("", "success"):
            settings = {key: _text(row[key]) for key in [*default_values(), *variants] if key in row}
            finished.append(Experiment(name, settings, scores, row.get(METRIC_KEY) or "accuracy"))
        else:
            unfinished.append(f"{name} ({state or 'no scores'})")
    if not finished:
        raise InputError(f"The current commit has no finished DVC experiment with scores. {REMEDY}")
    return Experiments(finished, unfinished)


def _scores(row: dict[str, Any], method: str) -> dict[str, float]:
    cells = {role: row.get(f"{method}.{role}") for role in ROLES}
    return {role: cell for role, cell in cells.items() if isinstance(cell, float)}


def _text(value: Any) -> str:
    """DVC gives every number as a float, and a list as Python prints it, where [0] and ['0'] are one setting."""
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value).replace("'", "") if str(value).startswith("[") else str(value)

"""Unsupervised domain generalization. `fit` makes a model, `run` compares methods, and `load_bundle` opens a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from udgcli.common.errors import InputError
from udgcli.common.version import __version__

if TYPE_CHECKING:
    import pandas as pd

    from udgcli.datasets.tables.class_file import Classes
    from udgcli.deploy.bundle import Bundle
    from udgcli.stages.estimators import Classifier, Regressor

__all__ = ["Classifier", "InputError", "Regressor", "__version__", "fit", "load_bundle", "run"]


def fit(
    source: "str | Path | pd.DataFrame",
    to: "str | Path",
    *,
    classes: "Classes | None" = None,
    labels: "str | Path | None" = None,
    effort: str = "normal",
    offline: bool = False,
    onnx: bool = False,
    time_limit: float | None = None,
    **settings: Any,
) -> "Bundle":
    """Make the best model for a new site, as `udg fit` does.

    Args:
        source: The training data: a path, or a DataFrame.
        to: The folder for the model and its card.
        classes: The classes' names, a dictionary of their descriptions, or a table of `class` and `description`.
            Images need no labels beside them. Samples that are labelled as another class are left out.
        labels: A file of `id` and `label`, as `Bundle.suggest` prepares it.
        effort: quick, normal, or full for slower members too.
        offline: Download nothing.
        onnx: Also write the model as one ONNX graph, and predict.py, which runs that without udg.
        time_limit: Keep the best model that this many seconds allow.
        settings: Keys of params.yaml. A section is a dictionary, as in `domclp={"clusters": [7]}`.

    Returns:
        The saved bundle.

    Raises:
        InputError: For a mistake in the data or the settings.

    Example:
        >>> model = udgcli.fit("patients.csv", "model", label_column="diagnosis")
    """
    from udgcli.stages.fit import Options
    from udgcli.stages.python import fit_from_python

    return fit_from_python(
        source, to, settings, Options(effort, offline, onnx, time_limit, classes, [Path(labels)] if labels else [])
    )


def run(
    out: "str | Path" = "runs", *, params: "str | Path | None" = None, jobs: int = 1, **settings: Any
) -> "pd.DataFrame":
    """Compare methods as `udg run` does, and write the report.

    Args:
        out: The folder for the runs and the report.
        params: A params.yaml to start from.
        jobs: Runs to work on side by side. Above 1, call this under `if __name__ == "__main__":`.
        settings: Keys of params.yaml, which override the file's. `source` is a path or a DataFrame. Without `targets`,
            each of its domains is held out in turn.

    Returns:
        The rows of results.csv.

    Raises:
        InputError: For a mistake in the data or the settings.

    Example:
        >>> scores = udgcli.run("runs", source="patients.csv", methods=["raw", "scl"])
    """
    from udgcli.stages.python import run_grid_from_python

    return run_grid_from_python(out, params, jobs, settings)


def load_bundle(path: "str | Path", device: str = "cpu") -> "Bundle":
    """Open a folder written by `udg fit`, `udg export` or `udg adapt`.

    Args:
        path: The bundle's folder.
        device: Where its networks run: cpu, mps, cuda, cuda:N or auto.

    Returns:
        The bundle, whose methods predict, embed, check, evaluate, suggest and adapt.

    Example:
        >>> labels = udgcli.load_bundle("model").predict("new_site.csv")
    """
    from udgcli.deploy.bundle import Bundle

    return Bundle.load(path, device)


def __getattr__(name: str) -> Any:
    """The estimators are imported on first use, since they need scikit-learn and pandas."""
    if name not in ("Classifier", "Regressor"):
        raise AttributeError(f"module 'udgcli' has no attribute '{name}'")
    from udgcli.stages import estimators

    return getattr(estimators, name)

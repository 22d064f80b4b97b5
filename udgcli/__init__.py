"""Unsupervised domain generalization. `fit` makes a model, `run` compares methods, and `load_bundle` opens a model."""

from typing import TYPE_CHECKING, Any

from udgcli.common.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from udgcli.deploy.bundle import Bundle

__version__ = "0.3.0"
__all__ = ["InputError", "fit", "load_bundle", "run"]


def fit(
    source: "str | Path | pd.DataFrame",
    to: "str | Path",
    *,
    effort: str = "normal",
    offline: bool = False,
    onnx: bool = False,
    **settings: Any,
) -> "Bundle":
    """Make the best model for a new site as `udg fit` does, write it and its card to the folder `to`, and return it.

    `settings` are the keys of params.yaml. A mistake raises `InputError`.
    """
    from udgcli.stages.python import fit_from_python

    return fit_from_python(source, to, settings, effort, offline, onnx)


def run(
    out: "str | Path" = "runs", *, params: "str | Path | None" = None, jobs: int = 1, **settings: Any
) -> "pd.DataFrame":
    """Run a grid as `udg run` does, write its report under `out`, and return the rows of results.csv.

    `settings` are the keys of params.yaml, on top of the file `params` if one is given. A section is a dictionary, as
    in `domclp={"clusters": [7]}`. `source` is a path or a DataFrame. Without `dataset` it is read as `udg init` reads
    it, and without `targets` each of its domains is held out in turn. A mistake raises `InputError`.
    """
    from udgcli.stages.python import run_grid_from_python

    return run_grid_from_python(out, params, jobs, settings)


def load_bundle(path: "str | Path", device: str = "cpu") -> "Bundle":
    """Open a folder written by `udg fit`, `udg export` or `udg adapt`."""
    from udgcli.deploy.bundle import Bundle

    return Bundle.load(path, device)

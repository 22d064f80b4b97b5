"""What the Python interface adds to the stages: values in place of text, and a DataFrame as the source."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from udgcli.common.console import without_repeats
from udgcli.common.errors import InputError, UdgError, explain
from udgcli.common.files import hash_json, replacing_file, state_folder
from udgcli.datasets.tables.columnar import write_frame
from udgcli.deploy.bundle import Bundle
from udgcli.settings.loading import as_overrides, read_params
from udgcli.settings.schema import flatten
from udgcli.stages.fit import Options, fit
from udgcli.stages.grid import failure_summary, run_grid
from udgcli.stages.outputs import REPORT, check_outputs
from udgcli.stages.planning import plan_grid
from udgcli.stages.report import gather, write
from udgcli.stages.workspace import Workspace


def run_grid_from_python(out: str | Path, params: str | Path | None, jobs: int, given: dict[str, Any]) -> pd.DataFrame:
    out = Path(out)
    with explained(), without_repeats(), plain_settings(given, out) as changes:
        values = read_params(Path(params)) if params else {}
        workspace = Workspace(plan_grid(values | as_overrides(changes), out / "data"), out, out / "data")
        check_outputs(workspace, REPORT)
        if failures := run_grid(workspace, jobs):
            raise failure_summary(failures)
        study = gather(workspace, partial=False)
        write(workspace, study)
    return study.scores


def fit_from_python(source: Any, to: str | Path, given: dict[str, Any], options: Options) -> Bundle:
    with explained(), plain_settings(given | {"source": source}, _frame_folder(to)) as values:
        if not isinstance(path := values.pop("source"), str):
            raise InputError("`source` should be a path or a pandas DataFrame.")
        return fit(Path(path), Path(to), values, options)[0]


def _frame_folder(to: str | Path) -> Path:
    return state_folder() / "fit" / hash_json(str(Path(to).absolute()))[:12]


@contextmanager
def plain_settings(given: Mapping[str, Any], folder: Path) -> Iterator[dict[str, Any]]:
    """Keyword arguments as the values of params.yaml.

    A DataFrame is saved in `folder` and read as any table is. Then it is removed, so that only the store remains,
    which holds no column that is left out.
    """
    if not isinstance(frame := given.get("source"), pd.DataFrame):
        yield flatten(plain_values(given))
        return
    if frame.empty:
        raise InputError("The DataFrame has no rows. Give at least one.")
    path = (folder / ".udg-source" / "DataFrame.parquet").absolute()
    with replacing_file(path) as partial:
        write_frame(frame, partial)
    try:
        yield flatten(plain_values({**given, "source": path}))
    finally:
        path.unlink(missing_ok=True)


def plain_values(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): plain_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain_values(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist() if hasattr(value, "tolist") else value


@contextmanager
def explained() -> Iterator[None]:
    """A missing file or full memory raises what the command line would print."""
    try:
        yield
    except UdgError:
        raise
    except Exception as error:
        if failure := explain(error):
            raise failure from error
        raise

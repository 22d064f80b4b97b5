"""The options that every stage takes."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from udgcli.stages.workspace import Workspace

DEFAULT_OUT, DVC_OUT, DVC_DATA = Path("runs"), Path("out"), Path("data/prepared")

Params = Annotated[Path | None, Option(metavar="FILE", help="The settings.", show_default="params.yaml, if it exists")]
Overrides = Annotated[
    list[str] | None, Option("-S", "--set-param", metavar="KEY=VALUE", help="Change one setting. Repeatable.")
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for runs and the report.")]
Data = Annotated[Path | None, Option(metavar="DIR", help="The prepared store.", show_default="OUT/data")]
Method = Annotated[str | None, Option(help="The method or variant.", show_default="the first of `methods`")]
Target = Annotated[str | None, Option(help="The held-out domain, or none.", show_default="the first of `targets`")]
Seed = Annotated[int | None, Option(min=0, help="The seed.", show_default="the first of `seeds`")]


def found_out() -> Path:
    """Where the results are: in the folder of `udg run`, or else in that of `dvc repro`."""
    return DVC_OUT if DVC_OUT.is_dir() and not DEFAULT_OUT.exists() else DEFAULT_OUT


def find_run(name: Path) -> Path:
    """A run's pretrain folder, from its path or from its key alone."""
    places = [name, *(out / "pretrain" / name for out in (DEFAULT_OUT, DVC_OUT) if len(name.parts) == 1)]
    return next((place for place in places if place.is_dir()), name)


def open_workspace(
    params: Path | None, overrides: list[str] | None, out: Path, data: Path | None, **cell: str | int | None
) -> "Workspace":
    """`cell` holds --method, --target and --seed, each of which narrows its list to that one value."""
    from udgcli.settings.loading import build_settings, read_values
    from udgcli.stages.planning import plan_grid
    from udgcli.stages.workspace import Workspace

    store = data or out / "data"
    settings = plan_grid(read_values(params, overrides or ()), store)
    if cell:
        chosen = {
            f"{name}s": getattr(settings, f"{name}s")[:1] if value is None else [value] for name, value in cell.items()
        }
        settings = build_settings(settings.as_dict() | chosen)
    given = [("--params", params), *(("-S", override) for override in overrides or ())]
    given += [("--out", None if out == DEFAULT_OUT else out), ("--data", data)]
    flags = shlex.join(str(word) for pair in given if pair[1] is not None for word in pair)
    return Workspace(settings, out, store, flags)

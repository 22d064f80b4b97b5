"""The command that makes a model."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from udgcli.cli.options import Overrides


def fit(
    source: Annotated[Path, Argument(metavar="SOURCE", help="Your table, images, time series, texts or graphs.")],
    to: Annotated[Path, Option(metavar="BUNDLE", help="The folder for the model and its card.")],
    classes: Annotated[
        str | None,
        Option(metavar="NAMES|FILE", help="As in dog,horse, or a table of class and description. Needs no labels."),
    ] = None,
    labels: Annotated[
        list[Path] | None, Option(metavar="FILE", help="The file from `udg suggest`, filled in. Repeatable.")
    ] = None,
    overrides: Overrides = None,
    effort: Annotated[str, Option(help="quick, normal, or full for slower members too.")] = "normal",
    offline: Annotated[bool, Option("--offline", help="Download nothing, and train from scratch.")] = False,
    onnx: Annotated[bool, Option("--onnx", help="Also write model.onnx, and predict.py to run it.")] = False,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Keep the best model that this much time allows.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores and the weights as JSON.")] = False,
) -> None:
    """Make the best model for a new site: try several members with each site held out, and weight them."""
    from udgcli.cli.display import show_table
    from udgcli.common.text import printable
    from udgcli.settings.loading import read_overrides
    from udgcli.stages.fit import Options, fit

    options = Options(effort, offline, onnx, time_limit, classes, labels or ())
    _, card = fit(source, to, read_overrides(overrides or ()), options)
    if as_json:
        return typer.echo(json.dumps(card.as_dict(), indent=2))
    if table := card.short_table():
        show_table(table.header, (row.cells for row in table.rows))
    for line in ("", *card.lines(), f"Wrote {to}. Its card is {to / 'card.html'}"):
        typer.echo(printable(line))

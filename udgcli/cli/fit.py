"""The command that makes a model."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from udgcli.cli.options import Overrides


def fit(
    source: Annotated[Path, Argument(metavar="SOURCE", help="Your images, table or graphs.")],
    to: Annotated[Path, Option(metavar="BUNDLE", help="The folder for the model and its card.")],
    overrides: Overrides = None,
    effort: Annotated[str, Option(help="normal, or full for slower candidates too.")] = "normal",
    offline: Annotated[bool, Option("--offline", help="Download nothing, and train from scratch.")] = False,
    onnx: Annotated[bool, Option("--onnx", help="Also write model.onnx, checked against onnxruntime.")] = False,
) -> None:
    """Make the best model for a new site: try several with each site held out, and keep the winner."""
    from udgcli.cli.display import show_table
    from udgcli.common.text import printable
    from udgcli.settings.loading import read_overrides
    from udgcli.stages.fit import fit

    _, card = fit(source, to, read_overrides(overrides or ()), effort, offline, onnx)
    if card.results:
        table = card.candidates(card.results)
        show_table(table.header[:2], (row.cells[:2] for row in table.rows))
    warnings = [f"Warning: {warning}" for warning in card.warnings()]
    for line in ("", *card.finding(), *warnings, f"Wrote {to}. Its card is {to / 'card.html'}"):
        typer.echo(printable(line))

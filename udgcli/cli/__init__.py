"""The `udg` command. Each command parses its options, calls one function and shows the result.

Commands import their stage when they run, so that `udg --help` answers at once.
"""

import atexit
import gc
import io
import sys
from collections.abc import Callable

import typer

from udgcli import __version__
from udgcli.cli import deploy, fit, new_site, project, stages
from udgcli.cli.failures import explained

app = typer.Typer(
    help="Unsupervised domain generalization for tables, images, time series, texts and graphs: learn from several "
    "sites with few labels, and see how the model holds up at one that it never saw. Start with `udg demo` and "
    "`udg fit`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Project": (project.demo, fit.fit, project.init, stages.run, project.list_choices, project.clean),
    "Stages": (stages.configure, stages.prepare_data, stages.pretrain, stages.extract, stages.probe, stages.report),
    "Using a model": (deploy.export, deploy.embed, deploy.predict),
    "At a new site": (new_site.check, new_site.evaluate, new_site.suggest, new_site.adapt),
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        _name = _command.__name__.removesuffix("_choices").replace("_", "-")
        app.command(_name, rich_help_panel=_panel)(explained(_command))


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"udg {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    pass


def main() -> None:
    # Importing torch makes about a million objects that live to the end. Searching them for cycles, during the import
    # and again on exit, would cost every stage a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not end a finished stage.
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="udg")

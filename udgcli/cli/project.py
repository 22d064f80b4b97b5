"""The commands that start a project and tidy it."""

from pathlib import Path
from typing import Annotated

import typer

from udgcli.cli.options import Overrides


def demo(directory: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write to.")]) -> None:
    """Write small made-up data of every kind, each with a new site, to try udg on. It downloads nothing."""
    import shlex

    from udgcli.cli.display import show_table
    from udgcli.common.text import printable
    from udgcli.stages.demo import CONTENTS, DISCLAIMER, write_demo

    write_demo(directory)
    show_table(["Wrote", ""], CONTENTS.items(), text_columns=2)
    typer.echo(f"\n{DISCLAIMER} To make a first model:")
    typer.echo(f"  cd {printable(shlex.quote(str(directory)))} && udg fit patients.csv --to model")


def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The new project's folder.")],
    preset: Annotated[str | None, typer.Option(metavar="NAME", help="Start from a preset; see `udg list`.")] = None,
    source: Annotated[Path | None, typer.Option(metavar="PATH", help="Your data, as `udg fit` takes it.")] = None,
    overrides: Overrides = None,
) -> None:
    """Make a project folder in which `dvc repro` works at once."""
    import shlex

    from udgcli.cli.display import show_table
    from udgcli.common.text import printable
    from udgcli.stages.init import init

    project = init(directory, preset, source, overrides or ())
    for note in project.notes:
        typer.echo(printable(note))
    if project.domains:
        show_table(["domain", "slug (for targets)", "samples"], project.domains, text_columns=2)
    settings = project.settings
    runs = len(settings.methods) * len(settings.targets) * len(settings.seeds)
    typer.echo(f"\nMade {printable(str(directory))}, with a grid of {runs} runs. Check its params.yaml, then:")
    typer.echo(f"  cd {printable(shlex.quote(str(directory)))} && dvc repro")
    typer.echo("`udg run` does the same in one process, with no DVC cache, and is faster on a large grid.")


def list_choices() -> None:
    """Methods, presets and augmentation policies, one line each."""
    from udgcli.cli.display import show_table
    from udgcli.settings.methods import METHODS
    from udgcli.settings.preset_files import preset_summaries
    from udgcli.stages.workspace import view_summaries

    methods = {name: entry.idea for name, entry in METHODS.items()}
    for title, summaries in (("Method", methods), ("Preset", preset_summaries()), ("Policy", view_summaries())):
        show_table([title, ""], summaries.items(), text_columns=2)
        typer.echo()


def clean() -> None:
    """Remove .udg, with its copies of your data, its caches and the checkpoints of stopped runs."""
    from rich.filesize import decimal

    from udgcli.common.state import remove_state
    from udgcli.common.text import printable

    sizes = remove_state()
    for folder, size in sizes.items():
        typer.echo(printable(f"Removed {folder}, which held {decimal(size)}."))
    if not sizes:
        typer.echo("There is no .udg here, so nothing was removed.")

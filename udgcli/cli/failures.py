"""Turning expected failures into one message and an exit status."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

from udgcli.common.console import without_repeats
from udgcli.common.errors import Interrupted, explain
from udgcli.common.text import printable


def explained(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def wrapped(**options: Any) -> None:
        try:
            with without_repeats():
                return command(**options)
        except (BrokenPipeError, typer.Exit):
            raise
        except Exception as error:
            if (failure := explain(error)) is None:
                raise
        except KeyboardInterrupt:
            failure = Interrupted("Stopped. Run the same command to carry on.")
        typer.echo(printable(str(failure) if isinstance(failure, Interrupted) else f"Error: {failure}"), err=True)
        raise typer.Exit(failure.exit_status)

    return wrapped

"""Turning expected failures into one message and an exit status."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

from udgcli.common.errors import Interrupted, UdgError, explain_os_error
from udgcli.common.text import printable


def explained(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def wrapped(**options: Any) -> None:
        try:
            return command(**options)
        except UdgError as error:
            failure = error
        except BrokenPipeError:
            raise
        except OSError as error:
            failure = explain_os_error(error)
        except KeyboardInterrupt:
            failure = Interrupted("Stopped. Run the same command to carry on.")
        typer.echo(printable(str(failure) if isinstance(failure, Interrupted) else f"Error: {failure}"), err=True)
        raise typer.Exit(failure.exit_status)

    return wrapped

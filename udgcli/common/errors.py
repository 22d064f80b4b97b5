"""Failures that end in one message instead of a traceback."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class UdgError(Exception):
    """A failure whose message names the cause and the remedy."""

    exit_status = 1


class InputError(UdgError):
    """A mistake in the user's settings or files."""

    exit_status = 2


class Interrupted(UdgError):
    """Training was stopped by a signal, after saving its state."""

    exit_status = 1


def some(names: Iterable[object], limit: int = 8) -> str:
    """List the first few names, and count the rest."""
    listed = [str(name) for name in names]
    rest = len(listed) - limit
    return ", ".join(listed[:limit]) + (f" and {rest} more" if rest > 0 else "")


def unknown(what: str, name: str, choices: Iterable[str], hint: str = "") -> InputError:
    """The error for a name that is not among `choices`, suggesting the nearest one."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.55)
    suggestion = f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""
    return InputError(f"Unknown {what} '{name}'.{suggestion} {hint or f'Choose from: {some(by_folded.values(), 40)}.'}")


def explain_os_error(error: OSError) -> UdgError:
    where = f" ({error.filename})" if error.filename else ""
    # NumPy reports a short write in words alone.
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "requested and" in str(error):
        return UdgError(
            f"There is no room to write{where}: {error.strerror or error}. Finished outputs are whole. "
            "Free some space, and run the same command to carry on."
        )
    is_path = isinstance(
        error, FileNotFoundError | FileExistsError | NotADirectoryError | IsADirectoryError | PermissionError
    )
    if is_path:
        return InputError(f"{error.strerror}{where}. Check that path and its permissions.")
    return UdgError(f"{error.strerror or error}{where}.")

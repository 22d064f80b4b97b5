"""Failures that end in one message instead of a traceback."""

import errno
import re
import traceback
from collections.abc import Iterable
from difflib import get_close_matches

_NO_MEMORY = re.compile("out of memory|allocate memory|not enough memory|ALLOC_FAILED|bad_alloc|Invalid buffer size")
USER_FILES: set[str] = set()
"""The files of the user's own code that have been loaded. An error in one keeps its traceback."""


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


def explain(error: BaseException) -> UdgError | None:
    """The message for a failure that is no fault in code. None where a traceback serves better."""
    if isinstance(error, UdgError):
        return error
    is_full = isinstance(error, OSError) and error.errno == errno.ENOMEM
    # torch raises a RuntimeError, in other words on each device.
    is_full |= isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))
    if is_full or isinstance(error, MemoryError):
        return InputError(
            "Memory ran out. Lower `batch_size` first, then `input_size` or `image_size`, then any size of the "
            "method's that you raised, and --jobs."
        )
    return explain_os_error(error) if isinstance(error, OSError) and not _is_from_user_code(error) else None


def _is_from_user_code(error: BaseException) -> bool:
    return any(frame.f_code.co_filename in USER_FILES for frame, _ in traceback.walk_tb(error.__traceback__))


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
    if is_path or error.errno == errno.EROFS:
        return InputError(f"{error.strerror}{where}. Check that path and its permissions.")
    return UdgError(f"{error.strerror or error}{where}.")

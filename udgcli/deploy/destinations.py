"""The one rule on `--to FILE`: udg replaces only its own unedited output, and never a file that it reads."""

import csv
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from udgcli.common.errors import InputError
from udgcli.common.files import check_writable
from udgcli.common.text import spreadsheet_text
from udgcli.common.written import is_unedited_output, writing_output

_REFUSAL = "was edited, or udg did not write it. Choose another file, or pass --force to replace it."


def check_suffix(destination: Path, *suffixes: str) -> str:
    """The destination's ending, in lower case."""
    if destination.suffix.lower() not in suffixes:
        raise InputError(f"--to must end in {' or '.join(suffixes)}, and is {destination}.")
    return destination.suffix.lower()


def check_file(destination: Path, inputs: Iterable[Path], force: bool = False, refusal: str = "") -> None:
    """Refuse, before any work, a file that must not be replaced or cannot be written.

    `inputs` are the files and folders that the command reads. `force` gives up any file but an input.
    `refusal` follows the name of a file that is kept.
    """
    if destination.is_dir():
        raise InputError(f"{destination} is a folder. Give the name of a file to write.")
    if destination.exists():
        folder = None
        for path in filter(os.path.exists, inputs):
            if destination.samefile(path):
                raise InputError(f"--to would overwrite the input {path}. Choose another file.")
            folder = path if _lies_in(destination, path) else folder
        if destination.stat().st_size and not is_unedited_output(destination):
            if folder:
                raise InputError(f"--to would overwrite {destination}, part of the input {folder}. Choose another.")
            if not force:
                raise InputError(f"{destination} {refusal or _REFUSAL}")
    nearest = next(folder for folder in destination.absolute().parents if folder.exists())
    check_writable(nearest, "Choose another --to.")


def _lies_in(file: Path, folder: Path) -> bool:
    # As named and as resolved, since either may pass through a link.
    return any(parent.samefile(folder) for parent in (*file.resolve().parents, *Path(os.path.abspath(file)).parents))  # noqa: PTH100


@contextmanager
def writing_csv(destination: Path, encoding: str = "utf-8") -> Iterator[Callable[[Iterable[Sequence[Any]]], None]]:
    """Yield a function that appends rows. Text stays text in a spreadsheet, and NaN is an empty cell."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return spreadsheet_text(value)
        return "" if value != value else value

    with (
        writing_output(destination) as partial,
        partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        yield lambda rows: writer.writerows(map(cell, row) for row in rows)

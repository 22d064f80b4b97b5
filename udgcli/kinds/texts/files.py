"""Files that hold one text each."""

from collections.abc import Sequence

from udgcli.common.errors import InputError
from udgcli.datasets import formats, limits
from udgcli.datasets.encoding import find_encoding
from udgcli.datasets.files.entries import Entry, file_name
from udgcli.datasets.tables.table import Table
from udgcli.kinds.texts.words import count_words, tidy_text
from udgcli.settings.data import SourceSettings

FILES_TRIED = 20


class Unreadable(InputError):
    """One file is broken, which `skip_unreadable` passes over."""


def is_text_file(path: str) -> bool:
    return path.lower().endswith(".txt") and not formats.is_paperwork(file_name(path))


def find_file_column(table: Table, settings: SourceSettings) -> str | None:
    """A manifest's column of .txt files."""
    names = table.columns if settings.path_column == "auto" else filter(None, [table.find(settings.path_column)])
    for name in names:
        cells = table.columns[name].written
        first = [] if cells is None else cells[:FILES_TRIED].to_pylist()
        if 2 * sum(map(is_text_file, first)) > len(first):
            return name
    return None


def read_text(file: Entry, encoding: str) -> str:
    try:
        with file.open() as opened:
            content = opened.read(limits.TEXT_FILE_BYTES + 1)
    except InputError:
        raise
    except Exception as error:  # Each archive format has errors of its own.
        raise Unreadable(getattr(error, "strerror", None) or str(error)) from None
    if len(content) > limits.TEXT_FILE_BYTES:
        raise Unreadable(f"it is past the limit of {limits.TEXT_FILE_BYTES:,} bytes")
    is_ascii = content.isascii() and b"\0" not in content
    try:
        return tidy_text(content.decode("ascii" if is_ascii else find_encoding(content, encoding, file.id)))
    except InputError:
        raise Unreadable("it is not text in UTF-8, or in the `encoding`") from None


def hold_words(files: Sequence[Entry], encoding: str) -> bool:
    """Whether most of a few of these files, evenly spaced, hold words rather than numbers."""
    votes = []
    for file in files[:: max(1, len(files) // FILES_TRIED)]:
        try:
            start = read_text(file, encoding)[:500]
        except Unreadable:
            continue
        if start:
            votes.append(2 * count_words(start) > len(start.split()))
    return 2 * sum(votes) > len(votes)

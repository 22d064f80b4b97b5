"""Which files in a folder of the user's are udg's own output, and still as udg wrote them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from udgcli.common.files import hash_file, hash_json, replacing_file

# One hash a line. It lies beside the outputs, so it moves with them and outlives `udg clean`.
LEDGER = ".udg-written"


@contextmanager
def writing_output(destination: Path) -> Iterator[Path]:
    """Like `replacing_file`, and note the content, so that a later command may replace it."""
    with replacing_file(destination) as partial:
        yield partial
        entry = _entry(destination.name, partial)
        if entry not in _entries(destination):
            # Appending is safe beside other processes, and keeps the old file's entry in case the renaming fails.
            with destination.with_name(LEDGER).open("ab") as ledger:
                ledger.write(entry + b"\n")


def is_unedited_output(path: Path) -> bool:
    return _entry(path.name, path) in _entries(path)


def _entry(name: str, content: Path) -> bytes:
    return hash_json([name, hash_file(content)]).encode()


def _entries(beside: Path) -> list[bytes]:
    ledger = beside.with_name(LEDGER)
    return ledger.read_bytes().split() if ledger.is_file() else []

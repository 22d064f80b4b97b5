"""The files of a folder or an archive that may hold graphs."""

from udgcli.common.errors import InputError
from udgcli.datasets import formats, limits
from udgcli.datasets.encoding import find_encoding
from udgcli.datasets.files.entries import Entry, file_name
from udgcli.kinds.graphs.parsed import Unreadable


def may_hold_graphs(path: str) -> bool:
    return formats.is_matrix(path) and not formats.is_paperwork(file_name(path))


def read_bytes(file: Entry) -> bytes:
    try:
        with file.open() as opened:
            content = opened.read(limits.GRAPH_FILE_BYTES + 1)
    except InputError:
        raise
    except Exception as error:  # Each archive format has errors of its own.
        raise Unreadable(getattr(error, "strerror", None) or str(error)) from None
    limits.check_limit(file.id, len(content), limits.GRAPH_FILE_BYTES, "bytes", "Use a smaller one.")
    return content


def decode(content: bytes, encoding: str, name: str) -> str:
    is_ascii = content.isascii() and b"\0" not in content
    try:
        return content.decode("ascii" if is_ascii else find_encoding(content, encoding, name))
    except InputError:
        raise Unreadable("it is not text") from None

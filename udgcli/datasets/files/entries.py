"""A file on disk or inside an archive."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from udgcli.common.errors import InputError
from udgcli.datasets.encoding import LEGACY, find_encoding

DICOM_HEADER_BYTES = 132


class Entry(Protocol):
    id: str
    """The POSIX path within the source."""

    def open(self) -> IO[bytes]: ...


@dataclass(slots=True)
class DiskFile:
    id: str
    name: str
    """As the system spells it. Mostly the very string that `id` is, which saves memory."""
    folder: str = ""

    @property
    def path(self) -> str:
        return self.folder + self.name

    def open(self) -> IO[bytes]:
        return Path(self.path).open("rb")


def decode_name(raw: bytes, encoding: str, fallback: str) -> str:
    """A file name that may come from a system that did not use UTF-8."""
    try:
        return raw.decode("ascii" if raw.isascii() else find_encoding(raw, encoding, "A file's name", fallback))
    except InputError:
        return raw.decode("latin-1")


def system_name(name: str, encoding: str = "auto") -> str:
    """Replace the stand-ins that Python uses for undecodable bytes, which no UTF-8 file can hold."""
    if name.isprintable():
        return name
    parts = name.encode("utf-8", "surrogateescape").split(b"/")
    return "/".join(decode_name(part, encoding, LEGACY) for part in parts)


def is_dicom(start: bytes) -> bool:
    return start[DICOM_HEADER_BYTES - 4 : DICOM_HEADER_BYTES] == b"DICM"


def file_name(path: str) -> str:
    return path.rpartition("/")[2]

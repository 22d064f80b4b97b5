"""A file on disk or inside an archive."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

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
    for candidate in ("utf-8", fallback if encoding == "auto" else encoding):
        with suppress(UnicodeError):
            return raw.decode(candidate)
    return raw.decode("latin-1")


def system_name(name: str, encoding: str = "auto") -> str:
    """Replace the stand-ins that Python uses for undecodable bytes, which no UTF-8 file can hold."""
    if name.isascii():
        return name
    parts = name.encode("utf-8", "surrogateescape").split(b"/")
    return "/".join(decode_name(part, encoding, "cp1252") for part in parts)


def is_dicom(start: bytes) -> bool:
    return start[DICOM_HEADER_BYTES - 4 : DICOM_HEADER_BYTES] == b"DICM"


def file_name(path: str) -> str:
    return path.rpartition("/")[2]

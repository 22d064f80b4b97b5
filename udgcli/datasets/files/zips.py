"""The files of a zip archive, under names in the right encoding."""

import io
import struct
import threading
import zipfile
from dataclasses import dataclass
from typing import IO

from udgcli.datasets.files.entries import decode_name

_ENCRYPTED, _UTF8_NAME, _UNICODE_PATH_FIELD = 0x1, 0x800, 0x7075


@dataclass(slots=True)
class ZipMember:
    id: str
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo
    lock: threading.Lock
    """Of the archive, since ZipFile makes no promise to threads."""

    def open(self) -> IO[bytes]:
        with self.lock:
            return io.BytesIO(self.archive.read(self.info))


def is_encrypted(info: zipfile.ZipInfo) -> bool:
    return bool(info.flag_bits & _ENCRYPTED)


def entry_name(info: zipfile.ZipInfo, encoding: str) -> tuple[str, bool]:
    """The entry's name, and whether its encoding is a guess."""
    name = info.filename
    if info.flag_bits & _UTF8_NAME:
        return name, False
    if declared := _unicode_path(info.extra):
        return declared, False
    decoded = decode_name(name.encode("cp437"), encoding, "cp437")
    return decoded, encoding == "auto" and decoded == name and not name.isascii()


def _unicode_path(extra: bytes) -> str | None:
    """The name that some zip programs store beside one in a legacy encoding."""
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH_FIELD:
            return extra[9 : 4 + size].decode()
        extra = extra[4 + size :]
    return None

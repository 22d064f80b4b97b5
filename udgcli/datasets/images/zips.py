"""The files of a zip archive, under names in the right encoding."""

import io
import struct
import threading
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from udgcli.datasets.images.entries import decode_name

_ENCRYPTED, _UTF8_NAME, _UNICODE_PATH_FIELD = 0x1, 0x800, 0x7075
_FIELDS = ("header_offset", "compress_size", "file_size", "CRC", "compress_type", "flag_bits")
_PACKED = struct.Struct("<qQQIHH")


class _Relay(list[zipfile.ZipInfo]):
    """Stands in for ZipFile's list and dictionary of entries, and keeps none."""

    def __init__(self, receive: Callable[[zipfile.ZipInfo], None]) -> None:
        self.append = receive  # type: ignore[method-assign]

    def __setitem__(self, *_: Any) -> None:
        pass


class StreamedZip(zipfile.ZipFile):
    """Hands each entry to `receive` as the directory is read. Kept whole, entries would be most of a run's memory."""

    def __init__(self, path: Path, receive: Callable[["StreamedZip", zipfile.ZipInfo], None]) -> None:
        self.lock = threading.Lock()
        self._relay = _Relay(lambda info: receive(self, info))
        super().__init__(path)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, self._relay if name in ("filelist", "NameToInfo") else value)

    def close(self) -> None:
        # The receiver holds every member, and each member holds this archive.
        self._relay.__dict__.clear()
        super().close()


@dataclass(slots=True)
class ZipMember:
    id: str
    archive: StreamedZip
    stored_name: str
    fields: bytes

    @classmethod
    def of(cls, name: str, archive: StreamedZip, info: zipfile.ZipInfo) -> "ZipMember":
        stored_name = name if name == info.orig_filename else info.orig_filename
        return cls(name, archive, stored_name, _PACKED.pack(*(getattr(info, field) for field in _FIELDS)))

    def open(self) -> IO[bytes]:
        info = zipfile.ZipInfo(self.stored_name)
        for field, value in zip(_FIELDS, _PACKED.unpack(self.fields), strict=True):
            setattr(info, field, value)
        # ZipFile counts its open members without a lock.
        with self.archive.lock:
            return io.BytesIO(self.archive.read(info))


def is_encrypted(info: zipfile.ZipInfo) -> bool:
    return bool(info.flag_bits & _ENCRYPTED)


def entry_name(info: zipfile.ZipInfo, encoding: str) -> tuple[str, bool]:
    """The entry's name, and whether its encoding is a guess."""
    name = info.orig_filename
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

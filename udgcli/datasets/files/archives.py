"""Listing and reading zip and tar archives in place. No entry is ever written under its own name."""

import bz2
import gzip
import io
import lzma
import posixpath
import re
import shutil
import struct
import tarfile
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

from udgcli.common.errors import InputError
from udgcli.datasets import limits
from udgcli.datasets.files.entries import Entry, system_name
from udgcli.datasets.files.zips import ZipMember, entry_name, is_encrypted
from udgcli.datasets.formats import is_image, is_junk

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError, UnicodeError)
_DECOMPRESSORS: dict[bytes, Callable[[Path], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_UNPACK = "Unpack it, and give the folder instead."


class _TarBytes:
    """A tar's uncompressed bytes. A compressed one cannot seek, so its first read unpacks it to a temporary file."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path, self._stack = path, stack
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._failure: InputError | None = None

    def read(self, offset: int, size: int) -> bytes:
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                self._file = self._file or self._open()
            except _DAMAGE as error:
                self._failure = InputError(f"Cannot unpack {self._path} to a temporary file: {error}. {_UNPACK}")
                raise self._failure from None
            self._file.seek(offset)
            return self._file.read(size)

    def _open(self) -> IO[bytes]:
        file = self._stack.enter_context(self._path.open("rb"))
        start = file.read(8)
        for magic, decompress in _DECOMPRESSORS.items():
            if start.startswith(magic):
                unpacked = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                with decompress(self._path) as stream:
                    shutil.copyfileobj(stream, unpacked)
                return unpacked
        return file


@dataclass(slots=True)
class _TarMember:
    id: str
    archive: _TarBytes
    offset: int
    size: int

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.archive.read(self.offset, self.size))


def list_archive(path: Path, encoding: str, stack: ExitStack, notices: list[str]) -> list[Entry]:
    """The files of an archive, without junk. They can be read until `stack` closes."""
    allowed = min(limits.ARCHIVE_BYTES, max(limits.IMAGE_BYTES, limits.ARCHIVE_GROWTH * path.stat().st_size))
    entries: list[Entry] = []
    total = 0

    def add(entry: Entry, size: int) -> None:
        nonlocal total
        total += size
        if is_image(entry.id):
            limits.check_limit(f"{entry.id} in {path}", size, limits.IMAGE_BYTES, "bytes", "Remove or shrink it.")
        limits.check_limit(f"Unpacked, {path}", total, allowed, "bytes for an archive of its size", _UNPACK)
        if not any(map(is_junk, entry.id.split("/"))):
            entries.append(entry)
            limits.check_limit(str(path), len(entries), limits.FILES, "files", "Use a part of it.")

    try:
        if path.suffix.lower() == ".zip":
            notices += _list_zip(path, encoding, stack, add)
        else:
            for entry, size in _tar_members(path, encoding, stack):
                add(entry, size)
    except (*_DAMAGE, NotImplementedError, struct.error) as error:
        raise InputError(f"{path} is not a whole zip or tar archive ({error}). Copy or download it again.") from None
    # As when unpacking, a later entry replaces an earlier one of its name.
    entries.sort(key=attrgetter("id"))
    return [list(alike)[-1] for _, alike in groupby(entries, attrgetter("id"))]


def _list_zip(path: Path, encoding: str, stack: ExitStack, add: Callable[[Entry, int], None]) -> list[str]:
    """Pass each file and its size to `add`. Returns the notices."""
    guesses: list[str] = []
    archive, lock = stack.enter_context(zipfile.ZipFile(path)), threading.Lock()
    for info in archive.infolist():
        if is_encrypted(info):
            raise InputError(f"{path} is protected by a password. {_UNPACK}")
        name, is_guess = entry_name(info, encoding)
        if is_guess and not guesses:
            guesses.append(name)
        inner = _inner_path(name, path)
        if not name.endswith(("/", "\\")):
            add(ZipMember(inner, archive, info, lock), info.file_size)
    return [
        f"{path.name} does not say how its names are encoded. Read them as cp437, which gives '{guess}'. "
        "If that looks wrong, set `encoding` (cp866, cp932 or gbk, say)."
        for guess in guesses
    ]


def _tar_members(path: Path, encoding: str, stack: ExitStack) -> Iterator[tuple[Entry, int]]:
    content = _TarBytes(path, stack)
    files: dict[str, _TarMember] = {}
    links: dict[str, str] = {}
    with tarfile.open(path, encoding="utf-8") as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
            name = _inner_path(system_name(info.name, encoding), path)
            if info.issym() or info.islnk():
                start = posixpath.dirname(name) if info.issym() else ""
                target = posixpath.normpath(posixpath.join(start, system_name(info.linkname, encoding)))
                links[name] = _inner_path(target, path, f"{name} -> ")
            elif info.sparse is not None:
                raise InputError(f"{name} in {path} is stored as a sparse file. {_UNPACK}")
            elif info.isfile():
                files[name] = _TarMember(name, content, info.offset_data, info.size)
                yield files[name], info.size
        # tarfile takes a cut between two entries, or inside a header, for the end.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut off")
    for name, target in links.items():
        if target not in files:
            raise InputError(f"{name} in {path} is a link to {target}, which is not one of its files. {_UNPACK}")
        yield _TarMember(name, content, files[target].offset, files[target].size), 0


def _inner_path(name: str, archive: Path, link: str = "") -> str:
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise InputError(
            f"The entry {link}{name} in {archive} leads out of the archive's folder. Pack it with relative paths."
        )
    if len(parts) > limits.FOLDER_DEPTH:
        limits.check_limit(f"{name} in {archive}", len(parts) - 1, limits.FOLDER_DEPTH, "nested folders", "Move it up.")
    return "/".join(parts)

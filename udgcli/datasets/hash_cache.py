"""File hashes that are computed again only when a file's size or times change."""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from udgcli.common.files import STATE_DIR, hash_file, hash_json, make_private, replacing_file

UNREADABLE = "unreadable"
# A file this young could change again without its times showing it.
SETTLING_NANOSECONDS = 2 * 10**9
# A cache is a sorted run of these: a key, then the file's hash. A dictionary would take six times the memory.
_RECORD = np.dtype("S48")
_KEY_LENGTH = 16


def cached_hashes(source: Path, paths: Iterable[str]) -> Iterator[str]:
    """The hash of each file. Each source has a cache of its own, replaced whole so that processes can share it."""
    cache = STATE_DIR / "hashes" / hash_json(str(source.absolute()))
    known, current = _load(cache), bytearray()
    settled_before = time.time_ns() - SETTLING_NANOSECONDS
    has_grown = False
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116 (a Path for each of a million files is slow)
            key = _key(path, status)
            cached = _look_up(known, key)
            digest = cached or hash_file(Path(path))
        except (OSError, ValueError):
            yield UNREADABLE
            continue
        if max(status.st_mtime_ns, status.st_ctime_ns) < settled_before:
            current += key + digest.encode()
            has_grown |= not cached
        yield digest
    if has_grown:
        with suppress(OSError):
            make_private(STATE_DIR)
            with replacing_file(cache) as partial:
                partial.write_bytes(np.sort(np.frombuffer(current, _RECORD)).data)


def _key(path: str, status: os.stat_result) -> bytes:
    state = (path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(ascii(state).encode()).hexdigest()[:_KEY_LENGTH].encode()


def _look_up(records: np.ndarray, key: bytes) -> str | None:
    # A key of the records' own type spares NumPy from converting them all.
    position = records.searchsorted(np.array(key, _RECORD))
    record = bytes(records[position]) if position < len(records) else b""
    return record[_KEY_LENGTH:].decode(errors="replace") if record.startswith(key) else None


def _load(cache: Path) -> np.ndarray:
    try:
        return np.frombuffer(cache.read_bytes(), _RECORD)
    except (OSError, ValueError):
        return np.empty(0, _RECORD)

"""File hashes that are computed again only when a file's size or times change."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from udgcli.common.files import STATE_DIR, hash_file, hash_json, replacing_file

UNREADABLE = "unreadable"
# A file this young could change again without its times showing it.
SETTLING_NANOSECONDS = 2 * 10**9


def cached_hashes(source: Path, paths: Iterable[str]) -> Iterator[str]:
    """The hash of each file. Each source has a cache of its own, replaced whole so that processes can share it."""
    cache = STATE_DIR / "hashes" / f"{hash_json(str(source.absolute()))}.json"
    known = _load(cache)
    current: dict[str, str] = {}
    settled_before = time.time_ns() - SETTLING_NANOSECONDS
    has_grown = False
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116 (a Path for each of a million files is slow)
            key = f"{status.st_ino:x}:{status.st_size:x}:{status.st_mtime_ns:x}:{status.st_ctime_ns:x}"
            cached = known.pop(key, None) or current.get(key)
            digest = cached or hash_file(Path(path))
        except (OSError, ValueError):
            yield UNREADABLE
            continue
        # Without inode numbers, the key would not tell two files apart.
        if status.st_ino and max(status.st_mtime_ns, status.st_ctime_ns) < settled_before:
            current[key] = digest
            has_grown |= not cached
        yield digest
    if has_grown:
        with suppress(OSError), replacing_file(cache) as partial, partial.open("w", encoding="utf-8") as file:
            json.dump(current, file)


def _load(cache: Path) -> dict[str, str]:
    try:
        return dict(json.loads(cache.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}

"""Writes that finish whole or leave the old files alone, versioned JSON records, hashes and locks."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from udgcli.common.errors import InputError

# Checkpoints, caches and the work of `udg fit`. Under the working directory, so that queued DVC jobs do not share it.
STATE_DIR = Path(".udg")
_scratch_folder: ContextVar[Path | None] = ContextVar("scratch_folder", default=None)
# Marks a folder as udg's own, so that its pictures are never read as samples.
MARKER = ".udg-output"


def project_path(text: str) -> Path:
    """A path from the settings. A queued DVC job runs in a copy, so relative paths start at the real project."""
    return Path(os.environ.get("DVC_ROOT", "")) / Path(text).expanduser()


def check_writable(folder: Path, remedy: str) -> None:
    """Make the folder, or its target if it is a link, and prove that it takes files."""
    try:
        folder.resolve().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot write in {folder}: {getattr(error, 'strerror', None) or error}. {remedy}") from None


def state_folder(project: Path = Path()) -> Path:
    """The project's `.udg`, or a stand-in in the user's cache where the project is read-only."""
    if scratch := _scratch_folder.get():
        return scratch
    own, stand_in = state_folders(project)
    try:
        check_writable(own, "")
        folder = own
    except InputError:
        check_writable(stand_in, "Run udg from a writable folder.")
        folder = stand_in
    make_private(folder)
    return folder


@contextmanager
def scratch_state() -> Iterator[Path]:
    """A temporary folder that takes the place of `state_folder`, for work that must leave nothing behind."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        token = _scratch_folder.set(Path(folder))
        try:
            yield Path(folder)
        finally:
            _scratch_folder.reset(token)


def state_folders(project: Path = Path()) -> tuple[Path, Path]:
    """Both places where `state_folder` may lie."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return project / STATE_DIR, cache / "udg" / hash_json(str(project.resolve()))


def make_private(folder: Path) -> None:
    """Keep a folder that holds copies of the user's data from git and from other users."""
    folder.mkdir(exist_ok=True)
    # Some file systems have no permissions to set.
    with suppress(PermissionError):
        folder.chmod(0o700)
    ignore = folder / ".gitignore"
    if not ignore.is_file() or ignore.read_bytes() != b"*\n":
        ignore.write_bytes(b"*\n")


def _sync(*paths: Path) -> None:
    """Put files on the disk before they are renamed. Otherwise a power cut may leave an empty file under the name."""
    for path in paths:
        if path.is_file() and os.access(path, os.W_OK):
            # Windows syncs only a file that is open for writing.
            with path.open("rb+") as file:
                os.fsync(file.fileno())


@contextmanager
def replacing_file(destination: Path) -> Iterator[Path]:
    """Yield a path beside `destination`, and rename it into place on success."""
    if destination.is_dir():
        raise InputError(f"{destination} is a folder. Give the name of a file to write.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    partial = destination.with_name(f".{destination.stem}.{os.getpid()}.partial{destination.suffix}")
    try:
        yield partial
        _sync(partial)
        partial.replace(destination)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(destination: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `destination` on success. For folders that udg names."""
    # A link stays, and the folder that it leads to is replaced.
    destination = destination.resolve() if destination.is_symlink() else destination
    partial, old = (destination.with_name(f".{destination.name}.{state}") for state in ("partial", "old"))
    if old.exists() and not destination.exists():
        old.rename(destination)
    for leftover in (partial, old):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        _sync(*partial.rglob("*"))
        if destination.exists():
            destination.rename(old)
        partial.rename(destination)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def replacing_files(destination: Path, owned: Collection[str], record: str) -> Iterator[Path]:
    """Like `replacing_folder`, for a folder that the user names: only the `owned` files are touched.

    `record` is the JSON file that marks the set as complete, so it goes first and returns last.
    """
    partial, swapping = destination / ".partial", destination / ".swapping"
    if destination.exists() and not destination.is_dir():
        raise InputError(f"{destination} is a file. Give a folder to write to.")
    clashes = [name for name in owned if (destination / name).exists()]
    is_ours = swapping.exists() or (destination / MARKER).exists() or is_record(destination / record)
    if clashes and not is_ours:
        raise InputError(
            f"{destination} already holds {', '.join(clashes)}, and no intact {record} shows that udg wrote there. "
            "Choose another folder, or remove those files."
        )
    is_new = not destination.exists()
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        _sync(*partial.iterdir())
        swapping.touch()
        for name in (record, *owned):
            (destination / name).unlink(missing_ok=True)
        for written in sorted(partial.iterdir(), key=lambda path: path.name == record):
            written.replace(destination / written.name)
        swapping.unlink()
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if is_new and not any(destination.iterdir()):
            destination.rmdir()


def is_record(path: Path) -> bool:
    try:
        return isinstance(json.loads(path.read_bytes())["format_version"], int)
    except (OSError, ValueError, TypeError, KeyError):
        return False


def write_json(path: Path, content: Any) -> None:
    with replacing_file(path) as partial:
        partial.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_record(path: Path, newest_version: int, remedy: str) -> dict[str, Any]:
    """Read a JSON file that carries a `format_version`."""
    try:
        record = json.loads(path.read_bytes())
        is_newer = record["format_version"] > newest_version
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path} is missing. {remedy}") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. {remedy}") from None
    if is_newer:
        raise InputError(
            f"{path} has format version {record['format_version']}, and this udg reads up to {newest_version}. "
            "Upgrade udg."
        )
    return record


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def hash_json(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


@contextmanager
def exclusive(lock_file: Path, what: str, wait: bool = False, remedy: str = "Wait for it to finish.") -> Iterator[None]:
    """Hold a lock that the system releases when this process ends, however it ends."""
    from filelock import FileLock, Timeout

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    try:
        lock.acquire(timeout=-1 if wait else 0)
    except Timeout:
        raise InputError(f"Another udg process is working on {what}. {remedy}") from None
    try:
        yield
    finally:
        lock.release()

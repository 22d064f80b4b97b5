"""The JSON record of a stored folder: read through a typed model, with a hash of each file beside it."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file, hash_json, read_record

R = TypeVar("R", bound=BaseModel)
Upgrade = Callable[[dict[str, Any]], dict[str, Any]]
SEAL = "seal"


def sealed(record: dict[str, Any]) -> dict[str, Any]:
    """With a hash of its own content, since an edit may leave a record well formed and wrong."""
    return record | {SEAL: hash_json(json.loads(json.dumps(record)))}


def read_checked(
    model: type[BaseModel], path: Path, newest_version: int, remedy: str, upgrade: Upgrade = dict
) -> dict[str, Any]:
    """A record's plain values in today's format, after checking its seal and their types."""
    record = read_record(path, newest_version, remedy)
    is_intact = record.pop(SEAL, None) in (None, hash_json(record))
    try:
        record = upgrade(record)
        model.model_validate(record)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path} is damaged{f' at `{where}`' if where else ''}. {remedy}") from None
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path} is damaged. {remedy}") from None
    if not is_intact:
        raise InputError(f"{path} is damaged, or was changed after udg wrote it. {remedy}")
    return record


def read_typed(model: type[R], path: Path, newest_version: int, remedy: str, upgrade: Upgrade = dict) -> R:
    return model.model_validate(read_checked(model, path, newest_version, remedy, upgrade))


def folder_hashes(folder: Path) -> dict[str, str]:
    """Of the files written so far, which is all but the record."""
    return {path.name: hash_file(path) for path in sorted(folder.iterdir())}


def check_hashes(
    folder: Path,
    recorded: Mapping[str, str],
    remedy: str,
    cached: Callable[[Path, Iterable[str]], Iterable[str]] | None = None,
) -> None:
    """Refuse a file that is not the one that udg wrote. `cached` spares large files from being read again."""
    paths = [folder / name for name in recorded]
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} is missing. {remedy}")
    found = list(cached(folder, map(str, paths)) if cached else map(hash_file, paths))
    for path, digest, expected in zip(paths, found, recorded.values(), strict=True):
        if digest != expected:
            raise InputError(f"{path} is damaged, or was changed after udg wrote it. {remedy}")

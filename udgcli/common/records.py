"""The JSON record of a stored folder: read through a typed model, with a hash of each file beside it."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file, read_record

R = TypeVar("R", bound=BaseModel)


def read_typed(model: type[R], path: Path, newest_version: int, remedy: str) -> R:
    try:
        return model.model_validate(read_record(path, newest_version, remedy))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path} is damaged{f' at `{where}`' if where else ''}. {remedy}") from None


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

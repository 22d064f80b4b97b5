"""Telling what udg wrote from the user's images, where a project or its outputs lie inside the source."""

import json
import re
from collections.abc import Collection
from pathlib import Path

MARKER = ".udg-output"
# Folders of format 1 have no marker. Each holds one of these records, with a key that others' files will lack.
_RECORDS = {
    "meta.json": "slugs",
    "bundle.json": "encoder",
    "summary.json": "finding",
    "data.json": "machine",
    **dict.fromkeys(("run.json", "features.json", "scores.json"), "inputs"),
}
_PROJECT_FILE = re.compile(r"params\.yaml|dvc\.yaml|dvc\.lock|.+\.dvc")
_SIGNATURE, _HEADER_BYTES = b"Software\0udg", 1024


def is_output_folder(folder: Path, names: Collection[str]) -> bool:
    """`names` are those of the folder's contents."""
    if MARKER in names or folder.name == "dvc_plots":
        return True
    return any(name in names and _is_record(folder / name, key) for name, key in _RECORDS.items())


def is_own_file(folder: Path, name: str, names: Collection[str]) -> bool:
    """Whether this is a project's file, or a contact sheet beside the CSV file that it belongs to."""
    if name.endswith(".png") and f"{name.removesuffix('.png')}.csv" in names and (folder / name).is_file():
        with (folder / name).open("rb") as file:
            return _SIGNATURE in file.read(_HEADER_BYTES)
    return bool(_PROJECT_FILE.fullmatch(name))


def _is_record(path: Path, key: str) -> bool:
    try:
        return {"format_version", key} <= json.loads(path.read_bytes()).keys()
    except (OSError, ValueError, AttributeError):
        return False

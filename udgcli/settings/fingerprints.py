"""What a stage's output depends on: its settings, and the code that it imports."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from udgcli.common.files import hash_file, hash_json
from udgcli.settings.base import Group
from udgcli.settings.data import DataSettings, TableSettings
from udgcli.settings.rendering import yaml_value
from udgcli.settings.schema import Settings, flatten

_PACKAGE_PARENT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^\s*from (udgcli[\w.]*) import (\([^)]*\)|.*)", re.M)
# These hold values that are compared directly, or only print.
_UNTRACKED = ("udgcli.settings", "udgcli.methods.registry", "udgcli.common.console", "udgcli.common.errors")


def pick(settings: Settings, *wanted: str | type[Group]) -> dict[str, Any]:
    """The values of these keys, sections and groups, under dotted keys."""
    keys = {key for item in wanted for key in ([item] if isinstance(item, str) else item.model_fields)}
    return dict(sorted(flatten({key: value for key, value in settings.as_dict().items() if key in keys}).items()))


def data_settings(settings: Settings) -> dict[str, Any]:
    """The settings that shape the prepared store. The source counts by its content, not by its path."""
    if settings.is_digits:
        angles = ["angles"] if settings.dataset == "rotated-mnist" else []
        return pick(settings, "dataset", "digits", "data_seed", "classes", "image_size", "channels", *angles)
    values = pick(settings, DataSettings, TableSettings)
    for unused in ("source", "digits", "angles"):
        del values[unused]
    if settings.dataset == "images" and settings.image_size == "auto":
        values["pretrained"] = bool(settings.pretrained)
    return values


def differences(recorded: dict[str, Any], current: dict[str, Any]) -> list[str]:
    """Describe each setting that changed. A key that an older release did not record is no change."""
    return [
        f"{key} was {yaml_value(recorded[key])} and is now {yaml_value(value)}"
        for key, value in current.items()
        if key in recorded and recorded[key] != value
    ]


def code_hash(modules: Iterable[str]) -> str:
    """A hash of these modules and of every module of udg that they import, found without running them."""
    hashes: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in hashes and not module.startswith(_UNTRACKED) and (scanned := _scan(module)):
            hashes[module] = scanned[0]
            pending += scanned[1]
    return hash_json(hashes)


@cache
def _scan(module: str) -> tuple[str, list[str]] | None:
    base = _PACKAGE_PARENT.joinpath(*module.split("."))
    path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    if module == "udgcli" or not path.is_file():
        return None
    imported = []
    for parent, names in _IMPORT.findall(path.read_text(encoding="utf-8")):
        imported += [parent, *(f"{parent}.{name}" for name in re.findall(r"\b[a-z_]\w*", names))]
    templates = sorted(file for file in (path.parent / "templates").glob("*") if file.is_file())
    return hash_json([hash_file(file) for file in (path, *templates)]), imported

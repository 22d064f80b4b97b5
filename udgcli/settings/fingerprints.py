"""What a stage's output depends on: its settings, and the code that it imports."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from udgcli.common.files import hash_file, hash_json
from udgcli.settings.base import Group
from udgcli.settings.loading import default_values
from udgcli.settings.rendering import yaml_value
from udgcli.settings.schema import Settings, flatten

_PACKAGE_PARENT = Path(__file__).parents[2]
_READERS = "udgcli.datasets"
# These hold values that are compared directly, or only print.
_UNTRACKED = ("udgcli.settings", "udgcli.common.console", "udgcli.common.errors")


def pick(settings: Settings, *wanted: str | type[Group]) -> dict[str, Any]:
    """The values of these keys, sections and groups, under dotted keys."""
    keys = {key for item in wanted for key in ([item] if isinstance(item, str) else item.model_fields)}
    return dict(sorted(flatten({key: value for key, value in settings.as_dict().items() if key in keys}).items()))


def pick_changed(settings: Settings, *wanted: str | type[Group]) -> dict[str, Any]:
    return {key: value for key, value in pick(settings, *wanted).items() if value != default_values()[key]}


def differences(recorded: dict[str, Any], current: dict[str, Any]) -> list[str]:
    """Describe each value that changed. A setting that is younger than the record counts there as its default."""
    before = default_values() | recorded
    # A setting that no longer matters is no change, but a user's option or file that has gone is one.
    gone = {key: None for key in recorded if key not in current and key not in default_values()}
    return [
        f"{key} was {yaml_value(before.get(key))} and is now {yaml_value(value)}"
        for key, value in (current | gone).items()
        if before.get(key) != value
    ]


def code_hash(modules: Iterable[str], with_readers: bool = False) -> str:
    """A hash of these modules and of every module of udg that they import, found without running them."""
    hashes: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in hashes and not module.startswith(_UNTRACKED) and (code := _scan(module)):
            hashes[module] = code.hash
            # What the readers do reaches the later stages through the store's fingerprints.
            pending += [name for name in code.imports if with_readers or not name.startswith(_READERS)]
    return hash_json(hashes)


@dataclass(frozen=True)
class Code:
    hash: str
    """It ignores comments, docstrings and layout."""
    imports: list[str]
    attributes: set[str]


@cache
def _scan(module: str) -> Code | None:
    base = _PACKAGE_PARENT.joinpath(*module.split("."))
    path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    if not module.startswith("udgcli.") or not path.is_file():
        return None
    code = _parse(path)
    templates = sorted(file for file in (path.parent / "templates").glob("*") if file.is_file())
    return replace(code, hash=hash_json([code.hash, *map(hash_file, templates)]))


def scan_user_file(path: Path) -> Code:
    """Together with the files beside it that it imports."""
    found, pending = {}, [path]
    while pending:
        if (file := pending.pop()) not in found and file.is_file():
            found[file] = _parse(file)
            bases = [path.parent.joinpath(*name.split(".")) for name in found[file].imports if name]
            pending += [each for base in bases for each in (base.with_suffix(".py"), base / "__init__.py")]
            pending = [each for each in pending if "udgcli" not in each.relative_to(path.parent).parts]
    codes = found.values()
    imports = [name for code in codes for name in code.imports]
    return Code(hash_json([code.hash for code in codes]), imports, set().union(*(code.attributes for code in codes)))


def _parse(path: Path) -> Code:
    tree, imports, attributes = ast.parse(path.read_bytes(), path), [], set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            attributes.add(node.attr)
        elif isinstance(node, ast.ImportFrom):
            imports += [node.module or "", *(f"{node.module}.{name.name}" for name in node.names)]
        elif isinstance(node, ast.Import):
            imports += [name.name for name in node.names]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                each for each in node.body if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
            ]
    # As source, which unlike a dump of the tree is the same in every version of Python.
    return Code(hash_json(ast.unparse(tree)), imports, attributes)

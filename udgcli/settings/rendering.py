"""params.yaml and the settings reference, both generated from the typed settings."""

import json
import re
from collections.abc import Iterator
from typing import Any

from udgcli.settings.base import Group
from udgcli.settings.schema import GROUPS, Settings

HEADER = "# Every setting of udg. Change values here, or for one command with -S key=value.\n"
_YAML_WORDS = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}


def yaml_value(value: Any) -> str:
    """One line that YAML 1.1 and 1.2 read alike."""
    if isinstance(value, list):
        return f"[{', '.join(map(yaml_value, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{yaml_value(key)}: {yaml_value(item)}" for key, item in value.items()) + "}"
    if (
        isinstance(value, str)
        and re.fullmatch(r"[A-Za-z_/][\w./+-]*", value, re.A)
        and value.lower() not in _YAML_WORDS
    ):
        return value
    if isinstance(value, float):
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)


def _entries(group: type[Group], values: Group) -> Iterator[tuple[str, Any, str]]:
    for name, field in group.model_fields.items():
        yield field.alias or name, getattr(values, name), field.description or ""


def render_params(settings: Settings) -> str:
    lines = [HEADER]
    for group in GROUPS:
        lines.append(f"# --- {group.title}")
        for key, value, comment in _entries(group, settings):
            if isinstance(value, Group):
                lines.append(f"{key}:")
                lines += [_line(f"  {name}", item, note) for name, item, note in _entries(type(value), value)]
            elif key == "variants" and value:
                lines.append(f"{'variants:':<30}  # {comment}")
                lines += [f"  {yaml_value(name)}: {yaml_value(own)}" for name, own in value.items()]
            else:
                lines.append(_line(key, value, comment))
        lines.append("")
    return "\n".join(lines)


def _line(key: str, value: Any, comment: str) -> str:
    # `dvc exp run -S` refuses to add keys to an empty mapping, but replaces null with anything.
    value = None if value == {} else value
    return f"{f'{key}: {yaml_value(value)}':<30}  # {comment}"


def render_reference() -> str:
    """The tables of docs/settings.md."""
    lines = []
    for group in GROUPS:
        lines += [f"## {group.title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        lines += [*_reference_rows(group, Settings()), ""]
    return "\n".join(lines)


def _reference_rows(group: type[Group], values: Group, prefix: str = "") -> Iterator[str]:
    schemas = group.model_json_schema()["properties"]
    for key, value, comment in _entries(group, values):
        if isinstance(value, Group):
            yield from _reference_rows(type(value), value, f"{key}.")
        else:
            bound = re.search(r'"maximum": (\d{3,})', json.dumps(schemas[key]))
            limit = f" At most {int(bound[1]):,}." if bound else ""
            yield f"| `{prefix}{key}` | `{yaml_value(value)}` | {comment}{limit} |"

"""params.yaml and the settings reference, both generated from the typed settings."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from udgcli.settings.base import MOST, Group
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


def render_params(settings: Settings, likeliest: Sequence[str] = ()) -> str:
    """The `likeliest` settings come first, after the grid and the source."""
    entries = {key: (value, comment) for key, value, comment in _entries(Settings, settings)}
    first = ["methods", "targets", "seeds", "source", *likeliest]
    sections = {"The ten that you are most likely to change": first}
    sections |= {group.title: [key for key, *_ in _entries(group, settings) if key not in first] for group in GROUPS}
    lines = [HEADER]
    for title, keys in sections.items():
        lines += [f"# --- {title}", *(line for key in keys for line in _lines(key, *entries[key])), ""]
    return "\n".join(lines)


def _lines(key: str, value: Any, comment: str) -> list[str]:
    if isinstance(value, Group):
        return [f"{key}:", *(_line(f"  {name}", item, note) for name, item, note in _entries(type(value), value))]
    if key == "variants" and value:
        own = [f"  {yaml_value(name)}: {yaml_value(variant)}" for name, variant in value.items()]
        return [f"{'variants:':<30}  # {comment}", *own]
    return [_line(key, value, comment)]


def _line(key: str, value: Any, comment: str) -> str:
    # `dvc exp run -S` refuses to add keys to an empty mapping, but replaces null with anything.
    value = None if value == {} else value
    return f"{f'{key}: {yaml_value(value)}':<30}  # {comment}"


def render_reference() -> str:
    """The lists of docs/settings.md. An option that several methods have with one meaning is explained once."""
    lines = []
    for group in GROUPS:
        alike: dict[tuple[str, str], dict[str, list[str]]] = {}
        for key, default, meaning in _reference_rows(group, Settings()):
            alike.setdefault((key.rpartition(".")[2], meaning), {}).setdefault(default, []).append(f"`{key}`")
        lines += [f"## {group.title}", ""]
        for (_, meaning), defaults in alike.items():
            keys = "; ".join(f"{', '.join(keys)} (`{default}`)" for default, keys in defaults.items())
            lines.append(f"- {keys}: {meaning}")
        lines.append("")
    return "\n".join(lines)


def _reference_rows(group: type[Group], values: Group, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    schemas = group.model_json_schema()["properties"]
    for key, value, comment in _entries(group, values):
        if isinstance(value, Group):
            yield from _reference_rows(type(value), value, f"{key}.")
        else:
            bound = re.search(r'"maximum": (\d{2,})', json.dumps(schemas[key]))
            limit = f" At most {int(bound[1]):,}." if bound and int(bound[1]) != MOST else ""
            yield f"{prefix}{key}", yaml_value(value), comment + limit

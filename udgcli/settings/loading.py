"""Reading params.yaml, presets and `-S` overrides into checked settings."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from udgcli.common.errors import InputError, unknown
from udgcli.settings.schema import SECTIONS, Settings, flatten
from udgcli.settings.variants import VARIANT_EXAMPLE, check_variant

DEFAULT_PARAMS = Path("params.yaml")
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.A)
_FLAG_OR_TEXT = ("pretrained", "split_lists")
# Unquoted, these reach a DVC command spelt differently: 01 as 1, 1e3 as 1000.0, True as true.
_RESPELT_BY_DVC = re.compile(r"0[\d_]+|\d[\d_]*_[\d_]*|\d+[eE]\d+|0[xob][\da-fA-F_]+|True|TRUE|False|FALSE")


def load_settings(params: Path | None = None, overrides: Sequence[str] = ()) -> Settings:
    """Settings from `params` (default: params.yaml if it exists), with `key=value` overrides on top."""
    return build_settings(read_values(params, overrides))


def read_values(params: Path | None, overrides: Sequence[str]) -> dict[str, Any]:
    """The same as the user wrote them: under dotted keys, and without any default."""
    path = params or DEFAULT_PARAMS
    values = read_params(path) if params is not None or path.exists() else {}
    return values | read_overrides(overrides)


def read_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    return as_overrides(flatten(dict(parse_override(override) for override in overrides)))


def as_overrides(changes: dict[str, Any]) -> dict[str, Any]:
    # Otherwise a file's `epochs` would silently beat the length that was just typed.
    return {"epochs": None} | changes if "steps" in changes else changes


def build_settings(values: Mapping[str, Any]) -> Settings:
    """Check a mapping whose keys are either nested or dotted."""
    nested: dict[str, Any] = {}
    variants: dict[str, dict[str, Any]] = {}
    for key, value in flatten(dict(values)).items():
        section, _, name = key.partition(".")
        if section == "variants":
            variant, _, own_key = name.partition(".")
            if own_key:
                variants.setdefault(variant, {})[own_key] = value
            elif value is not None:
                raise InputError(f"'{key}' is a section. Write it as in {VARIANT_EXAMPLE}.")
        elif section == "missing_values" and name:
            earlier = nested.get(section) or []
            nested[section] = [*(earlier if isinstance(earlier, list) else [earlier]), {name: value}]
        elif section == "rename_values" and name:
            nested[section] = {**(nested.get(section) or {}), name: value}
        elif key in SECTIONS:
            if value is not None:
                raise InputError(f"'{key}' is a section. Set one of its keys, such as {_first_key(key)}.")
        elif key not in default_values():
            raise unknown("setting", key, default_values(), "params.yaml, as `udg init` writes it, lists every key.")
        elif name:
            nested.setdefault(section, {})[name] = value
        else:
            is_flag = key in _FLAG_OR_TEXT and isinstance(value, str | None)
            nested[key] = _BOOLEANS.get((value or "false").lower(), value) if is_flag else value
    try:
        settings = Settings.model_validate(nested)
    except ValidationError as error:
        raise InputError(explain_invalid(error)) from None
    base = flatten(settings.as_dict())
    checked = {
        name: check_variant(name, own, lambda changes: flatten(build_settings(base | changes).as_dict()))
        for name, own in variants.items()
    }
    return settings.model_copy(update={"variants": checked})


def read_params(path: Path) -> dict[str, Any]:
    try:
        # Given bytes, the parser honours a BOM and UTF-16.
        node = yaml.compose(path.read_bytes(), Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check --params.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "it is not UTF-8 text"
        raise InputError(
            f"{path}{where} is not valid YAML: {problem}. Put text that holds * : # or \\ in single quotes."
        ) from None
    if node is None:
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise InputError(f"{path} should hold `key: value` lines.")
    _check_target_spelling(node, path)
    return flatten(_plain_values(node, str(path)))


def parse_override(override: str) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise InputError(f"Cannot read -S '{override}'. Write it as key=value, such as -S lambda2=1.5.")
    key, text = key.rpartition(":")[2].strip().lstrip("+"), text.strip()
    own_key = re.sub(r"^variants\.[^.]+\.", "", key)
    is_list = isinstance(default_values().get(own_key), list | dict) or key.startswith("missing_values.")
    is_option = own_key.partition(".")[0] == "options"
    if not text.startswith(("[", "{", "'", '"')):
        if not is_list or text in _NULLS:
            return key, _scalar(text, is_option)
        text = f"[{text}]"
    # DVC's override grammar needs neither a space after a colon nor quotes around a glob. YAML needs both.
    quoted = r"""("[^"]*"|'[^']*')"""
    text = re.sub(quoted + r"|:(?=\S)", lambda found: found[1] or (": " if "{" in text else ":"), text)
    text = re.sub(quoted + r"|(?<=[\[,{])\s*([*?][^,\]}:]*)", lambda found: found[1] or f"'{found[2]}'", text)
    try:
        return key, _plain_values(yaml.compose(text, Loader=yaml.BaseLoader), f"-S {key}", is_option)
    except yaml.YAMLError:
        raise InputError(f"Cannot read the value in -S '{override}'. Write a list as [a,b].") from None


@cache
def default_values() -> dict[str, Any]:
    return flatten(Settings().as_dict())


def _first_key(section: str) -> str:
    return next(key for key in default_values() if key.startswith(f"{section}."))


def _plain_values(node: Any, origin: str, is_option: bool = False) -> Any:
    """Scalars stay text until their setting's type casts them, so a site called `no` or `01` survives."""
    if isinstance(node, yaml.SequenceNode):
        return [_plain_values(item, origin, is_option) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        mapping = {}
        for key, value in node.value:
            name = str(key.value)
            if name in mapping:
                raise InputError(f"{origin}, line {key.start_mark.line + 1}: '{name}' is set twice. Keep one.")
            mapping[name] = _plain_values(value, origin, is_option or "options" in name.split("."))
        return mapping
    return node.value if node.style else _scalar(node.value, is_option)


def _scalar(text: str, is_option: bool) -> Any:
    """A variant's `options` may have no declared types, so they are read as YAML 1.2 reads them."""
    if text in _NULLS:
        return None
    if is_option and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if is_option and _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return text


def _check_target_spelling(root: yaml.MappingNode, path: Path) -> None:
    for key, value in root.value:
        if key.value == "targets" and isinstance(value, yaml.SequenceNode):
            for item in value.value:
                if isinstance(item, yaml.ScalarNode) and not item.style and _RESPELT_BY_DVC.fullmatch(item.value):
                    raise InputError(
                        f"{path}: DVC would not read the target {item.value} as text. Write '{item.value}'."
                    )


def explain_invalid(error: ValidationError) -> str:
    problems = error.errors()
    location = problems[0]["loc"]
    if problems[0]["type"] in ("extra_forbidden", "missing"):
        fault = "missing. Add it" if problems[0]["type"] == "missing" else "unknown. Check its spelling"
        return f"{location[0]} is {fault}."
    depth = 2 if location[0] in SECTIONS else 1
    reasons = [
        problem["msg"].removeprefix("Value error, ").split(", unable to")[0].replace("Input should", "it should")
        for problem in problems
        if problem["loc"][:depth] == location[:depth]
    ]
    reason = ", or ".join(dict.fromkeys(reasons)).replace(", or it should be", ", or")
    key, given = ".".join(map(str, location[:depth])), problems[0]["input"]
    return f"The setting {key} cannot be {'empty' if given in (None, []) else repr(given)}: {reason}."

"""The generated references: the commands from the CLI, and the Python interface from its docstrings."""

import inspect
import re
import textwrap
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import typer.main

from scripts.markdown import table
from udgcli.cli import app

FUNCTIONS = ["udgcli.fit", "udgcli.run", "udgcli.load_bundle"]
CLASSES = {
    "Bundle": (
        "udgcli.deploy.bundle.Bundle",
        ["predict", "embed", "embed_chunks", "check", "evaluate", "suggest", "adapt"],
    ),
    "udgcli.Classifier": ("udgcli.Classifier", ["fit", "predict", "predict_proba", "score", "save"]),
    "udgcli.Regressor": ("udgcli.Regressor", ["predict", "predict_interval", "score"]),
}
FOR_METHOD_AUTHORS = ["udgcli.testing.check_method", "udgcli.networks.create_backbone"]
SECTION = re.compile(r"^(Args|Attributes|Returns|Yields|Raises|Example):\n", re.M)
LISTS = {"Args": "Parameter", "Attributes": "Attribute", "Raises": "Raises"}


def _cell(text: str) -> str:
    """Text as a table's cell holds it: on one line, and with nothing that Markdown would take for a bar or a tag."""
    parts = " ".join(text.split()).replace("|", r"\|").split("`")
    parts[::2] = [part.replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


def _option_row(option: Any) -> tuple[str, str, str]:
    if option.param_type_name == "argument":
        return f"`{option.metavar}`", _cell(option.help), "required"
    spelling = ", ".join(option.opts)
    if not option.is_flag:
        spelling += " " + (option.metavar or option.name.upper())
    if option.required:
        default = "required"
    elif isinstance(option.show_default, str):
        default = option.show_default
    else:
        default = "" if option.is_flag or option.default is None else str(option.default)
    return _cell(f"`{spelling}`"), _cell(option.help), _cell(default)


def _command(name: str, command: Any) -> str:
    rows = [_option_row(option) for option in command.params]
    required = [spelling.strip("`") for spelling, _, default in rows if default == "required"]
    usage = ["udg", name, *required]
    if len(rows) > len(required):
        usage.append("[OPTIONS]")
    parts = [f"### udg {name}", command.help, f"```text\n{' '.join(usage)}\n```"]
    if rows:
        parts.append(table(["Argument or option", "Meaning", "Default"], rows, text_columns=3))
    return "\n\n".join(parts)


def commands() -> str:
    panels: dict[str, list[str]] = {}
    for name, command in typer.main.get_command(app).commands.items():
        panels.setdefault(command.rich_help_panel, []).append(_command(name, command))
    return "\n\n".join(f"## {panel}\n\n" + "\n\n".join(entries) for panel, entries in panels.items())


def _section(title: str, text: str) -> str:
    text = textwrap.dedent(text).strip()
    if title == "Example":
        return f"```pycon\n{text}\n```"
    if title in LISTS:
        # An entry's further lines are indented.
        entries = [entry.split(": ", 1) for entry in re.split(r"\n(?=\S)", text)]
        return table([LISTS[title], "Meaning"], [(f"`{name}`", _cell(what)) for name, what in entries], text_columns=2)
    return f"**{title}:** {' '.join(text.split())}"


def _signature(name: str, function: Any) -> str:
    """Without annotations, since the docstring says in words what each parameter takes."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    call = textwrap.fill(f"{name}{inspect.Signature(parameters)}", 100, subsequent_indent="    ")
    return f"```text\n{call}\n```"


def _entry(heading: str, name: str, value: Any, has_signature: bool = True) -> str:
    summary, *sections = SECTION.split(inspect.getdoc(value) or "")
    parts = [f"{heading} {name}"]
    if has_signature:
        parts.append(_signature(name, value))
    parts.append(summary.strip())
    parts += map(_section, sections[::2], sections[1::2])
    return "\n\n".join(parts)


def python_reference() -> str:
    parts = ["## Functions", *(_entry("###", name, resolve_name(name)) for name in FUNCTIONS)]
    for name, (path, methods) in CLASSES.items():
        owner = resolve_name(path)
        # Users get a bundle from a function, and never construct one.
        parts.append(_entry("##", name, owner, has_signature=name != "Bundle"))
        parts += [_entry("###", f"{owner.__name__}.{method}", getattr(owner, method)) for method in methods]
    parts += ["## For authors of methods", *(_entry("###", name, resolve_name(name)) for name in FOR_METHOD_AUTHORS)]
    return "\n\n".join(parts)


BLOCKS: dict[str, Callable[[], str]] = {"commands": commands, "python-reference": python_reference}

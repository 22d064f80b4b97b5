"""The sections of params.yaml that hold the methods' options.

A method declares its `Options` in its own class. Importing that needs torch, which `udg configure` has no time for, so
the one nested class is read from the source and defined here.
"""

import ast
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from udgcli.methods.registry import METHODS, Entry
from udgcli.settings import options
from udgcli.settings.base import Group

# Pydantic would search the whole stack for these classes' docstrings, which takes seconds once torch is imported.
_NO_SOURCE = {"use_attribute_docstrings": False}


def _declared_options(entry: Entry, name: str) -> type[Group] | None:
    module, _, owner = entry.path.partition(":")
    path = Path(__file__).parents[1] / "methods" / f"{module}.py"
    node = _class_named("Options", _class_named(owner, ast.parse(path.read_bytes())))
    if node is None:
        return None
    node.name = name
    node.keywords += [ast.keyword(key, ast.Constant(value)) for key, value in _NO_SOURCE.items()]
    scope: dict[str, Any] = vars(options) | {"__name__": __name__}
    exec(compile(ast.fix_missing_locations(ast.Module([node], [])), path, "exec"), scope)
    for field, note in pairwise(node.body):
        if isinstance(field, ast.AnnAssign) and isinstance(note, ast.Expr):
            scope[name].model_fields[ast.unparse(field.target)].description = ast.literal_eval(note.value)
    # Under its name in this module, so that settings can be pickled for a worker.
    globals()[name] = scope[name]
    return scope[name]


def _class_named(name: str, parent: ast.Module | ast.ClassDef | None) -> ast.ClassDef | None:
    nodes = parent.body if parent else []
    return next((node for node in nodes if isinstance(node, ast.ClassDef) and node.name == name), None)


def __getattr__(name: str) -> Any:
    return getattr(options, name)


if TYPE_CHECKING:

    class SclSettings(Group): ...

    class MethodSections(Group): ...

else:
    SclSettings = _declared_options(METHODS["naive-scl"], "SclSettings")
    MethodSections = create_model(
        "MethodSections",
        __base__=Group,
        __cls_kwargs__=_NO_SOURCE,
        **{
            name.replace("-", "_"): (section, Field(default_factory=section, alias=name))
            for name, entry in METHODS.items()
            if entry.settings is None
            and (section := _declared_options(entry, f"{entry.path.partition(':')[2]}Settings"))
        },
    )
    MethodSections.title = "Other methods"

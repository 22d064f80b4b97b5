"""Old import paths of public names."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any


def moved(**places: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds each name at its `module:name` under udgcli when it is first asked for."""

    def find(name: str) -> Any:
        if name not in places:
            raise AttributeError(name)
        return resolve_name(f"udgcli.{places[name]}")

    return find

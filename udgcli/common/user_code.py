"""The user's own methods and views, named as FILE.py:NAME."""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from udgcli.common.errors import USER_FILES, InputError, unknown
from udgcli.common.files import hash_file, hash_json


def is_user_code(name: str) -> bool:
    file, _, attribute = name.rpartition(":")
    return file.endswith(".py") and attribute.isidentifier()


def user_path(name: str) -> Path:
    """Relative to the working directory, so that a queued DVC experiment runs the code that it was queued with."""
    return Path(name.rpartition(":")[0]).expanduser().absolute()


def user_file(name: str) -> Path:
    if not (path := user_path(name)).is_file():
        raise InputError(f"{name} names {path}, which is not a file. Give a path relative to the project.")
    return path


def load_user_code(name: str) -> Any:
    """An error in the file is not caught, so that its author sees the traceback."""
    path, attribute = user_file(name), name.rpartition(":")[2]
    key = f"udg_user_{hash_json([str(path), hash_file(path)])}"
    if key not in sys.modules:
        USER_FILES.add(str(path))
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        module = sys.modules[key] = ModuleType(key)
        module.__file__ = str(path)
        try:
            # From the source, since cached bytecode misses an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[key]
            raise
    names = vars(sys.modules[key])
    if attribute not in names:
        own = [found for found, value in names.items() if getattr(value, "__module__", None) == key]
        raise unknown(f"name in {path.name}:", attribute, own, "Define it there, or correct the name.")
    return names[attribute]

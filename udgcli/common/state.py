"""Removing the state folder, for `udg clean`."""

import shutil
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.common.files import exclusive, state_folders


def remove_state() -> dict[Path, int]:
    """Remove this project's state, unless it is in use. Returns the bytes that each removed folder held."""
    sizes = {}
    for folder in state_folders():
        if folder.is_symlink():
            raise InputError(f"{folder} is a link to {folder.resolve()}, which may hold other files. Empty it by hand.")
        if not folder.is_dir():
            continue
        for lock_file in folder.rglob("*.lock"):
            with exclusive(lock_file, str(lock_file.parent)):
                pass
        sizes[folder] = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        shutil.rmtree(folder)
    return sizes

"""Where the user's own data lies."""

from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.common.files import project_path
from udgcli.settings.data import SourceSettings


def source_path(settings: SourceSettings, wanted: str = "a folder, archive or manifest") -> Path:
    if not settings.source:
        raise InputError(f"`dataset: {settings.dataset}` needs `source`. Set it to {wanted}.")
    return check_exists(project_path(settings.source))


def check_exists(path: Path) -> Path:
    try:
        is_empty = path.stat().st_size == 0 and not path.is_dir()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if is_empty:
        raise InputError(f"{path} is empty. Save or copy it again.")
    return path

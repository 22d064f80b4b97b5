"""Resume state. The two latest saves are kept, so that one damaged file costs only the steps between them."""

import io
import pickle
import shutil
import zipfile
from pathlib import Path
from typing import Any

import torch

from udgcli.common.console import notice
from udgcli.common.errors import UdgError
from udgcli.common.files import replacing_file

FORMAT_VERSION = 1


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.latest, self.previous = folder / "latest.pt", folder / "previous.pt"

    def save(self, state: dict[str, Any]) -> None:
        # Through memory, since torch's own writer hides the reason for a failed write.
        content = io.BytesIO()
        torch.save({"format_version": FORMAT_VERSION, **state}, content)
        try:
            with replacing_file(self.latest) as partial:
                partial.write_bytes(content.getbuffer())
                if self.latest.exists():
                    self.latest.replace(self.previous)
        except OSError as error:
            raise UdgError(
                f"Cannot save the checkpoint in {self.folder}: {error.strerror}. Earlier checkpoints and finished runs "
                "are whole. Free some space, and run the same command to carry on."
            ) from None

    def load(self) -> dict[str, Any] | None:
        for path in (self.latest, self.previous):
            if not path.exists():
                continue
            if state := _read(path):
                return state
            has_earlier = path == self.latest and self.previous.exists()
            notice(
                f"The checkpoint {path} is damaged. {'Trying the one before it' if has_earlier else 'Starting afresh'}."
            )
            path.unlink(missing_ok=True)
        return None

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _read(path: Path) -> dict[str, Any] | None:
    try:
        # torch.load does not check the archive's checksums.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                return None
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, ValueError, EOFError, OSError):
        return None
    if state.get("format_version", 0) > FORMAT_VERSION:
        raise UdgError(f"{path} was written by a newer udg. Upgrade, or delete it to start afresh.")
    return state

"""The files of a published model, from Hugging Face or a local folder."""

import errno
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    RepositoryNotFoundError,
)
from huggingface_hub.utils import disable_progress_bars
from safetensors import SafetensorError

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.settings.backbones import CONFIG, HUB_PREFIX, DownloadFailed, folder_hash, model_folder

# In order of preference. The last two are pickles, of which both libraries read the tensors alone.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.pth")


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    revision: str
    """The hub's commit, or the hash of a local folder."""
    repository: str | None = None

    @classmethod
    def locate(cls, name: str, revision: str | None = None) -> "ModelFiles":
        """At this revision, or else the one after the name's `@`, or else the latest."""
        if folder := model_folder(name):
            found = str(folder_hash(name))
            if revision not in (None, found):
                raise InputError(f"The model in {folder} has changed since it was used. Restore it, or train again.")
            return cls(name, folder, found)
        repository, _, pinned = name.removeprefix(HUB_PREFIX).partition("@")
        with downloading(name):
            folder = Path(
                huggingface_hub.hf_hub_download(repository, CONFIG, revision=revision or pinned or None)
            ).parent
        return cls(name, folder, folder.name, repository)

    def get(self, file: str) -> Path | None:
        """None if the model has no such file."""
        path = self.folder / file
        # The cache also remembers that a file does not exist, so a model that was used once needs no connection.
        if self.repository and not huggingface_hub.try_to_load_from_cache(
            self.repository, file, revision=self.revision
        ):
            with downloading(self.name):
                try:
                    huggingface_hub.hf_hub_download(self.repository, file, revision=self.revision)
                except Exception as error:
                    # A cache that was copied to a machine without a connection may lack those memories.
                    is_offline_copy = isinstance(error, LocalEntryNotFoundError) and self._has_weights
                    if _status(error) != 404 and not is_offline_copy:
                        raise
        return path if path.is_file() else None

    def first_of(self, *files: str) -> Path | None:
        """One of several files that would do. The hub is asked only if none is at hand."""
        at_hand = [file for file in files if (self.folder / file).is_file()]
        return next(filter(None, map(self.get, at_hand or files)), None)

    def read_json(self, file: str) -> dict[str, Any]:
        """Empty if the model has no such file."""
        path = self.get(file)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError):
            raise InputError(f"{path} is damaged. Fetch or save the model again.") from None

    def weights(self) -> Path:
        """The weights' file, or the index of their parts, which are fetched too."""
        if self.repository and not self._has_weights:
            notice(f"Downloading {self.name}{self._download_size(self.repository)}.")
        path = self.first_of(*WEIGHTS)
        if path is None:
            raise InputError(f"{self.name} holds no weights: none of {', '.join(WEIGHTS)}. Choose another `backbone`.")
        if path.suffix == ".json":
            for part in set(self.read_json(path.name).get("weight_map", {}).values()):
                if self.get(part) is None:
                    raise DownloadFailed(f"{self.name} lacks {part}, a part of its weights. Fetch or save it again.")
        return path

    @property
    def _has_weights(self) -> bool:
        return any((self.folder / file).exists() for file in WEIGHTS)

    def _download_size(self, repository: str) -> str:
        """Empty where the hub does not say. The download itself then reports any fault."""
        for file in WEIGHTS:
            with suppress(DownloadFailed), downloading(self.name):
                address = huggingface_hub.hf_hub_url(repository, file, revision=self.revision)
                if not file.endswith(".json") and (size := huggingface_hub.get_hf_file_metadata(address).size):
                    return f" ({size / 1e6:,.0f} MB, once)"
        return ""


def cached_revision(repository: str | None) -> str | None:
    """The commit from which a model's weights were last fetched."""
    found = (huggingface_hub.try_to_load_from_cache(repository, file) for file in WEIGHTS) if repository else ()
    return next((Path(path).parent.name for path in found if isinstance(path, str)), None)


@contextmanager
def downloading(name: str) -> Iterator[None]:
    """Keep the hub's client quiet, and give each of its failures a message. It raises many unrelated types."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    disable_progress_bars()
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            raise
        raise _explain(name, error) from None


def unfit_weights(name: str, reason: object) -> InputError:
    """The error for weights that arrived, and could not be loaded."""
    words = " ".join(str(reason).split())[:240]
    return InputError(
        f"The weights of {name} are damaged or do not fit its network ({words}). "
        "Fetch or save the model again, or choose another `backbone`."
    )


def _explain(name: str, error: Exception) -> InputError:
    status = _status(error)
    # The hub answers 401 for a model that does not exist, so as not to reveal private ones.
    is_unknown = isinstance(error, RepositoryNotFoundError) and not isinstance(error, GatedRepoError)
    if status == 404 or is_unknown or isinstance(error, HFValidationError):
        return DownloadFailed(
            f"{name} was not found on huggingface.co, and is no local folder. Check the spelling of `backbone`. "
            "For a private model, run `hf auth login`."
        )
    if status in (401, 403):
        return DownloadFailed(
            f"huggingface.co refused access to {name}. Check the spelling of `backbone`. "
            "For a gated model, accept its terms on its page there, and run `hf auth login`."
        )
    # timm fetches and loads in one call.
    if isinstance(error, SafetensorError) or (isinstance(error, RuntimeError) and "state_dict" in str(error)):
        return unfit_weights(name, error)
    reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
    return DownloadFailed(
        f"Could not fetch {name} ({reason}). Check the connection to huggingface.co, "
        "or set `backbone` to a local folder that holds the model."
    )


def _status(error: BaseException | None) -> int | None:
    while error is not None and not isinstance(error, HfHubHTTPError):
        error = error.__cause__
    return None if error is None else error.response.status_code

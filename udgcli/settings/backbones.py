"""Backbone names that stand for a published model: a Hugging Face id or a local folder."""

import re
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.common.files import hash_file, hash_json, project_path

HUB_PREFIX, FOLDER_PREFIX = "hf-hub:", "local-dir:"
CONFIG = "config.json"
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@.+)?")
_MODEL_SUFFIXES = (".json", ".safetensors", ".bin", ".pth")
_VOCABULARY = ("vocab.txt", "merges.txt")


class DownloadFailed(InputError):
    """A published model could not be fetched."""


def is_published(name: str) -> bool:
    """Whether the name brings its own weights, whatever `pretrained` says."""
    return name.startswith(HUB_PREFIX) or bool(_HUB_ID.fullmatch(name)) or model_folder(name) is not None


def model_folder(name: str) -> Path | None:
    """The local folder that the name stands for, which need not exist. None for any other name."""
    if name.startswith(HUB_PREFIX):
        return None
    folder = project_path(name.removeprefix(FOLDER_PREFIX))
    if _HUB_ID.fullmatch(name):
        return folder if folder.is_dir() else None
    if re.search(r"[/\\]", name) or name.startswith(FOLDER_PREFIX):
        return folder
    # One word is timm's name, even beside a folder of timm's weights that is called the same.
    return folder if (folder / CONFIG).is_file() and b'"model_type"' in (folder / CONFIG).read_bytes() else None


def folder_hash(name: str) -> str | None:
    """Of a local model's settings and weights. None where the name is no folder."""
    folder = model_folder(name)
    if folder is None:
        return None
    if not (folder / CONFIG).is_file():
        raise InputError(f"`backbone` names {folder}, which is not a folder with a {CONFIG}. Give a model's folder.")
    # A sentence encoder keeps its pooling in a folder such as 1_Pooling.
    paths = [*folder.iterdir(), *folder.glob("[0-9]_*/*")]
    files = [path for path in paths if (path.suffix in _MODEL_SUFFIXES or path.name in _VOCABULARY) and path.is_file()]
    return hash_json({path.relative_to(folder).as_posix(): hash_file(path) for path in files})

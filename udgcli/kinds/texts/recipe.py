"""How a published sentence encoder turns a text into a vector, as its files in sentence-transformers' layout say."""

import json
import re
from importlib.metadata import version
from typing import Any, Literal

from pydantic import BaseModel

from udgcli.common.errors import InputError
from udgcli.networks.hub import ModelFiles
from udgcli.networks.published import Published, licence_of
from udgcli.settings.backbones import CONFIG

Pooling = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
# The older spelling of the settings, in the order in which several are joined.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
E5_PREFIX = "query: "
# These families name their prefix only in their cards.
_PREFIXES = {r"(?<![a-z\d])e5-(small|base|large)(?!.*instruct)": E5_PREFIX, r"nomic-embed-text": "classification: "}
USUAL_TOKENS, MOST_TOKENS = 512, 8192


class Dense(BaseModel):
    """A linear layer after the pooling."""

    folder: str
    in_features: int
    out_features: int
    bias: bool = True
    activation: Literal["Identity", "Tanh", "ReLU", "GELU"]


class Recipe(BaseModel):
    """The `config` of a sentence encoder's record."""

    network: dict[str, Any]
    prefix: str = ""
    is_lower_case: bool = False
    pooling: list[Pooling] = ["mean"]
    pools_prefix: bool = True
    dense: list[Dense] = []
    has_unit_length: bool = False


def describe(name: str) -> Published:
    """The record of a Hugging Face id or a local folder, whose `size` counts tokens. It fetches no weights."""
    files = ModelFiles.locate(name)
    try:
        recipe = _read_recipe(files)
        return Published(
            name=name,
            revision=files.revision,
            licence=licence_of(files),
            library="transformers",
            library_version=version("transformers"),
            size=_most_tokens(files, recipe.network),
            mean=[],
            std=[],
            config=recipe.model_dump(),
        )
    except (ValueError, TypeError, LookupError, AttributeError):
        raise InputError(
            f"The settings in {files.folder} are not those of a sentence encoder. Choose another `backbone`."
        ) from None


def _read_recipe(files: ModelFiles) -> Recipe:
    network = files.read_json(CONFIG)
    values: dict[str, Any] = {
        "network": {key: value for key, value in network.items() if key[0] != "_" and "label" not in key},
        "prefix": _prefix(files),
        "is_lower_case": files.read_json("sentence_bert_config.json").get("do_lower_case", False),
        "dense": [],
    }
    # A plain model of transformers lists no modules, and the mean of its tokens serves.
    listed = files.get("modules.json")
    for module in json.loads(listed.read_bytes()) if listed else []:
        kind, folder = module["type"].rpartition(".")[2], module["path"]
        if kind == "Pooling" and _is_subfolder(folder):
            settings = files.read_json(f"{folder}/{CONFIG}")
            values |= {"pooling": _pooling(settings), "pools_prefix": settings.get("include_prompt", True)}
        elif kind == "Dense" and _is_subfolder(folder) and "has_unit_length" not in values:
            settings = files.read_json(f"{folder}/{CONFIG}")
            activation = settings["activation_function"].rpartition(".")[2]
            values["dense"].append(settings | {"folder": folder, "activation": activation})
        elif kind == "Normalize":
            values["has_unit_length"] = True
        elif kind != "Transformer" or folder:
            raise InputError(
                f"{files.name} has a '{kind}' module in '{folder}', which udg cannot run. Choose another `backbone`."
            )
    return Recipe(**values)


def _is_subfolder(folder: str) -> bool:
    return bool(re.fullmatch(r"\w+", folder))


def _pooling(settings: dict[str, Any]) -> list[str]:
    named = settings.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if settings.get(flag)]
    return [named] if isinstance(named, str) else named or ["mean"]


def _prefix(files: ModelFiles) -> str:
    """The model's prompt for classifying, or else its default prompt, or else that of its family."""
    settings = files.read_json("config_sentence_transformers.json")
    prompts = {name.lower(): prompt for name, prompt in (settings.get("prompts") or {}).items()}
    if prompt := prompts.get("classification") or prompts.get(str(settings.get("default_prompt_name")).lower()):
        return prompt
    card = files.get("README.md")
    # A copy of the model may lie in a folder of any name, and then its card's title tells.
    title = re.search(r"^# .*", card.read_text("utf-8", "replace"), re.M) if card else None
    names = [files.repository or files.folder.name, title[0] if title else ""]
    for pattern, prefix in _PREFIXES.items():
        if any(re.search(pattern, name.lower()) for name in names):
            return prefix
    return ""


def _most_tokens(files: ModelFiles, network: dict[str, Any]) -> int:
    if stated := files.read_json("sentence_bert_config.json").get("max_seq_length"):
        return min(stated, MOST_TOKENS)
    limits = [files.read_json("tokenizer_config.json").get("model_max_length"), network.get("max_position_embeddings")]
    # A tokenizer without a limit states an enormous one.
    known = [int(limit) for limit in limits if limit and 0 < limit < 10**6]
    most = min([*known, MOST_TOKENS]) if known else USUAL_TOKENS
    # RoBERTa and its relatives have two positions more than they can use.
    return most - 2 if most % 64 == 2 else most

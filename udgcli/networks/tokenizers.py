"""The tokenizer of a published model."""

from typing import Any

import transformers

from udgcli.common.errors import InputError
from udgcli.networks.hub import ModelFiles

_VOCABULARIES = (
    "tokenizer.json",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
    "vocab.json",
    "vocab.txt",
)
_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt")


def has_tokenizer(files: ModelFiles) -> bool:
    """It fetches every vocabulary, since which of them is read depends on the release."""
    fetched = [files.get(file) for file in _VOCABULARIES]
    return any(fetched)


def load_tokenizer(files: ModelFiles) -> Any:
    # Without a vocabulary, the library would make a tokenizer that knows no word.
    if not has_tokenizer(files):
        raise InputError(f"{files.name} holds no tokenizer, such as tokenizer.json. Save that with the model.")
    for file in _SETTINGS:
        files.get(file)
    try:
        return transformers.AutoTokenizer.from_pretrained(files.folder, local_files_only=True, trust_remote_code=False)
    except Exception as error:  # Each tokenizer raises its own types.
        reason = " ".join(str(error).split())[:240]
        raise InputError(f"The tokenizer of {files.name} is damaged ({reason}). Fetch or save it again.") from None

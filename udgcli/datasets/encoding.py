"""The encoding of text: of a table, a list file or a file's name."""

import codecs
import math

from udgcli.common.errors import InputError

LEGACY = "cp1252"
_UNMARKED = ("utf_16_le", "utf_16_be")


def find_encoding(content: bytes, setting: str, name: str, legacy: str = LEGACY) -> str:
    """An encoding that reads all of `content`. Unicode shows itself, so `setting` only names the one after UTF-8."""
    # Imported on demand: most file names are ASCII, and never come here.
    from charset_normalizer import from_bytes
    from charset_normalizer.utils import iana_name

    legacy = legacy if setting == "auto" else setting
    choices = ["utf_8", iana_name(codecs.lookup(legacy).name, strict=False), "utf_16", "utf_32", *_UNMARKED]
    # Tables look like noise beside prose, so no reading is dropped or preferred for that.
    matches = from_bytes(content, cp_isolation=choices, threshold=math.inf, preemptive_behaviour=False)
    for encoding in sorted({found for match in matches for found in match.could_be_from_charset}, key=choices.index):
        # UTF-16 is valid UTF-8 but for its zeros, and nearly any bytes are UTF-16 but for the line breaks.
        text = content[: 2**23].decode(encoding, "ignore")
        if 8 * text.count("\0") <= len(text) and ("\n" in text or encoding not in _UNMARKED):
            return "utf-8-sig" if encoding == "utf_8" else encoding
    raise InputError(f"{name} is not text in UTF-8 or {legacy}. Save it as UTF-8, or set `encoding`.")

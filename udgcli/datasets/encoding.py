"""The encoding of text: of a table, a list file or a file's name."""

import codecs
import math

from udgcli.common.errors import InputError

LEGACY = "cp1252"
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


def find_encoding(content: bytes, setting: str, name: str, legacy: str = LEGACY) -> str:
    """An encoding that reads all of `content`. Unicode shows itself, so `setting` only names the one after UTF-8."""
    # Imported on demand: most file names are ASCII, and never come here.
    from charset_normalizer import from_bytes
    from charset_normalizer.utils import iana_name

    legacy = legacy if setting == "auto" else setting
    preferred = ["utf_8", iana_name(codecs.lookup(legacy).name, strict=False)]
    # Tables look like noise beside prose, so no reading is dropped for that.
    matches = from_bytes(content, cp_isolation=preferred + _WIDE, threshold=math.inf, preemptive_behaviour=False)
    # Nearly any bytes are some UTF-16, but not with line breaks.
    fitting = [match for match in matches if match.encoding in preferred or match.bom or "\n" in str(match)]
    if not fitting:
        raise InputError(f"{name} is not text in UTF-8 or {legacy}. Save it as UTF-8, or set `encoding`.")
    best = min(fitting, key=lambda match: ("\0" in str(match)[:20], match.encoding != "utf_8", match.encoding in _WIDE))
    return "utf-8-sig" if best.encoding == "utf_8" else best.encoding

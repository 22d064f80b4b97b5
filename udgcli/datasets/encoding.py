"""The encoding of a text file."""

import codecs

from udgcli.common.errors import InputError

LEGACY = "cp1252"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def find_encoding(content: bytes, setting: str, name: str) -> str:
    """An encoding that reads all of `content`. Unicode shows itself, so `setting` only names the fallback."""
    start = content[:4096]
    if marked := next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), None):
        candidates = [marked]
    elif 4 * start.count(0) > len(start):
        candidates = ["utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"]
    else:
        candidates = ["utf-8", LEGACY if setting == "auto" else setting]
    for encoding in candidates:
        try:
            content.decode(encoding)
        except UnicodeError:
            continue
        return encoding
    raise InputError(f"{name} is not text in {' or '.join(candidates)}. Save it as UTF-8, or set `encoding`.")

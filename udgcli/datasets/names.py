"""Users' spellings of classes, domains, categories and columns."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from udgcli.common.errors import some

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))
_PUNCTUATED = re.compile(r"(?<=[^\W\d_])([_-](?=[^\W\d_])|\.$)")


def tidy(name: str) -> str:
    """Compose accents, and drop spaces that cannot be seen."""
    if name.isascii() and name.isalnum():
        return name
    return " ".join(unicodedata.normalize("NFC", name).translate(_INVISIBLE).split())


def fold(name: str) -> str:
    """What two spellings of one name share."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def unpunctuated(name: str) -> str:
    """Folded, and without a full stop after a word, or the choice of a space, _ or - between two."""
    key = fold(name)
    return key if key.isalnum() else _PUNCTUATED.sub(" ", key).strip()


def words(name: str) -> list[str]:
    """The lower-case words of `patient_id`, `Patient ID` or `patientId`."""
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def quoted(names: Iterable[object], limit: int = 8) -> str:
    return some((f"'{name}'" for name in names), limit)


def merge_spellings(names: list[str], what: str, notices: list[str], rows: list[int] | None = None) -> list[str]:
    """Give names that differ only in case, spaces, a full stop or the coding of accents their commonest spelling.

    `rows` says how many rows each name stands for, if not one.
    """
    counts = Counter(names if rows is None else ())
    for name, count in zip(names, rows or (), strict=False):
        counts[name] += count
    families = defaultdict(list)
    for name in counts:
        families[unpunctuated(name)].append(name)
    chosen, merged = {}, []
    for _, spellings in sorted(families.items()):
        commonest = tidy(max(spellings, key=lambda name: (counts[name], tidy(name))))
        chosen.update(dict.fromkeys(spellings, commonest))
        if len(spellings) > 1 and commonest:
            merged.append(f"{' and '.join(repr(name) for name in sorted(spellings))} as '{commonest}'")
    if merged:
        notices.append(
            f"Merged {what} that differ only in case, spaces, a full stop or the coding of accents: {some(merged)}."
        )
    if alike := _lookalikes(set(chosen.values())):
        notices.append(f"Kept apart {what} that differ only in punctuation: {some(alike)}. Respell any that are one.")
    return [chosen[name] for name in names]


def _lookalikes(names: set[str]) -> list[str]:
    families = defaultdict(list)
    for name in sorted(names):
        if any(char.isalpha() for char in name):
            families[re.sub(r"[\s.,;:_'*]|-(?=\w)", "", fold(name))].append(f"'{name}'")
    return [" and ".join(spellings) for spellings in families.values() if len(spellings) > 1]

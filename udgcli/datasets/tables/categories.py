"""Columns of categories, stored as positions in a sorted list of names."""

import re

import numpy as np

from udgcli.datasets.names import fold, merge_spellings
from udgcli.datasets.tables.missing import MISSING
from udgcli.datasets.tables.table import Cells

_WHOLE = re.compile(r"(-?\d+)[.,]0+")


def without_zero_fraction(text: str) -> str:
    """pandas writes 1 as 1.0 in a column that has a missing cell."""
    found = _WHOLE.fullmatch(text)
    return found[1] if found else text


def list_categories(cells: Cells, own_missing: set[str], what: str, notices: list[str]) -> list[str]:
    texts = cells.texts()
    keys = {text: _key(text) for text in set(texts)}
    # Beside a plus, a minus is a result.
    missing = (MISSING - {"-"} if "+" in keys else MISSING) | set(map(_key, own_missing))
    present = [without_zero_fraction(text) for text in texts if keys[text] not in missing]
    return sorted(set(merge_spellings(present, what, notices)), key=_key)


def encode_categories(cells: Cells, categories: list[str], own_missing: set[str]) -> tuple[np.ndarray, list[str]]:
    """The float32 codes, and the values that are neither missing nor among `categories`. Both become NaN."""
    positions = {_key(name): position for position, name in enumerate(categories)}
    encoded = cells.text.dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    known = positions.keys() | MISSING | set(map(_key, own_missing))
    codes = np.array([positions.get(_key(text), np.nan) for text in texts], np.float32)
    return codes[encoded.indices.to_numpy()], sorted(text for text in texts if _key(text) not in known)


def _key(text: str) -> str:
    return without_zero_fraction(fold(text))

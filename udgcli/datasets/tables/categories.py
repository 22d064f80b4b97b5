"""Columns of categories, stored as positions in a sorted list of names."""

import re
from collections.abc import Set

import numpy as np

from udgcli.datasets.names import fold, merge_spellings
from udgcli.datasets.tables.missing import MISSING
from udgcli.datasets.tables.table import Cells

_WHOLE = re.compile(r"(-?\d+)[.,]0+")


def without_zero_fraction(text: str) -> str:
    """pandas writes 1 as 1.0 in a column that has a missing cell."""
    found = _WHOLE.fullmatch(text)
    return found[1] if found else text


def without_missing(cells: Cells, missing: Set[str]) -> list[str]:
    """The cells as text, and empty where they are spelt as one of `missing`."""
    texts = cells.texts()
    blanks = {text for text in set(texts) if {fold(text), without_zero_fraction(text)} & missing}
    return ["" if text in blanks else text for text in texts]


def list_categories(cells: Cells, own_missing: set[str], what: str, notices: list[str]) -> list[str]:
    texts = cells.texts()
    keys = {text: category_key(text) for text in set(texts)}
    # Beside a plus, a minus is a result.
    missing = (MISSING - {"-"} if "+" in keys else MISSING) | set(map(category_key, own_missing))
    present = [without_zero_fraction(text) for text in texts if keys[text] not in missing]
    return sorted(set(merge_spellings(present, what, notices)), key=category_key)


def encode_categories(cells: Cells, categories: list[str], own_missing: set[str]) -> tuple[np.ndarray, list[str]]:
    """The float32 codes, and the values that are neither missing nor among `categories`. Both become NaN."""
    positions = {category_key(name): position for position, name in enumerate(categories)}
    encoded = cells.text.dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    known = positions.keys() | MISSING | set(map(category_key, own_missing))
    codes = np.array([positions.get(category_key(text), np.nan) for text in texts], np.float32)
    return codes[encoded.indices.to_numpy()], sorted(text for text in texts if category_key(text) not in known)


def category_key(text: str) -> str:
    """What two spellings of one category share."""
    return without_zero_fraction(fold(text))

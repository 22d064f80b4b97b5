"""Telling numbers from categories, and both from identifiers and dates."""

import re
from typing import Any, Literal

import numpy as np

from udgcli.datasets import limits
from udgcli.datasets.names import words
from udgcli.datasets.spellings import as_booleans
from udgcli.datasets.tables.numbers import POINT, Numbers, scan_numbers
from udgcli.datasets.tables.table import UNNAMED, Cells

Kind = Literal["number", "category", "an identifier", "a date", "free text", "unnamed", "empty"]

IDENTIFIER_WORDS = {"id", "identifier", "uuid", "guid", "mrn", "rid", "ptid", "eid", "subjectid", "patientid"}
# These name an identifier only where nearly every row has a value of its own.
_COUNTER_WORDS = {"no", "nr", "num", "number", "index", "idx", "key", "code", "row", "record", "case", "sample"}
_PERSON_WORDS = {"subject", "patient", "participant"}
_NAME_WORDS = {"surname", "forename", "firstname", "lastname", "fullname", "email", "initials"}
_NAME_PREFIXES = {"first", "last", "middle", "given", "family", "maiden", "full", "person", "customer", *_PERSON_WORDS}
_DATE_WORDS = {"date", "datetime", "timestamp", "dob", "birthdate", "examdate"}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d|\d{{4}})|(19|20)\d\d-(0\d|1[012])|\d\d?:\d\d(:\d\d)? ?[ap]m"
    rf"|\d{{4}}-?q[1-4]|\d{{4}}-\d\d-\d\d/[\d-]+"
    rf"|\d\d?[ -]?{_MONTH}[ -]?\d{{2,4}}|{_MONTH}[ -](\d\d?,? )?\d{{2,4}})([ T,].*)?",
    re.I,
)
_DRESSED_NUMBER = re.compile(r"[<>≤≥~($€£¥]* ?[+-]?\d[\d.,]*( ?[^\d\s_-][^\d_]{0,8}[23]?|-)?")
# Fewer different values than this are categories, whatever they look like.
FEW_VALUES = 10


def judge(name: str, cells: Cells, numbers: Numbers, is_requested: bool) -> Kind:
    """`is_requested`: the user asked for this very column, so it is a feature if it holds anything."""
    is_word, is_number = numbers.is_word, numbers.is_number
    texts: Any = cells.text.filter(is_word) if is_word.any() else []
    distinct = set(texts.unique().to_pylist()) if len(texts) else set()
    if not is_requested:
        if not distinct and not is_number.any():
            return "empty"
        if name.startswith(UNNAMED):
            return "unnamed"
        named = words(name) or [""]
        if cells.is_date or _is_date(named, texts, int(is_number.sum())):
            return "a date"
        if _is_identifier(named, numbers, distinct) or _holds_names(named, distinct):
            return "an identifier"
    if cells.is_coded or (distinct and len(distinct) < FEW_VALUES and _are_names_beside_numbers(cells, distinct)):
        return "category"
    # A column of numbers with stray words stays one, so that reading it names the words.
    if is_number.sum() >= len(texts):
        return "number"
    distinct_numbers = len(cells.text.filter(is_number).unique())
    dressed = sum(bool(_DRESSED_NUMBER.fullmatch(text)) for text in distinct)
    if distinct_numbers + dressed > max(FEW_VALUES, 4 * (len(distinct) - dressed)):
        return "number"
    is_unique = len(distinct) >= max(FEW_VALUES, 0.9 * len(texts)) or len(distinct) > limits.CATEGORIES
    return "free text" if is_unique and not is_requested else "category"


def is_date_or_number(name: str, cells: Cells) -> bool:
    """Judged by the first cells."""
    if cells.written is None or cells.is_date:
        return True
    first = cells.take(np.arange(min(len(cells.written), 200)))
    numbers = scan_numbers(first, set())
    texts, count = first.text.filter(numbers.is_word), int(numbers.is_number.sum())
    return count > len(texts) or _is_date(words(name) or [""], texts, count)


def _holds_names(named: list[str], distinct_words: set[str]) -> bool:
    if named == ["name"]:
        return len(distinct_words) >= FEW_VALUES
    return named[-1] in _NAME_WORDS or (named[-1] == "name" and named[-2] in _NAME_PREFIXES)


def _are_names_beside_numbers(cells: Cells, distinct_words: set[str]) -> bool:
    """Titres such as 1:40 and 1:80, codes such as 01 and E5, or booleans that some sites write as digits."""
    if all(re.fullmatch(r"1:\d+", word) for word in distinct_words):
        return True
    if len(distinct := cells.text.unique()) >= 2 * FEW_VALUES:
        return False
    texts = set(distinct.to_pylist()) - {""}
    return any(re.fullmatch(r"0\d+", text) for text in texts) or distinct_words <= as_booleans(texts).keys()


def is_row_counter(numbers: Numbers) -> bool:
    values = numbers.values(POINT)
    return len(values) >= 2 * FEW_VALUES and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _is_date(named: list[str], texts: Any, number_count: int) -> bool:
    if named[-1] in _DATE_WORDS or named[:2] == ["date", "of"]:
        return True
    if len(texts) <= number_count:
        return False
    tried = texts[:: max(1, len(texts) // 200)].to_pylist()
    return 2 * sum(bool(_DATE.fullmatch(text)) for text in tried) > len(tried)


def _is_identifier(named: list[str], numbers: Numbers, distinct_words: set[str]) -> bool:
    is_named = named[-1] in IDENTIFIER_WORDS or named[0] == "id" or (len(named) == 1 and named[0] in _PERSON_WORDS)
    is_counter = named[-1] in _COUNTER_WORDS or (len(named) == 1 and named[0].endswith("id"))
    if not is_named and not is_counter:
        return False
    values = numbers.likely_values()
    if (values != np.round(values)).any():
        return False
    distinct = len(np.unique(values)) + len(distinct_words)
    is_unique = distinct >= max(FEW_VALUES, 0.98 * (len(values) + numbers.is_word.sum()))
    return is_named or bool(is_unique) or (named[0] in _PERSON_WORDS and distinct >= FEW_VALUES)

"""INPUT is a CSV or TSV file with a header. This needs NumPy and onnxruntime. Where `udg predict` would work out what a
cell means, this script stops."""

import csv
import gzip
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import numpy as np

MISSING = {"", "?", "-", "--", "\u2013", "\u2014", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n"}
MISSING |= {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING_NUMBER = MISSING | {"none", ".", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}
NO = {"false", "no", "n", "f", "0", "falsch", "nein", "faux", "non", "falso"}
YES = {"true", "yes", "y", "t", "1", "wahr", "ja", "vrai", "oui", "verdadero", "sí"}
# Opposites, and the sets of single characters among which one character is sure to mean them.
OPPOSITES = [(NO, YES, ["ynu01", "tf01"]), ({"female", "f", "woman"}, {"male", "m", "man"}, ["fmoux0123456789"])]
CODE = re.compile(r"-?(9*[789]|99+\.[89]\d*|100000+|66+|77+|88+|3276[78]|65535|214748364[78]|.*e\+[23]\d)|-10*")
NUMBER = r"[+-]?((\d+|[1-9]\d{{0,2}}([{1} ']\d{{3}})+)([{0}]\d*)?|[{0}]\d+)(e[+-]?\d+)?"
NUMBERS = {"point": re.compile(NUMBER.format(".", ",")), "comma": re.compile(NUMBER.format(",", "."))}
CLOCK = re.compile(r"(\d+:)?\d+:[0-5]\d(\.\d+)?")
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average|avg)\s*:?", re.I)
ENOUGH_ROWS, ROWS_AT_ONCE = 10, 1024


def read(path: Path, bundle: dict, on_mismatch: Callable[[str], None]) -> Iterator[tuple[list[str], np.ndarray]]:
    """The rows' numbers from 0, and their cells as the model takes them."""
    columns, reading = bundle["columns"], bundle["reading"]
    separator, texts = read_columns(path, [column["name"] for column in columns], reading)
    numbers = [own for column, own in zip(columns, texts, strict=True) if column["kind"] == "number"]
    mark = decimal_mark({bare(text) for own in numbers for text in own}, separator, reading)
    cells = np.empty((len(texts[0]), len(columns)), np.float32)
    for place, (column, own) in enumerate(zip(columns, texts, strict=True)):
        missing = {fold(text) for listed in for_column(reading, "missing_values", column["name"]) for text in listed}
        if column["kind"] == "number":
            meanings = read_numbers(set(own), column, mark, missing, reading.get("keep_codes", []))
        else:
            meanings = read_categories(set(own), column, missing)
        values = np.array([meanings[text] for text in own])
        if doubt := mismatch(values, column):
            on_mismatch(f"'{column['name']}' {doubt}.")
        cells[:, place] = values - column["offset"]
    for start in range(0, len(cells), ROWS_AT_ONCE):
        chunk = cells[start : start + ROWS_AT_ONCE]
        yield [str(start + row) for row in range(len(chunk))], chunk


def read_columns(path: Path, names: list[str], reading: dict) -> tuple[str, list[list[str]]]:
    """The separator, and the folded cells of each named column after `rename_values`."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else reading.get("encoding", "auto")
    try:
        text = content.decode("utf-8" if encoding == "auto" else encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(f"{path} is not a CSV file in UTF-8. Save it as one, or use `udg predict`.") from None
    separator = max(",;\t|", key=re.sub(r'"[^"]*"', "", re.split("[\r\n]", text, maxsplit=1)[0]).count)
    rows = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True) if row]
    filled = [place for place, row in enumerate(rows) if "".join(row).strip()]
    if len(filled) < 2:
        raise ValueError(f"{path} needs a header and at least one row.")
    # Several empty rows at the end are a spreadsheet's leftovers.
    header, *rows = rows[: filled[-1] + 1] if len(rows) > filled[-1] + 2 else rows
    if uneven := [number for number, row in enumerate(rows, 2) if len(row) != len(header)]:
        raise ValueError(f"Row {uneven[0]} of {path} does not have as many cells as the header.")
    first, last = ([cell.strip() for cell in row] for row in (rows[0], rows[filled[-1] - 1]))
    if (
        set(first) == {"", "-"}
        or ("" in last and TOTAL.fullmatch(next(filter(None, last))))
        or fold(last[0]) == "total"
    ):
        raise ValueError(f"{path} seems to have a row of units below its header, or totals at its end. Remove it.")
    found = []
    for name in names:
        places = [place for place, own in enumerate(header) if own == name]
        places = places or [place for place, own in enumerate(header) if name_key(own) == name_key(name)]
        if len(places) != 1:
            raise ValueError(f"{path} needs one column named '{name}' in its first line, and has {len(places)}.")
        new = {
            value_key(old): fold(to) for own in for_column(reading, "rename_values", name) for old, to in own.items()
        }
        found.append([new.get(value_key(row[places[0]]), fold(row[places[0]])) for row in rows])
    return separator, found


@cache
def fold(text: str) -> str:
    """Without case, spare spaces, or an apostrophe before a formula."""
    text = " ".join(unicodedata.normalize("NFKC", re.sub("[\0\u200b\ufeff]", "", text)).casefold().split())
    return re.sub(r"^'(?=[=+@-])", "", text)


@cache
def value_key(text: str) -> str:
    """pandas writes 1 as 1.0 in a column that has a missing cell."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", fold(text))


def name_key(name: str) -> str:
    return re.sub(r"(?<!\d)[\s_.-]+(?=\D)|[\s_]+", "", fold(name))


def for_column(reading: dict, setting: str, name: str) -> list:
    return [own for key, own in reading.get(setting, {}).items() if key == "*" or name_key(key) == name_key(name)]


def bare(text: str) -> str:
    """A number without its currency or percent sign."""
    return re.sub("^(-?)[$€£¥] ?| ?[$€£¥%]$", r"\1", text.replace("\u2212", "-"))


def decimal_mark(texts: set[str], separator: str, reading: dict) -> str:
    numbers = {mark: set(filter(pattern.fullmatch, texts)) for mark, pattern in NUMBERS.items()}
    marks = [mark for mark in NUMBERS if numbers[mark] >= numbers["point"] | numbers["comma"]]
    if len(marks) == 1:
        return marks[0]
    if marks and separator == reading.get("separator") and reading.get("decimal"):
        return reading["decimal"]
    signs = set("".join(numbers["point"])) & set(".,")
    if marks and "," not in signs and not (signs and separator == ";"):
        return "point"
    raise ValueError("The numbers' commas and points could mark decimals or thousands. Write them with a point alone.")


def read_numbers(
    texts: set[str], column: dict, mark: str, missing: set[str], keep_codes: list[str]
) -> dict[str, float]:
    name, found = column["name"], dict.fromkeys(texts, np.nan)
    codes = [float(text.replace(",", ".")) for text in missing if re.fullmatch(r"-?\d+([.,]\d+)?", text)]
    keeps_codes = any(name_key(name) == name_key(own) or fnmatchcase(fold(name), fold(own)) for own in keep_codes)
    low, high = column["bounds"] or (-np.inf, np.inf)
    for text in sorted(texts - MISSING_NUMBER - missing):
        if NUMBERS[mark].fullmatch(bare(text)):
            digits = re.sub("[, ']" if mark == "point" else "[. ']", "", bare(text))
            value, notation = float(digits.replace(",", ".")), "percent" if "%" in text else "plain"
        elif CLOCK.fullmatch(text):
            value = sum(float(part) * 60**power for power, part in enumerate(reversed(text.split(":"))))
            # A spreadsheet turns 6:40 into 6:40:00, so only an hour with seconds fits among minutes.
            is_long = text.count(":") == 2 and not (column["notation"] == "m:ss" and value % 60)
            notation = "h:mm:ss" if is_long else "m:ss"
        elif len(text) > 1 and text in NO | YES and column["usual"] in ([], [0, 1]) and column["bounds"] != [1, 2]:
            value, notation = float(text in YES), "plain"
        else:
            raise ValueError(f"'{text}' in '{name}' is not a number. Correct the cell, or leave it empty.")
        if value in codes or value in column["missing_codes"]:
            continue
        if value and notation != column["notation"]:
            raise ValueError(f"'{text}' in '{name}' is not written as in training ({column['notation']}). Rewrite it.")
        is_far = value < min(0, 1.5 * low) or value > max(1.5 * high, high + (high - low) / 2)
        if abs(value) > 3.4e38 or (is_far and not keeps_codes and CODE.fullmatch(f"{value:.12g}")):
            raise ValueError(f"'{text}' in '{name}' may stand for a missing cell. Empty it, or use `udg predict`.")
        found[text] = value
    return found


def read_categories(texts: set[str], column: dict, missing: set[str]) -> dict[str, float]:
    """A category's place in the model's list. One that is not there counts as missing."""

    def loose(text: str) -> str:
        number = re.fullmatch(r"(-?)\+?0*(\d+)(?:[.,](\d*?)0*)? ?%?", text)
        return f"{number[1]}{number[2]}.{number[3] or ''}".rstrip(".") if number else text

    known = {fold(name): float(place) for place, name in enumerate(column["categories"])}
    missing = set(map(value_key, missing)) | (MISSING - {"-"} if "+" in texts | known.keys() else MISSING)
    texts_read = {text for text in texts if value_key(text) not in missing}
    keys = [loose(name) for name in known]
    alike = {key: place for key, place in zip(keys, known.values(), strict=True) if keys.count(key) == 1}
    for *sides, short_sets in OPPOSITES:
        trained = [[key for key in keys if key in side] for side in sides]
        others = {loose(text) for text in texts_read if any(loose(text) in side for side in sides)} - alike.keys()
        if others and [len(own) for own in trained] == [1, 1]:
            short = {key for key in [*keys, *map(loose, texts_read)] if len(key) == 1 or key.isdigit()}
            if not any(short <= set(allowed) for allowed in short_sets):
                raise ValueError(f"'{min(others)}' in '{column['name']}' is unclear. Write it as in training.")
            alike |= {key: alike[own[0]] for side, own in zip(sides, trained, strict=True) for key in side}
    found = {text: known.get(text, known.get(value_key(text), alike.get(loose(text), np.nan))) for text in texts_read}
    return dict.fromkeys(texts, np.nan) | found


def mismatch(values: np.ndarray, column: dict) -> str | None:
    """How a column is plainly not what it was in training."""
    known = values[~np.isnan(values)]
    if len(values) >= ENOUGH_ROWS and len(known) < 0.1 * len(values) and column["unknown_share"] < 0.75:
        return "is nearly all empty, or holds values that the model has not seen"
    if not len(known) or not column["bounds"]:
        return None
    (low, high), (start, end) = column["bounds"], column["usual"] or column["bounds"]
    size, usual_size = np.quantile(np.abs(known), 0.95), max(abs(start), abs(end))
    is_apart = np.mean((known < low) | (known > high)) > 0.5 or (column["is_binary"] and size > high)
    if len(known) >= ENOUGH_ROWS:
        first, last = np.quantile(known, [0.05, 0.95])
        is_apart |= first < last and (first > 1.5 * end > 0 or 0 < 1.5 * last < start or size < usual_size / 10)
    else:
        is_apart &= not usual_size / 5 < size < usual_size * 5
    if is_apart and not column["varies_by_site"]:
        return f"lies far from the training values ({start:g} to {end:g}), so it may be in another unit"
    return None

"""JSON Lines, and a JSON list of objects. Each object is a row."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.encoding import find_encoding
from udgcli.datasets.tables.delimited import read_bytes
from udgcli.datasets.tables.table import Cells, Table, check_size, name_columns

_REMEDY = 'Write one object on each line, such as {"text": "...", "label": "..."}.'


def read_json_lines(path: Path, encoding: str) -> Table:
    """A key that a row lacks is an empty cell, and the keys of a nested object become `outer.inner`."""
    content = read_bytes(path)
    columns: dict[str, list[Any]] = {}
    numbers: list[int] = []
    for number, record in _records(path.name, content.decode(find_encoding(content, encoding, path.name))):
        if not isinstance(record, dict):
            raise InputError(f"{path.name}, row {number} is not a JSON object. {_REMEDY}")
        for key, value in dict(_flattened(record)).items():
            cells = columns.setdefault(key, [])
            cells += [None] * (len(numbers) - len(cells))
            cells.append(value)
        numbers.append(number)
        check_size(path.name, len(numbers), len(columns))
    filled = [Cells.of(cells + [None] * (len(numbers) - len(cells))) for cells in columns.values()]
    return Table(path.name, name_columns(path.name, columns, filled), np.array(numbers, np.int64))


def _records(name: str, text: str) -> Iterator[tuple[int, Any]]:
    # A string may hold the other line breaks that Python knows.
    parts = [text] if text.lstrip().startswith("[") else re.split(r"\r\n?|\n", text)
    for number, part in enumerate(parts, 1):
        if not part.strip():
            continue
        try:
            # A whole number stays as it is written, since a long id would not survive as a float.
            value = json.loads(part, strict=False, parse_int=str)
        except (ValueError, RecursionError) as error:
            line = number + getattr(error, "lineno", 1) - 1
            raise InputError(f"{name}, line {line} is not JSON ({getattr(error, 'msg', error)}). {_REMEDY}") from None
        if part is text and isinstance(value, list):
            yield from enumerate(value, 1)
        else:
            yield number, value


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        name = prefix + _encodable(key)
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}.")
        elif isinstance(value, list):
            yield name, _encodable(", ".join(map(str, value)))
        else:
            yield name, _encodable(value) if isinstance(value, str) else value


def _encodable(text: str) -> str:
    """Without half of an emoji, which is what a text that was cut short may end in."""
    return text if text.isascii() else text.encode(errors="ignore").decode()

"""Stata, SPSS and SAS files."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from udgcli.common.errors import InputError
from udgcli.datasets.tables.codes import CODES
from udgcli.datasets.tables.table import Cells, Table, check_size, name_columns

_READERS: dict[str, Any] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
    ".por": lambda path, encoding, **options: pyreadstat.read_por(path, **options),
}
# Dates that the library leaves as numbers: Stata's weeks to half-years, and SPSS's and SAS's months and quarters.
_PERIOD_FORMAT = re.compile(r"%-?t[wmqh]|(moyr|qyr|wkyr|monyy|yymon|yymm|mmyy|yyq)", re.I)
_NO_ANSWER = re.compile(
    r"refus|declin|missing|unknown|no (answer|response)|n(o|.)t (know|appl|ask|answer|measur)", re.I
)


def read_statistics(path: Path, encoding: str) -> Table:
    """Codes are read as their value labels, and the values that the file declares missing as missing."""
    read = _READERS[path.suffix.lower()]
    options = {"encoding": None if encoding == "auto" else encoding, "output_format": "dict"}
    try:
        _, meta = read(path, metadataonly=True, **options)
        check_size(path.name, meta.number_rows or 0, meta.number_columns)
        stored, meta = read(path, **options)
        labels = meta.value_labels | _sas_formats(path)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise InputError(
            f"Cannot read {path} as a Stata, SPSS or SAS file: {error}. Save it again, or set `encoding`."
        ) from None
    columns = [_cells(values, labels.get(meta.variable_to_label.get(name), {})) for name, values in stored.items()]
    for name, cells in zip(stored, columns, strict=True):
        cells.is_date = bool(_PERIOD_FORMAT.match(meta.original_variable_types.get(name) or ""))
    count = len(next(iter(stored.values()), []))
    return Table(path.name, name_columns(path.name, stored, columns), np.arange(1, count + 1))


def _sas_formats(path: Path) -> dict[str, Any]:
    """SAS keeps value labels in a catalog beside the table."""
    catalogs = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    found = next(filter(Path.is_file, catalogs), None) if path.suffix.lower() == ".sas7bdat" else None
    return pyreadstat.read_sas7bcat(found, output_format="dict")[1].value_labels if found else {}


def _cells(values: list[Any], labels: Mapping[Any, str]) -> Cells:
    cells = Cells.of(values)
    if not labels:
        return cells
    unlabelled = [value for value, text in zip(values, cells.texts(), strict=True) if text and value not in labels]
    if unlabelled and not isinstance(unlabelled[0], str):
        # A measurement may have a label for a few of its values, such as 999 for "refused" or 90 for "90+".
        low, high = min(unlabelled), max(unlabelled)
        missing = {value for value, label in labels.items() if _means_missing(value, label, low, high)}
        values = [None if value in missing else value for value in values]
        cells = Cells.of(values)
    written = Cells.of([labels.get(value, value) for value in values]).written
    return replace(cells, written=written, is_coded=not unlabelled)


def _means_missing(value: Any, label: str, low: float, high: float) -> bool:
    if _NO_ANSWER.search(label):
        return True
    return value in CODES and not re.search(r"\d", label) and not low - 1 <= value <= high + 1

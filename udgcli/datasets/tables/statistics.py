"""Stata, SPSS and SAS files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from udgcli.common.errors import InputError
from udgcli.datasets.tables.table import Cells, Table, check_size, name_columns

_READERS: dict[str, Any] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
    ".por": lambda path, encoding, **options: pyreadstat.read_por(path, **options),
}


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
    # A measurement may have a label for a few of its values, such as 999 for "refused".
    is_coded = all(value in labels for value, text in zip(values, cells.texts(), strict=True) if text)
    return replace(cells, written=Cells.of([labels.get(value, value) for value in values]).written, is_coded=is_coded)

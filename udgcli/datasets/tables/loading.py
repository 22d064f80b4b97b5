"""Opening a table in whichever format it has."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.datasets import formats, limits
from udgcli.datasets.tables.columnar import read_parquet
from udgcli.datasets.tables.delimited import read_delimited
from udgcli.datasets.tables.json_lines import read_json_lines
from udgcli.datasets.tables.table import Table, column_key
from udgcli.datasets.tables.workbook import read_workbook

_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_OTHER_FORMATS = (".rds", ".rdata", ".mat", ".npy", ".pkl", ".feather")


@dataclass(frozen=True)
class Dialect:
    sheet: str
    encoding: str
    is_sheet_required: bool = True
    has_short_rows: bool = False
    """Whether a row of text may end before its empty last cells."""


def load_table(path: Path, dialect: Dialect, expected: Iterable[str]) -> Table:
    """`expected` holds names that the header may have, which help to find it."""
    keys = {column_key(name) for name in expected}
    name = path.name.lower()
    if path.is_dir() or formats.is_archive(name) or formats.is_image(name) or name.endswith(_OTHER_FORMATS):
        raise InputError(
            f"Cannot read {path} as a table. Give a CSV, TSV, JSON Lines, Parquet or Excel file, or one of Stata, "
            "SPSS or SAS."
        )
    try:
        if not name.endswith(formats.PARQUET_SUFFIXES):
            limits.check_limit(str(path), path.stat().st_size, limits.TABLE_BYTES, "bytes", "Save it as Parquet.")
        with path.open("rb") as file:
            start = file.read(4)
        # By content, since programs save text as .xls and people rename workbooks to .csv.
        if start in (_ZIP, _OLD_EXCEL):
            table = read_workbook(path, dialect.sheet, dialect.is_sheet_required, keys)
        elif start == _PARQUET or name.endswith(formats.PARQUET_SUFFIXES):
            table = read_parquet(path)
        elif name.endswith(formats.JSON_SUFFIXES):
            table = read_json_lines(path, dialect.encoding)
        elif name.endswith(formats.STATISTICS_SUFFIXES):
            # Imported on demand: few tables need its library.
            from udgcli.datasets.tables.statistics import read_statistics

            table = read_statistics(path, dialect.encoding)
        else:
            table = read_delimited(path, dialect.encoding, keys, dialect.has_short_rows)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the file.") from None
    if not len(table):
        raise InputError(f"{path} has no rows below its header. Save or copy it again.")
    return table

"""The finding and the main table as plain text. Stored, so that showing them again needs no heavy library."""

from dataclasses import asdict, dataclass
from pathlib import Path

from udgcli.common.errors import InputError
from udgcli.common.files import read_record, write_json
from udgcli.report.toolkit.blocks import Table

FORMAT_VERSION = 1
FOLDER, PAGE, SUMMARY = "report", "index.html", "summary.json"


@dataclass(frozen=True)
class Summary:
    finding: list[str]
    warnings: list[str]
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int
    notes: list[str]

    @classmethod
    def of(cls, finding: list[str], warnings: list[str], table: Table) -> "Summary":
        rows = [row.cells for row in table.rows]
        return cls(finding, warnings, table.caption, table.header, rows, table.text_columns, table.notes)

    def write(self, folder: Path) -> None:
        write_json(folder / SUMMARY, {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def read(cls, folder: Path) -> "Summary":
        remedy = "Run `udg report`."
        record = read_record(folder / SUMMARY, FORMAT_VERSION, remedy)
        del record["format_version"]
        try:
            return cls(**record)
        except TypeError:
            raise InputError(f"{folder / SUMMARY} is damaged. {remedy}") from None

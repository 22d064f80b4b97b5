"""From stored rows to Markdown."""

from collections.abc import Iterable, Sequence

Row = dict[str, str]


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    rule = ["---" if position < text_columns else "---:" for position in range(len(header))]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, rule, *rows))


def grouped(rows: Iterable[Row], key: str) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


def having(rows: Iterable[Row], **wanted: str) -> list[Row]:
    return [row for row in rows if wanted.items() <= row.items()]


def machine(rows: list[Row]) -> str:
    return f"\n\nMeasured on: {' and '.join(grouped(rows, 'machine'))}."

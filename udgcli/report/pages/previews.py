"""Samples on a page, whether their kind shows them as pictures or as text."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from udgcli.kinds.source import Preview
from udgcli.report.toolkit.blocks import Picture, Table

PICTURES_ON_A_SHEET, LONGEST_QUOTE = 30, 600


def with_previews(table: Table, previews: Mapping[str, Preview], notes: Mapping[str, str]) -> list[Table | Picture]:
    """A table of samples whose first column is their id. Text becomes its last column.

    Pictures take its place, and each then stands under its note.
    """
    ids = [row.cells[0] for row in table.rows]
    pictures = [(shown, notes[name], name) for name in ids if isinstance(shown := previews.get(name), np.ndarray)]
    if pictures:
        # Imported on demand: it loads matplotlib.
        from udgcli.report.figures.site import tiles

        sheets = [pictures[at : at + PICTURES_ON_A_SHEET] for at in range(0, len(pictures), PICTURES_ON_A_SHEET)]
        return [replace(tiles(sheet, table.title, table.caption), name=table.name) for sheet in sheets]
    if not previews:
        return [table]
    rows = [replace(row, cells=[*row.cells, _quote(previews.get(row.cells[0], ""))]) for row in table.rows]
    header = [*table.header, "Sample"]
    return [replace(table, header=header, rows=rows, text_columns=len(header), ends_in_quotes=True)]


def _quote(preview: Preview) -> str:
    text = " ".join(str(preview).split())
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}…"

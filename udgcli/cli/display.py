"""Rich tables. Users' names go in as `Text`, so that they are never read as markup."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from udgcli.common.text import printable

if TYPE_CHECKING:
    from udgcli.datasets.store import Store

MOST_CLASS_COLUMNS = 12


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """The first `text_columns` are aligned left, and the rest right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="left" if position < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console()
    # A pipe has no width to respect.
    (console if console.is_terminal else Console(width=250)).print(table)


def show_counts(store: "Store") -> None:
    """Samples by domain and class."""
    import numpy as np

    meta, index = store.meta, store.index
    counts = np.zeros((len(meta.domains), len(meta.classes) + 1), np.int64)
    np.add.at(counts, (index.domain, index.label), 1)
    columns = list(zip(meta.classes, counts.T, strict=False))
    if len(columns) > MOST_CLASS_COLUMNS:
        rest = counts[:, MOST_CLASS_COLUMNS - 1 : -1]
        columns = [*columns[: MOST_CLASS_COLUMNS - 1], (f"{rest.shape[1]} more", rest.sum(1))]
    if counts[:, -1].any():
        columns.append(("no label", counts[:, -1]))
    columns.append(("total", counts.sum(1)))
    names = [("domain", meta.domains)]
    if any(name != slug for name, slug in meta.slugs.items()):
        names.append(("slug (for targets)", [meta.slugs[name] for name in meta.domains]))
    header = [name for name, _ in (*names, *columns)]
    show_table(header, zip(*(values for _, values in (*names, *columns)), strict=True), len(names))

"""A few samples of each domain, as their kind of data shows them."""

import numpy as np

from udgcli.evaluation.metrics import plain_number
from udgcli.evaluation.subsets import subsample
from udgcli.report.pages.grid.figures.sampling import shown_domains
from udgcli.report.pages.grid.study import Study
from udgcli.report.pages.previews import with_previews
from udgcli.report.toolkit.blocks import Picture, Row, Table

SAMPLES_OF_A_DOMAIN, MOST_SAMPLES = 3, 24


def sample_blocks(study: Study, held_out: list[str]) -> list[Table | Picture]:
    store = study.store
    index, domains = store.index, shown_domains(store, held_out)
    count = max(1, min(SAMPLES_OF_A_DOMAIN, MOST_SAMPLES // len(domains)))
    rows = np.concatenate(
        [subsample(np.flatnonzero(index.domain == code), count, f"samples {code}") for code in domains]
    )
    if not (previews := study.kind.previews(store, rows)):
        return []

    def label(row: int) -> str:
        if index.label[row] < 0:
            return "no label"
        return store.meta.classes[index.label[row]] if index.value is None else plain_number(index.value[row])

    cells = {index.ids[row]: [domains[index.domain[row]], label(row)] for row in rows}
    listed = [Row([name, *own]) for name, own in cells.items()]
    table = Table("samples", "Samples", "A few of each domain, drawn at random.", ["Id", "Domain", "Label"], listed)
    shown = {index.ids[row]: preview for row, preview in zip(rows, previews, strict=True)}
    return with_previews(table, shown, {name: "\n".join(own) for name, own in cells.items()})

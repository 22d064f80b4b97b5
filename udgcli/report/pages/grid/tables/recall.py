"""Each class's recall, site by site."""

import numpy as np

from udgcli.evaluation.metrics import predicted
from udgcli.evaluation.scores import recalls
from udgcli.report.pages.grid.ranking import Ranking
from udgcli.report.pages.grid.sites import site_names, site_outputs
from udgcli.report.pages.grid.study import ROLES, Study, where
from udgcli.report.toolkit.blocks import NOTHING, Row, Table

MOST_SITE_ROWS = 200
ALL_SITES = "All sites"


def recall_table(study: Study, ranking: Ranking) -> Table | None:
    """Over all sites together, and at each one where that leaves the table short."""
    classes, names = study.store.meta.classes, site_names(study, where(study.headline_rows, role=ranking.role))
    found: dict[tuple[str, int], dict[str, float]] = {}
    sizes: dict[tuple[str, int], int] = {}
    methods = []
    for method in ranking.methods if classes else []:
        outputs = site_outputs(study, method, ranking.role)
        sites = [
            (names[at], own.truth, predicted(own.values)) for at, own in outputs.items() if at[0] in ranking.targets
        ]
        if len(sites) > 1:
            pooled = ALL_SITES, np.concatenate([site[1] for site in sites]), np.concatenate([site[2] for site in sites])
            sites = [pooled, *sites] if len(sites) * len(classes) <= MOST_SITE_ROWS else [pooled]
        if sites:
            methods.append(method)
        for name, truth, answers in sites:
            for code, recall in recalls(truth, answers).items():
                found.setdefault((name, code), {})[method] = 100 * recall
                sizes[name, code] = int((truth == code).sum())
    if not found:
        return None
    rows = []
    for (name, code), own in found.items():
        cells = [f"{own[method]:.1f}" if method in own else NOTHING for method in methods]
        rows.append(Row([name, classes[code], f"{sizes[name, code]:,}", *cells]))
    caption = f"Recall, the percent of each class's samples that was found: {ROLES[ranking.role]}, first seed."
    if len(classes) == 2:
        caption += f" With '{classes[1]}' as the positive class, its recall is the sensitivity."
    header = ["Site", "Class", "Labelled", *methods]
    return Table("recall", "Recall of each class", caption, header, rows, 2, is_grouped=True, is_folded=len(rows) > 20)

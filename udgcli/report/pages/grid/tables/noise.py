"""How far the scores can be trusted: the noise between seeds, and each target's sampling error."""

from udgcli.report.pages.grid.cautions import site_floors
from udgcli.report.pages.grid.ranking import Ranking
from udgcli.report.pages.grid.sites import interval, site_outputs, sites_of
from udgcli.report.pages.grid.study import ROLES, Study, where
from udgcli.report.toolkit.blocks import NOTHING, Row, Table
from udgcli.report.toolkit.measure import ACCURACY, capital

TESTS = {"t_test_p": "t-test p", "t_test_p_holm": "Holm", "wilcoxon_p": "Wilcoxon p", "wilcoxon_p_holm": "Holm"}


def lead_table(ranking: Ranking) -> Table:
    best, measure = ranking.methods[0], ranking.measure
    pairs = [ranking.pairs[best, other] for other in ranking.methods[1:]]
    rows = [
        Row(
            [
                pair["baseline"],
                str(pair["seeds"]),
                measure.number(pair["difference"], "+"),
                NOTHING if pair["ci_low"] is None else measure.span(pair["ci_low"], pair["ci_high"], "+"),
                *(_p_value(pair[test]) for test in TESTS),
            ]
        )
        for pair in pairs
    ]
    caption = (
        f"{best} minus the other in {ROLES[ranking.role]} {measure.label}, paired by seed. The tests are two-sided, "
        "and Holm corrects the one to its left for every pair of methods. comparisons.csv has all pairs and targets."
    )
    header = ["Against", "Seeds", "Difference", "95% interval", *TESTS.values()]
    notes = [f"{capital(note)}." for note in dict.fromkeys(pair["note"] for pair in pairs) if note]
    return Table("lead", f"The lead of {best}", caption, header, rows, 1, notes)


def _p_value(p: float | None) -> str:
    return NOTHING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def sampling_table(study: Study, method: str, role: str = "ood") -> Table:
    measure, (answer, floors), rows = study.measure, site_floors(study, role), []
    outputs = {} if measure == ACCURACY else site_outputs(study, method, role)
    for site in sites_of(study, where(study.headline_scores, role=role), method):
        bounds, floor = interval(study, site, outputs), floors.get((site.target, site.domain))
        cells = [site.name, f"{site.n:,}", measure.number(site.score), measure.span(*bounds) if bounds else NOTHING]
        if floors:
            cells.append(NOTHING if floor is None else measure.number(floor))
        rows.append(Row(cells))
    kind = "is Wilson's" if measure == ACCURACY else "is a bootstrap of the first seed's run"
    caption = (
        f"{ROLES[role]} {measure.label} of {method}. The interval {kind}. It comes from the site's size, and more "
        "seeds do not narrow it."
    )
    header = ["Site", "Labelled", capital(measure.metric.title), "95% interval"]
    if floors:
        caption += f" The floor is the score of always answering {answer}."
        header.append("Floor")
    return Table("sampling-error", "Sampling error of each site", caption, header, rows)

"""How far the scores can be trusted: the noise between seeds, and each target's sampling error."""

from udgcli.evaluation.statistics import sampling_interval
from udgcli.report.blocks import NOTHING, Row, Table
from udgcli.report.cautions import commonest_share
from udgcli.report.ranking import Ranking
from udgcli.report.study import ROLE_NAMES, Study, where

TESTS = {"t_test_p": "t-test p", "t_test_p_holm": "Holm", "wilcoxon_p": "Wilcoxon p", "wilcoxon_p_holm": "Holm"}


def lead_table(ranking: Ranking) -> Table:
    best = ranking.methods[0]
    pairs = [ranking.pairs[best, other] for other in ranking.methods[1:]]
    rows = [
        Row(
            [
                pair["baseline"],
                str(pair["seeds"]),
                f"{pair['difference']:+.1f}",
                NOTHING if pair["ci_low"] is None else f"{pair['ci_low']:+.1f} to {pair['ci_high']:+.1f}",
                *(_p_value(pair[test]) for test in TESTS),
            ]
        )
        for pair in pairs
    ]
    caption = (
        f"{ROLE_NAMES[ranking.role]} points, paired by seed. The tests are two-sided, and Holm corrects the one to its "
        "left for every pair of methods. comparisons.csv has all pairs and targets."
    )
    header = ["Against", "Seeds", "Difference", "95% interval", *TESTS.values()]
    notes = [f"{note[0].upper()}{note[1:]}." for note in dict.fromkeys(pair["note"] for pair in pairs) if note]
    return Table("lead", f"The lead of {best}", caption, header, rows, 1, notes)


def _p_value(p: float | None) -> str:
    return NOTHING if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def sampling_table(study: Study, method: str) -> Table:
    scores, rows = where(study.headline_scores, role="ood", method=method), []
    for domain, found in scores.groupby("domain", sort=False):
        accuracy, count = found.accuracy.mean(), int(found.n.iloc[0])
        low, high = sampling_interval(accuracy, count)
        commonest = commonest_share(study.store, domain)
        rows.append(Row([domain, f"{count:,}", f"{accuracy:.1f}", f"{low:.1f} to {high:.1f}", f"{commonest:.1f}"]))
    caption = (
        f"The Wilson interval of {method}'s OOD accuracy (%) comes from the domain's size, and more seeds do not "
        "narrow it. Always answering the domain's commonest class would score the last column."
    )
    header = ["Held-out domain", "Labelled", "Accuracy", "95% interval", "Commonest class"]
    return Table("sampling-error", "Sampling error of each target", caption, header, rows)

"""Measured rows above the published rows of the same data set and protocol."""

from collections.abc import Iterator

from udgcli.report.blocks import NOTHING, Row, Table
from udgcli.report.published import Benchmark, benchmarks_for
from udgcli.report.study import PROBE_NAMES, ROLE_NAMES, Study, percent
from udgcli.report.tables.accuracy import size_weighted
from udgcli.report.tables.cells import Cells, score_notes


def published_tables(study: Study) -> Iterator[Table]:
    meta = study.store.meta
    for benchmark in benchmarks_for(meta.dataset, meta.domains, meta.classes):
        width, rows = len(benchmark.domains) + 1 + benchmark.has_overall, []
        for (role, probe, fraction), published in benchmark.figures.items():
            group = f"{ROLE_NAMES[role]}, {PROBE_NAMES[probe]}" + (f", {percent(fraction)}" if fraction else "")
            rows += _measured(study, benchmark, group, role, probe, fraction or study.headline["label_fraction"])
            for method, values in published.items():
                cells = [NOTHING if value is None else f"{value:.2f}" for value in values]
                rows.append(Row([group, method, "published", *cells[:width]], is_published=True))
        caption = (
            f"Accuracy (%). The published rows are from {benchmark.source}. They are not from identical data, networks "
            f"or training budgets, so they give context and no ranking. Figures that could not be checked are left "
            f"out. Measured rows use the {study.headline['features']} layer. {benchmark.remark}"
        ).strip()
        header = ["Score", "Method", "Source", *benchmark.domains, "Mean", "Overall"][: 3 + width]
        title, notes = f"Beside published figures: {benchmark.dataset}, {benchmark.paper} paper", score_notes(study)
        name = f"published-{benchmark.paper.lower()}"
        yield Table(name, title, caption, header, rows, 3, notes, is_grouped=True, is_folded=True)


def _measured(study: Study, benchmark: Benchmark, group: str, role: str, probe: str, fraction: float) -> list[Row]:
    """Only the runs that hold out what the paper held out."""
    scores = study.select(features=study.headline["features"], probe=probe, label_fraction=fraction, role=role)
    held_out = {target: study.store.target_domains(target) for target in study.settings.targets}
    target_of = {
        domain.casefold(): target
        for target, domains in held_out.items()
        for domain in domains
        if benchmark.is_task(domains)
    }
    scores = scores[scores.target.isin(target_of.values())]
    # An ID score belongs to the column of the domain that was held out.
    only_domain = {target: domain for domain, target in target_of.items()}
    scores = scores.assign(domain=scores.domain.map(str.casefold) if role == "ood" else scores.target.map(only_domain))
    draws = scores.groupby(["method", "target", "role", "seed", "domain"], sort=False)[["accuracy", "n"]].mean()
    draws = draws.reset_index()
    whole = draws[draws.groupby(["method", "seed"]).domain.transform("nunique") == len(benchmark.domains)]
    means = whole.groupby(["method", "role", "seed"]).accuracy.mean().reset_index()
    totals = [Cells(study, frame.assign(target="")) for frame in (means, size_weighted(whole))]
    each = Cells(study, draws, ["domain"])
    rows = []
    for method in dict.fromkeys(draws.method):
        cells = [each(method, target_of.get(domain, ""), role, domain) for domain in benchmark.domains]
        cells += [total(method, "", role) for total in totals[: 1 + benchmark.has_overall]]
        rows.append(Row([group, method, "measured", *(cell.text for cell in cells)]))
    return rows

"""Measured rows above the published rows of the same data set and protocol."""

from collections.abc import Iterator

import pandas as pd

from udgcli.report.pages.grid.published import Benchmark, benchmarks_for
from udgcli.report.pages.grid.study import ROLES, RunResult, Study, percent, where
from udgcli.report.pages.grid.tables.accuracy import size_weighted
from udgcli.report.pages.grid.tables.cells import Cells, score_notes
from udgcli.report.toolkit.blocks import NOTHING, Row, Table


def published_tables(study: Study) -> Iterator[Table]:
    meta, pretrained = study.store.meta, ""
    if any(run.is_pretrained for run in study.runs):
        pretrained = (
            " A pretrained backbone has seen far more data than one trained from scratch, and perhaps these images."
        )
    for benchmark in benchmarks_for(meta.dataset, meta.domains, meta.classes):
        width, rows = len(benchmark.domains) + 1 + benchmark.has_overall, []
        for (role, probe, fraction), published in benchmark.figures.items():
            group = f"{ROLES[role]}, {study.task.probe_title(probe)}" + (f", {percent(fraction)}" if fraction else "")
            rows += _measured(study, benchmark, group, role, probe, fraction)
            for method, values in published.items():
                cells = [NOTHING if value is None else f"{value:.2f}" for value in values]
                rows.append(Row([group, method, "published", *cells[:width]], is_published=True))
        caption = (
            f"Accuracy (%). The published rows are from {benchmark.source}. They are not from identical data, networks "
            f"or training budgets, so they give context and no ranking. Figures that could not be checked are left "
            f"out. Measured rows use each method's headline layer.{pretrained} {benchmark.remark}"
        ).strip()
        header = ["Score", "Method", "Source", *benchmark.domains, "Mean", "Overall"][: 3 + width]
        title, notes = f"Beside published figures: {benchmark.dataset}, {benchmark.paper} paper", score_notes(study)
        name = f"published-{benchmark.paper.lower()}"
        yield Table(name, title, caption, header, rows, 3, notes, is_grouped=True, is_folded=True)


def _comparable(study: Study, run: RunResult, probe: str, fraction: float | None) -> pd.DataFrame:
    """The method's rows under the paper's probe. Its own headline probe stands in for a linear one that it lacks."""
    scores = study.select(method=run.method, features=run.layer)
    if probe == "linear" and probe not in set(scores.probe) and run.headline["probe"] != "knn":
        probe = run.headline["probe"]
    return where(scores, probe=probe, label_fraction=fraction or run.headline["label_fraction"])


def _measured(
    study: Study, benchmark: Benchmark, group: str, role: str, probe: str, fraction: float | None
) -> list[Row]:
    """Only the runs that hold out what the paper held out."""
    scores = where(pd.concat(_comparable(study, run, probe, fraction) for run in study.first_runs.values()), role=role)
    probes = dict(zip(scores.method, scores.probe, strict=True))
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
    totals = [Cells(study, frame.assign(target=""), measure="accuracy") for frame in (means, size_weighted(whole))]
    each = Cells(study, draws, ["domain"], "accuracy")
    rows = []
    for method in dict.fromkeys(draws.method):
        cells = [each(method, target_of.get(domain, ""), role, domain) for domain in benchmark.domains]
        cells += [total(method, "", role) for total in totals[: 1 + benchmark.has_overall]]
        name = method if probes[method] == probe else f"{method} ({probes[method]} probe)"
        source = "measured, pretrained" if study.first_runs[method].is_pretrained else "measured"
        rows.append(Row([group, name, source, *(cell.text for cell in cells)]))
    return rows

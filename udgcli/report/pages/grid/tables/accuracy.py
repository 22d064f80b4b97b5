"""Scores by method, target, held-out domain and label fraction."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from statistics import mean

import pandas as pd

from udgcli.common.text import counted
from udgcli.report.pages.grid.cautions import left_out_notes
from udgcli.report.pages.grid.means import by_seed, mean_name, overall_target, scored_targets
from udgcli.report.pages.grid.sites import site_names
from udgcli.report.pages.grid.study import PER_CLASS, ROLES, Study, percent, where
from udgcli.report.pages.grid.tables.cells import Cell, Cells, ranked_rows, score_notes
from udgcli.report.toolkit.blocks import Row, Table
from udgcli.report.toolkit.measure import ACCURACY, capital

MOST_MAIN_ROWS = 40


def _caption(study: Study) -> str:
    seeds = len(study.settings.seeds)
    spread = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
    return f"{capital(study.measure.label)} of the {study.headline_words}; {spread}."


def _target_names(study: Study) -> dict[str, str]:
    names = {target: study.target_name(target) for target in study.settings.targets}
    return names | {mean_name(study): f"Mean of {len(names)}"} if len(names) > 1 else names


def main_table(study: Study) -> Table:
    """Narrow and short enough for a terminal."""
    cells, targets, notes = Cells(study, by_seed(_with_floor(study), study)), _target_names(study), []
    if len(targets) * len(study.methods) > MOST_MAIN_ROWS and len(targets) > 1 and not study.missing:
        notes.append(f"The page and the tables folder give each of the {len(targets) - 1} targets.")
        targets = {mean_name(study): targets[mean_name(study)]}
    roles, worst = list(dict.fromkeys([*study.tested_roles, "ood"])), _WorstSites(study)
    header, rows = ["Target", "Method", *(ROLES[role] for role in roles)], []
    if worst.is_needed:
        header.append("Worst site")
    site_probe = _SiteProbe(study)
    if site_probe.is_measured:
        header.append(site_probe.title)
        notes.append(site_probe.note)
    for target, name in targets.items():
        lines = []
        for method in [*study.methods, study.task.floor_title]:
            scores = [cells(method, target, role) for role in roles]
            if worst.is_needed:
                scores.append(worst(method, target))
            if site_probe.is_measured:
                scores.append(site_probe(method, target))
            lines.append(([name, method], scores))
        rows += ranked_rows(lines)
    title = f"{' and '.join(ROLES[role] for role in roles)} {study.measure.metric.title}"
    return Table("main", title, _caption(study), header, rows, 2, score_notes(study) + notes, is_grouped=True)


def _with_floor(study: Study) -> pd.DataFrame:
    return pd.concat([study.headline_scores, study.floor_scores]) if len(study.floor_scores) else study.headline_scores


def held_out_scores(scores: pd.DataFrame, measure: str = "accuracy", role: str = "ood") -> pd.DataFrame:
    """One row for each method, seed and domain of this role."""
    grouped = where(scores, role=role).groupby(["method", "target", "role", "seed", "domain"], sort=False)
    return grouped.agg({measure: "mean", "n": "first"}).reset_index()


def size_weighted(held_out: pd.DataFrame, measure: str = "accuracy") -> pd.DataFrame:
    """DomainNet's Overall, for each method and seed."""
    sums = held_out.assign(total=held_out[measure] * held_out.n).groupby(["method", "role", "seed"], sort=False)
    return (sums.total.sum() / sums.n.sum()).rename(measure).reset_index()


class _WorstSites:
    """A method's cell for its worst site, within one target or over all of them."""

    def __init__(self, study: Study) -> None:
        self._study, self._role, scores = study, ["ood", *study.roles][-1], _with_floor(study)
        self._each = held_out_scores(scores, study.measure.name, self._role)
        whole = where(by_seed(scores, study), target=overall_target(study), role=self._role)[["method", "seed"]]
        self.whole = self._each.merge(whole)
        """The sites' scores in the seeds that have every target."""
        self.is_needed = self._each.domain.nunique() > 1
        self._cells = Cells(study, self._each, ["domain"]), Cells(study, self.whole, ["domain"])

    def __call__(self, method: str, target: str) -> Cell:
        measure, is_mean = self._study.measure, target == mean_name(self._study)
        rows = where(self.whole, method=method) if is_mean else where(self._each, method=method, target=target)
        if rows.domain.nunique() < 2:
            return Cell()
        target, domain = (measure.sign * rows.groupby(["target", "domain"], sort=False)[measure.name].mean()).idxmin()
        cell = self._cells[is_mean](method, target, self._role, domain)
        return Cell(f"{cell.text} ({domain})", cell.value)


class _SiteProbe:
    """A method's cell for how well its scored layer gives the site away. It is not ranked: low need not be good."""

    title = "Site probe"

    def __init__(self, study: Study) -> None:
        found = [(run, run.probed.diagnostics.get(run.layer)) for run in study.runs]
        self._study, self._found = study, [(run, each) for run, each in found if each and each.domain_chance]
        self.is_measured = bool(self._found)

    @property
    def note(self) -> str:
        chance = mean(each.domain_chance or 0 for _, each in self._found)
        return f"The site probe tells the sources apart by the same features (balanced, %). Chance is {chance:.1f}."

    def __call__(self, method: str, target: str) -> Cell:
        scores = [
            each.domain_accuracy or 0
            for run, each in self._found
            if run.method == method and target in (run.target, mean_name(self._study))
        ]
        return Cell(f"{mean(scores):.1f}") if scores else Cell()


def _method_rows(study: Study, order: list[str], columns: list[Callable[[str], Cell]]) -> list[Row]:
    """The floor stands last, where it has scores."""
    return ranked_rows([([name], [column(name) for column in columns]) for name in [*order, study.task.floor_title]])


def overview_table(study: Study, order: list[str]) -> Table:
    target, means, worst = overall_target(study), by_seed(_with_floor(study), study), _WorstSites(study)
    plain, caption = Cells(study, means), _caption(study)
    columns: dict[str, Callable[[str], Cell]] = {
        ROLES[role]: partial(plain, target=target, role=role) for role in study.roles
    }
    if "ood" in study.roles and study.measure == ACCURACY:
        columns["OOD, balanced"] = partial(Cells(study, means, measure="balanced_accuracy"), target=target, role="ood")
        caption += " Balanced weighs every class alike."
    if worst.is_needed and "ood" in study.roles:
        overall = Cells(study, size_weighted(worst.whole, study.measure.name).assign(target=target))
        columns["OOD, Overall"] = partial(overall, target=target, role="ood")
        caption += " Overall weighs each domain by its size."
    if worst.is_needed:
        columns["Worst domain"] = partial(worst, target=target)
    site_probe = _SiteProbe(study)
    if site_probe.is_measured:
        columns[site_probe.title] = partial(site_probe, target=target)
        caption += f" {site_probe.note}"
    rows = _method_rows(study, order, list(columns.values()))
    return Table("overview", "Every method", caption, ["Method", *columns], rows, 1, score_notes(study))


def metrics_table(study: Study, order: list[str], role: str) -> Table:
    """Every metric of the task, in one role."""
    target, means = overall_target(study), by_seed(_with_floor(study), study)
    columns: list[Callable[[str], Cell]] = [
        partial(Cells(study, means, measure=name), target=target, role=role) for name in study.metrics
    ]
    measures = [study.measure_of(name) for name in study.metrics]
    titles = [f"{each.metric.title} (%)" if each.metric.unit else each.metric.title for each in measures]
    header = ["Method", *map(capital, titles)]
    caption = f"{ROLES[role]} scores of the {study.headline_words}, each the mean of the domains' own."
    caption += " Errors are better when low."
    notes = score_notes(study) + left_out_notes(study, study.metrics, [role])
    return Table("metrics", "Every metric", caption, header, _method_rows(study, order, columns), 1, notes)


def target_tables(study: Study, order: list[str]) -> Iterator[Table]:
    """OOD for each held-out domain and ID for each target, where there are several."""
    scores, overall = _with_floor(study), overall_target(study)
    held_out, means = held_out_scores(scores, study.measure.name), Cells(study, by_seed(scores, study))
    each, order = Cells(study, held_out, ["domain"]), [*order, study.task.floor_title]
    if len(places := site_names(study, held_out)) > 1:
        rows = ranked_rows(
            [
                ([method], [*(each(method, t, "ood", domain) for t, domain in places), means(method, overall, "ood")])
                for method in order
            ]
        )
        header = ["Method", *places.values(), "Mean"]
        yield Table("ood", "OOD by held-out domain", _caption(study), header, rows, 1, score_notes(study))
    if len(targets := scored_targets(study, "id")) > 1:
        rows = ranked_rows([([method], [means(method, t, "id") for t in (*targets, overall)]) for method in order])
        caption = f"{_caption(study)} A column names the held-out target, and scores the other domains."
        yield Table("id", "ID by target", caption, ["Method", *map(study.target_name, targets), "Mean"], rows)


def with_amounts(scores: pd.DataFrame) -> pd.DataFrame:
    """From the fewest labels to the most, with each row's `amount` of them in words."""
    amounts = scores.label_fraction.map({fraction: percent(fraction) for fraction in scores.label_fraction.unique()})
    order = ["label_fraction"]
    if PER_CLASS in scores:
        amounts = amounts.mask(scores[PER_CLASS].notna(), scores[PER_CLASS].astype(str) + "/class")
        order.append(PER_CLASS)
    return scores.assign(amount=amounts).sort_values(order, kind="stable")


def fraction_tables(study: Study, order: list[str]) -> Iterator[Table]:
    """One table for each layer and probe."""
    scores, keys = with_amounts(study.scores), ["features", "probe", "amount"]
    cells = Cells(study, by_seed(scores, study, [*keys, "fold"]), keys)
    caption = (
        f"{capital(study.measure.label)} by the amount of source labels; mean ± standard deviation over "
        f"{counted(len(study.settings.seeds), 'seed')} and, below 100%, {counted(scores.fold.max() + 1, 'fold')}. "
        "A fold is one draw of the labelled subset."
    )
    names, notes = _target_names(study), score_notes(study)
    headlines = [(run.layer, run.headline["probe"]) for run in study.first_runs.values()]
    tables = dict(iter(scores.groupby(["features", "probe"], sort=False)))
    for layer, probe in dict.fromkeys([*headlines, *tables]):
        if (layer, probe) not in tables:
            continue
        columns, rows = list(product(study.tested_roles, tables[layer, probe].amount.unique())), []
        for target in dict.fromkeys([overall_target(study), *names]):
            rows += ranked_rows(
                [
                    (
                        [names[target], study.name_under(probe, method)],
                        [cells(method, target, role, layer, probe, f) for role, f in columns],
                    )
                    for method in order
                ]
            )
        header = ["Target", "Method", *(f"{ROLES[role]} {amount}" for role, amount in columns)]
        title = f"{layer.capitalize()} layer, {study.task.probe_title(probe)} probe"
        is_folded = (layer, probe) not in headlines or len(rows) > 20
        yield Table(f"{layer}-{probe}", title, caption, header, rows, 2, notes, is_grouped=True, is_folded=is_folded)

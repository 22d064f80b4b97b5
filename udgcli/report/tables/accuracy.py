"""Accuracy by method, target, held-out domain and label fraction."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from udgcli.report.blocks import Table
from udgcli.report.means import by_seed, mean_name, overall_target, scored_targets
from udgcli.report.study import PROBE_NAMES, ROLE_NAMES, Study, counted, percent, where
from udgcli.report.tables.cells import Cell, Cells, ranked_rows, score_notes

MOST_MAIN_ROWS = 40


def _caption(study: Study) -> str:
    seeds = len(study.settings.seeds)
    spread = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
    return f"Accuracy (%) of the {study.headline_words}; {spread}."


def _target_names(study: Study) -> dict[str, str]:
    names = {target: study.target_name(target) for target in study.settings.targets}
    return names | {mean_name(study): f"Mean of {len(names)}"} if len(names) > 1 else names


def main_table(study: Study) -> Table:
    """Narrow and short enough for a terminal."""
    cells, targets, notes = Cells(study, by_seed(study.headline_scores, study)), _target_names(study), []
    if len(targets) * len(study.methods) > MOST_MAIN_ROWS and len(targets) > 1 and not study.missing:
        notes.append(f"The page and the tables folder give each of the {len(targets) - 1} targets.")
        targets = {mean_name(study): targets[mean_name(study)]}
    rows = [
        row
        for target, name in targets.items()
        for row in ranked_rows(
            [([name, method], [cells(method, target, role) for role in ("id", "ood")]) for method in study.methods]
        )
    ]
    header, notes = ["Target", "Method", "ID", "OOD"], score_notes(study) + notes
    return Table("main", "ID and OOD accuracy", _caption(study), header, rows, 2, notes, is_grouped=True)


def held_out_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """One row for each method, seed and held-out domain."""
    grouped = where(scores, role="ood").groupby(["method", "target", "role", "seed", "domain"], sort=False)
    return grouped.agg(accuracy=("accuracy", "mean"), n=("n", "first")).reset_index()


def size_weighted(held_out: pd.DataFrame) -> pd.DataFrame:
    """DomainNet's Overall, for each method and seed."""
    sums = held_out.assign(right=held_out.accuracy * held_out.n).groupby(["method", "role", "seed"], sort=False)
    return (sums.right.sum() / sums.n.sum()).rename("accuracy").reset_index()


def overview_table(study: Study, order: list[str]) -> Table:
    target, means = overall_target(study), by_seed(study.headline_scores, study)
    plain, balanced = Cells(study, means), Cells(study, means, measure="balanced_accuracy")
    roles = [role for role in ROLE_NAMES if role in set(means.role)]
    columns = {ROLE_NAMES[role]: [plain(method, target, role) for method in order] for role in roles}
    caption = _caption(study) + " Validation and ID are on the source domains, and OOD on the held-out ones."
    if "ood" in roles:
        columns["OOD, balanced"] = [balanced(method, target, "ood") for method in order]
        caption += " Balanced weighs every class alike."
    whole = where(means, target=target, role="ood")[["method", "seed"]]
    held_out = held_out_scores(study.headline_scores).merge(whole)
    if held_out.domain.nunique() > 1:
        overall, each = Cells(study, size_weighted(held_out).assign(target=target)), Cells(study, held_out, ["domain"])
        columns["OOD, Overall"] = [overall(method, target, "ood") for method in order]
        caption += " Overall weighs each domain by its size."
        columns["Worst domain"] = [_worst(where(held_out, method=method), each) for method in order]
    lines = [([method], [column[at] for column in columns.values()]) for at, method in enumerate(order)]
    return Table("overview", "Every method", caption, ["Method", *columns], ranked_rows(lines), 1, score_notes(study))


def _worst(held_out: pd.DataFrame, cells: Cells) -> Cell:
    if held_out.empty:
        return Cell()
    method, target, domain = held_out.groupby(["method", "target", "domain"]).accuracy.mean().idxmin()
    cell = cells(method, target, "ood", domain)
    return Cell(f"{cell.text} ({domain})", cell.value)


def target_tables(study: Study, order: list[str]) -> Iterator[Table]:
    """OOD for each held-out domain and ID for each target, where there are several."""
    held_out, means = held_out_scores(study.headline_scores), Cells(study, by_seed(study.headline_scores, study))
    each, overall = Cells(study, held_out, ["domain"]), overall_target(study)
    places = list(dict.fromkeys(zip(held_out.target, held_out.domain, strict=True)))
    if len(places) > 1:
        is_repeated = held_out.domain.nunique() < len(places)
        names = [f"{domain} (of {study.target_name(target)})" if is_repeated else domain for target, domain in places]
        rows = ranked_rows(
            [
                ([method], [*(each(method, t, "ood", domain) for t, domain in places), means(method, overall, "ood")])
                for method in order
            ]
        )
        header = ["Method", *names, "Mean"]
        yield Table("ood", "OOD by held-out domain", _caption(study), header, rows, 1, score_notes(study))
    if len(targets := scored_targets(study, "id")) > 1:
        rows = ranked_rows([([method], [means(method, t, "id") for t in (*targets, overall)]) for method in order])
        caption = f"{_caption(study)} A column names the held-out target, and scores the other domains."
        yield Table("id", "ID by target", caption, ["Method", *map(study.target_name, targets), "Mean"], rows)


def fraction_tables(study: Study, order: list[str]) -> Iterator[Table]:
    """One table for each layer and probe."""
    settings, keys = study.settings, ["features", "probe", "label_fraction"]
    cells = Cells(study, by_seed(study.scores, study, [*keys, "fold"]), keys)
    roles = [role for role in ("id", "ood") if role in set(study.headline_scores.role)]
    columns = list(product(roles, settings.label_fractions))
    header = ["Target", "Method", *(f"{ROLE_NAMES[role]} {percent(fraction)}" for role, fraction in columns)]
    caption = (
        "Accuracy (%) by the share of source labels; mean ± standard deviation over "
        f"{counted(len(settings.seeds), 'seed')} and, below 100%, {counted(settings.folds, 'fold')}."
    )
    names, notes = _target_names(study), score_notes(study)
    for layer, probe in product(("projection", "backbone"), settings.probes):
        rows = []
        for target in dict.fromkeys([overall_target(study), *names]):
            rows += ranked_rows(
                [
                    ([names[target], method], [cells(method, target, role, layer, probe, f) for role, f in columns])
                    for method in order
                ]
            )
        is_headline = (layer, probe) == (study.headline["features"], study.headline["probe"])
        title, is_folded = f"{layer.capitalize()} layer, {PROBE_NAMES[probe]} probe", not is_headline or len(rows) > 20
        yield Table(f"{layer}-{probe}", title, caption, header, rows, 2, notes, is_grouped=True, is_folded=is_folded)

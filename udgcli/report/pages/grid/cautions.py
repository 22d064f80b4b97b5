"""What a reader must know before trusting a score."""

import numpy as np

from udgcli.common.errors import some
from udgcli.common.text import counted
from udgcli.datasets.store import Store
from udgcli.report.pages.grid.fairness import inequalities
from udgcli.report.pages.grid.study import ROLES, RunResult, Study, where
from udgcli.report.toolkit.measure import ACCURACY, capital

# Below this, an accuracy's 95% interval can be wider than 7 points either way.
SMALL_DOMAIN = 200
_MADE_BY = {"solarized": "solarize", "warped": "shear", "posterized": "posterize"}


def cautions(study: Study) -> list[str]:
    found = []
    if study.missing:
        count = counted(len(study.missing), "run")
        found.append(f"This report is partial. It lacks {count}, missing or stale: {', '.join(study.missing)}.")
    collapsed = []
    for run in study.runs:
        # A domain layer that tells two domains apart rightly has one direction.
        if layers := [name for name, each in run.probed.diagnostics.items() if each.collapsed and name != "domain"]:
            collapsed.append(f"{run.key} ({' and '.join(layers)})")
    if collapsed:
        found.append(f"The features collapsed to a point or a line in {some(collapsed)}.")
    found += [*inequalities(study, study.methods).values(), *_mixed_recipes(study), *_mixed_metrics(study)]
    found += left_out_notes(study, [study.measure.name], list(ROLES))
    found += study.store.meta.warnings
    if len({run.seed for run in study.runs}) == 1 and not study.scores.empty:
        found.append("A single seed cannot tell a gain from noise. Run three seeds or more.")
    found += match_notes(study)
    sizes = where(study.headline_scores, role="ood").groupby("domain", sort=False).n.first()
    if small := [f"{domain} ({size})" for domain, size in sizes.items() if size < SMALL_DOMAIN]:
        found.append(f"Few labelled samples leave a wide sampling error in {some(small)}.")
    found += _below_the_floor(study)
    return found + list(dict.fromkeys(note for run in study.runs for note in run.probed.notes))


def _mixed_recipes(study: Study) -> list[str]:
    """Runs kept across an upgrade may have resolved `auto` differently from new ones. A variant may mean to differ."""
    recipes = [run.trained.settings for run in study.runs if run.method == run.base and not run.is_control]
    return [
        f"The runs differ in `{key}` ({some(values)}), so the comparison is not fair. Set it, and run again."
        for key in ("augment", "learning_rate")
        if len(values := sorted({str(getattr(recipe, key)) for recipe in recipes})) > 1
    ]


def _mixed_metrics(study: Study) -> list[str]:
    used = study.measure.name
    asked = {method: run.probed.metric for method, run in study.first_runs.items()}
    others = some(f"{method} asks for {name}" for method, name in asked.items() if name != used)
    warning = f"The methods differ in `metric`: {others}. All are ranked by {used}, as {study.methods[0]} asks."
    return [warning] if others else []


def left_out_notes(study: Study, metrics: list[str], roles: list[str]) -> list[str]:
    """Where these metrics are undefined, as AUROC is at a site with one class."""
    rows, notes = study.headline_rows[study.headline_rows.role.isin(roles)], []
    for name in metrics:
        is_defined = rows[name].notna()
        is_scored = is_defined.groupby(rows.method).transform("any").astype(bool)
        title, gaps = capital(study.measure_of(name).metric.title), rows[is_scored & ~is_defined]
        if methods := list(dict.fromkeys(rows.method[~is_scored])):
            notes.append(f"{title} could not be measured for {some(methods)}.")
        if len(gaps):
            places = [f"{some(dict.fromkeys(each.domain))} ({ROLES[role]})" for role, each in gaps.groupby("role")]
            notes.append(f"{title} is undefined in {'; '.join(places)}, which its means leave out.")
    return notes


def _below_the_floor(study: Study) -> list[str]:
    measure, (answer, floors) = study.measure, site_floors(study, "ood")
    scores = where(study.headline_scores, role="ood").groupby(["target", "domain", "method"], sort=False)
    best = (measure.sign * scores[measure.name].mean()).groupby(["target", "domain"]).max()
    beaten = [
        f"{at[1]} ({measure.text(floor)})"
        for at, floor in floors.items()
        if best.get(at, np.inf) < measure.sign * floor
    ]
    return [f"Always answering {answer} beats every method in {some(dict.fromkeys(beaten))}."] if beaten else []


def site_floors(study: Study, role: str) -> tuple[str, dict[tuple[str, str], float]]:
    """The answer that needs no features, and its score by target and domain."""
    if study.measure == ACCURACY:
        scores = where(study.headline_scores, role=role)
        shares = {domain: commonest_share(study.store, domain) for domain in set(scores.domain)}
        return "the commonest class", {at: shares[at[1]] for at in zip(scores.target, scores.domain, strict=True)}
    floors = where(study.floor_scores, role=role).groupby(["target", "domain"], sort=False)
    return study.task.floor_title, floors[study.measure.name].mean().to_dict()


def commonest_share(store: Store, domain: str) -> float:
    """Of the domain's labelled samples, in percent."""
    labels = store.index.label[store.rows([domain])]
    counts = np.bincount(labels[labels >= 0])
    return float(100 * counts.max() / counts.sum())


def matches(study: Study, run: RunResult) -> dict[str, str]:
    """The run's synthetic held-out domains that its views imitate, each with a sentence that says how."""
    dataset, operations, found = study.store.meta.dataset, run.trained.operations, {}
    for domain in run.trained.held_out:
        if dataset == "mnist-c" and _MADE_BY.get(domain) in operations:
            found[domain] = f"the views include {_MADE_BY[domain]}, as {domain} does"
        elif dataset == "rotated-mnist" and "rotate" in operations:
            gap = min(abs((int(domain) - int(source) + 180) % 360 - 180) for source in run.trained.sources)
            turn = run.trained.settings.max_rotation
            found[domain] = f"views rotate by up to {turn:g} degrees, and {domain} is {gap} from the nearest source"
    return found


def match_notes(study: Study) -> list[str]:
    reasons = dict.fromkeys(reason for run in study.runs for reason in matches(study, run).values())
    return [f"The augmentation matches the target: {'; '.join(reasons)}."] if reasons else []

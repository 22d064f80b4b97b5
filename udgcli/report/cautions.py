"""What a reader must know before trusting a score."""

import numpy as np

from udgcli.common.errors import some
from udgcli.datasets.store import Store
from udgcli.methods.registry import RAW
from udgcli.report.study import RunResult, Study, counted, where

# Below this, an accuracy's 95% interval can be wider than 7 points either way.
SMALL_DOMAIN = 200
_MADE_BY = {"solarized": "solarize", "warped": "shear", "posterized": "posterize"}


def cautions(study: Study) -> list[str]:
    found = []
    if study.missing:
        count = counted(len(study.missing), "run")
        found.append(f"This report is partial. It lacks {count}, missing or stale: {', '.join(study.missing)}.")
    collapsed = [
        f"{run.key} ({' and '.join(layers)})"
        for run in study.runs
        # A domain layer that tells two domains apart rightly has one direction.
        if (layers := [name for name in ("backbone", "projection") if run.probed["diagnostics"][name]["collapsed"]])
    ]
    if collapsed:
        found.append(f"The features collapsed to a point or a line in {some(collapsed)}.")
    found += _mixed_recipes(study)
    found += study.store.meta.warnings
    if len({run.seed for run in study.runs}) == 1 and not study.scores.empty:
        found.append("A single seed cannot tell a gain from noise. Run three seeds or more.")
    found += match_notes(study)
    sizes = where(study.headline_scores, role="ood").groupby("domain", sort=False).n.first()
    if small := [f"{domain} ({size})" for domain, size in sizes.items() if size < SMALL_DOMAIN]:
        found.append(f"Few labelled samples leave a wide sampling error in {some(small)}.")
    scores = where(study.headline_scores, role="ood").groupby(["domain", "method"], sort=False).accuracy.mean()
    shares = {domain: commonest_share(study.store, domain) for domain in sizes.index}
    if beaten := [f"{domain} ({share:.1f}%)" for domain, share in shares.items() if scores[domain].max() < share]:
        found.append(f"Always answering the commonest class beats every method in {some(beaten)}.")
    return found + list(dict.fromkeys(note for run in study.runs for note in run.probed["notes"]))


def _mixed_recipes(study: Study) -> list[str]:
    """Runs kept across an upgrade may have resolved `auto` differently from new ones."""
    recipes = [run.trained["settings"] for run in study.runs if run.method != RAW]
    trained = [recipe for recipe in recipes if recipe["steps"]]
    return [
        f"The runs differ in `{key}` ({some(values)}), so the comparison is not fair. Set it, and run again."
        for key, members in (("backbone", recipes), ("augment", trained), ("learning_rate", trained))
        if len(values := sorted({str(recipe[key]) for recipe in members})) > 1
    ]


def commonest_share(store: Store, domain: str) -> float:
    """Of the domain's labelled samples, in percent."""
    labels = store.index.label[store.rows([domain])]
    counts = np.bincount(labels[labels >= 0])
    return float(100 * counts.max() / counts.sum())


def matches(study: Study, run: RunResult) -> dict[str, str]:
    """The run's synthetic held-out domains that its views imitate, each with a sentence that says how."""
    dataset, operations, found = study.store.meta.dataset, run.trained["operations"], {}
    for domain in run.trained["held_out"]:
        if dataset == "mnist-c" and _MADE_BY.get(domain) in operations:
            found[domain] = f"the views include {_MADE_BY[domain]}, as {domain} does"
        elif dataset == "rotated-mnist" and "rotate" in operations:
            gap = min(abs((int(domain) - int(source) + 180) % 360 - 180) for source in run.trained["sources"])
            turn = run.trained["settings"]["max_rotation"]
            found[domain] = f"views rotate by up to {turn:g} degrees, and {domain} is {gap} from the nearest source"
    return found


def match_notes(study: Study) -> list[str]:
    reasons = dict.fromkeys(reason for run in study.runs for reason in matches(study, run).values())
    return [f"The augmentation matches the target: {'; '.join(reasons)}."] if reasons else []

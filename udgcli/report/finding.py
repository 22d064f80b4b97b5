"""The result in plain words."""

from typing import Any

from udgcli.evaluation.statistics import ALPHA
from udgcli.report.ranking import Ranking
from udgcli.report.study import ROLE_NAMES, Study, counted


def finding(study: Study, ranking: Ranking | None) -> list[str]:
    """The first sentence is the page's headline."""
    if ranking is None and study.scores.empty:
        return [
            "No accuracy could be measured, for lack of labels.",
            "The diagnostics need none: they show whether the features collapsed, and how much domain they hold.",
        ]
    if ranking is None:
        return ["The methods cannot be ranked yet: no target and seed was finished by all of them."]
    sentences = [_leader(study, ranking), *_gains(study, ranking), *_choice(ranking)]
    if study.missing and len(ranking.methods) > 1:
        shared = counted(len(ranking.cells[ranking.role]), "pair")
        sentences.append(f"This ranking uses only the {shared} of target and seed that all these methods finished.")
        if len(ranking.by_seed(ranking.role)) == 1:
            sentences.append("They share a single seed, which cannot tell a gain from noise.")
    return sentences


def _leader(study: Study, ranking: Ranking) -> str:
    best, targets = ranking.methods[0], ranking.targets
    means = ranking.means(ranking.role)
    tied = [method for method in ranking.methods if means[best] - means[method] < 1e-9]
    verb = "tie for the lead with" if len(tied) > 1 else "leads with" if len(means) > 1 else "scores"
    if ranking.role != "ood":
        place = f"on the source domains ({ROLE_NAMES[ranking.role]})"
    elif len(targets) == 1:
        place = f"on the held-out target {study.target_name(targets[0])}"
    else:
        place = f"on average over {len(targets)} held-out targets"
    return f"{' and '.join(tied)} {verb} {means[best]:.1f}% {place}."


def _gains(study: Study, ranking: Ranking) -> list[str]:
    best = ranking.methods[0]
    controls = [method for method in ranking.methods if method in study.controls]
    trained = [method for method in ranking.methods if method not in controls]
    if not trained:
        return ["Only controls were run, so nothing here shows what pretraining adds."]
    if best in controls:
        pair = ranking.pairs[best, trained[0]]
        return [
            f"No trained method beats this control: the best, {trained[0]}, is {_points(pair)} behind{_noise(pair)}."
        ]
    sentences = []
    if controls:
        pair = ranking.pairs[best, controls[0]]
        sentences.append(f"{best} gains {_points(pair)} over the {controls[0]} control{_noise(pair)}.")
    else:
        sentences.append("No control was run: add the method untrained or raw to see what pretraining adds.")
    if len(trained) > 1:
        pair = ranking.pairs[best, trained[1]]
        sentences.append(f"It is {_points(pair)} ahead of {trained[1]}, the next trained method{_noise(pair)}.")
    return sentences


def _points(pair: dict[str, Any]) -> str:
    points = abs(pair["difference"])
    return "less than 0.1 points" if 0 < points < 0.05 else f"{points:.1f} points"


def _noise(pair: dict[str, Any]) -> str:
    if pair["seeds"] == 1:
        return ""
    if pair["t_test_p"] is None:
        return f", the same in all {pair['seeds']} seeds, so the noise cannot be estimated"
    interval = f"95% interval {pair['ci_low']:.1f} to {pair['ci_high']:.1f} over {pair['seeds']} seeds"
    # The leader was picked after the fact, so only the corrected test may call its lead real.
    if pair["t_test_p_holm"] < ALPHA:
        return f", which is larger than the noise ({interval})"
    if pair["t_test_p"] < ALPHA:
        return f", which may be noise once every pair of methods is allowed for ({interval})"
    return f", which is within the noise ({interval})"


def _choice(ranking: Ranking) -> list[str]:
    if ranking.role != "ood":
        return ["No held-out domain was scored, so this says nothing about a new domain."]
    if len(ranking.targets) > 1 or len(ranking.methods) == 1:
        return []
    seen = "With one target, this choice has seen that target"
    if "validation" not in ranking.cells:
        return [f"{seen}."]
    means = ranking.means("validation")
    return [f"{seen}; source validation accuracy alone picks {' or '.join(means.index[means > means.max() - 1e-9])}."]

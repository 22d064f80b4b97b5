"""The result in plain words."""

from typing import Any

from udgcli.common.text import counted
from udgcli.evaluation.statistics import ALPHA
from udgcli.report.pages.grid.fairness import inequalities, network, own_control
from udgcli.report.pages.grid.ranking import Ranking, floor_means
from udgcli.report.pages.grid.sites import interval, site_outputs, sites_of, worst
from udgcli.report.pages.grid.study import ROLES, Study, where
from udgcli.report.toolkit.measure import ACCURACY, Measure
from udgcli.settings.evaluation import FINETUNE


def finding(study: Study, ranking: Ranking | None) -> list[str]:
    """The first sentence is the page's headline."""
    title = study.measure.metric.title
    if ranking is None and study.scores.empty:
        sentences = [f"No {title} could be measured, for lack of labels."]
        if any(run.probed.diagnostics for run in study.runs):
            sentences.append(
                "The diagnostics need none: they show whether the features collapsed, and how much domain they hold."
            )
        return sentences
    if ranking is None and study.headline_scores.empty:
        return [
            f"No {title} could be measured: it is undefined for these labels or probes.",
            "Choose another `metric`.",
        ]
    if ranking is None:
        return ["The methods cannot be ranked yet: no target and seed was finished by all of them."]
    sentences = [
        _leader(study, ranking),
        *_worst_site(study, ranking),
        *_gains(study, ranking),
        *_supervised(study, ranking),
    ]
    if (floor := floor_means(study, ranking).get(ranking.role)) is not None:
        sentences.append(f"The floor, always answering {study.task.floor_title}, is {study.measure.text(floor)}.")
    sentences += _choice(ranking)
    if study.missing and len(ranking.methods) > 1:
        shared = counted(len(ranking.cells[ranking.role]), "pair")
        sentences.append(f"This ranking uses only the {shared} of target and seed that all these methods finished.")
        if len(ranking.by_seed(ranking.role)) == 1:
            sentences.append("They share a single seed, which cannot tell a gain from noise.")
    return sentences


def _leader(study: Study, ranking: Ranking) -> str:
    best, targets = ranking.methods[0], ranking.targets
    means, tied = ranking.means(ranking.role), ranking.leaders(ranking.role)
    verb = "tie for the lead with" if len(tied) > 1 else "leads with" if len(means) > 1 else "scores"
    if ranking.role != "ood":
        place = f"on the source domains ({ROLES[ranking.role]})"
    elif len(targets) == 1:
        place = f"on the held-out target {study.target_name(targets[0])}"
    else:
        place = f"on average over {len(targets)} held-out targets"
    names = f"{', '.join(tied[:-1])} and {tied[-1]}" if len(tied) > 1 else best + _pretrained(study, best)
    return f"{names} {verb} {study.measure.named(means[best])} {place}."


def _pretrained(study: Study, method: str) -> str:
    """What follows the name of a method whose network was pretrained, unless the name says so."""
    run = study.first_runs[method]
    if not run.is_pretrained or method.startswith("frozen "):
        return ""
    return f" ({'' if run.is_control else 'on '}{network(study, run)})"


def _worst_site(study: Study, ranking: Ranking) -> list[str]:
    best, cells = ranking.methods[0], ranking.cells[ranking.role].index.to_frame(index=False)
    sites = sites_of(study, where(study.headline_scores, role=ranking.role).merge(cells), best)
    if len(sites) < 2:
        return []
    site = worst(study, sites)
    bounds = interval(study, site, site_outputs(study, best, ranking.role))
    noise = (
        f"; {'' if study.measure == ACCURACY else 'in one run, '}95% interval {study.measure.span(*bounds)}"
        if bounds
        else ""
    )
    score = f"{study.measure.text(site.score)} ({counted(site.n, 'sample')}{noise})"
    return [f"The worst site for {best} is {site.name}, with {score}."]


def _gains(study: Study, ranking: Ranking) -> list[str]:
    best = ranking.methods[0]
    controls = [method for method in ranking.methods if method in study.controls]
    trained = [method for method in ranking.methods if method not in controls]
    if not trained:
        return ["Only controls were run, so nothing here shows what training on this data adds."]

    def weighed(ahead: str, behind: str, words: str) -> str:
        pair, unequal = ranking.pairs[ahead, behind], " and ".join(inequalities(study, [ahead, behind]))
        sentence = f"{words.replace('{gap}', study.measure.gap(pair['difference']))}{_noise(pair, study.measure)}."
        return f"{sentence} That comparison is not fair: they differ in {unequal}." if unequal else sentence

    sentences, first = [], trained[0]
    if best in controls:
        sentences.append(
            weighed(best, first, f"No trained method beats this control: the best, {first}, is {{gap}} behind")
        )
    for control in dict.fromkeys([own_control(study, first, controls), *controls[:1]]):
        if control and control != best:
            name = f"the {control} control{_pretrained(study, control)}"
            if (first, control) in ranking.pairs:
                sentences.append(weighed(first, control, f"{first} gains {{gap}} over {name}"))
            else:
                sentences.append(weighed(control, first, f"{first} is {{gap}} behind {name}"))
    if not controls and study.first_runs[best].is_pretrained:
        sentences.append("No control was run, so nothing here shows what training adds to the pretrained backbone.")
    elif not controls:
        sentences.append("No control was run: add the method untrained or raw to see what pretraining adds.")
    if best == first and len(trained) > 1:
        sentences.append(weighed(best, trained[1], f"It is {{gap}} ahead of {trained[1]}, the next trained method"))
    return sentences


def _supervised(study: Study, ranking: Ranking) -> list[str]:
    """Where `untrained` was fine-tuned, and the ranking is by another probe."""
    for method, run in study.first_runs.items():
        if run.base == "untrained" and not run.is_supervised:
            scores = study.select(**{**run.headline, "probe": FINETUNE}, method=method, role=ranking.role)
            means = scores.groupby(["target", "seed"])[study.measure.name].mean()
            if (means := means.reindex(ranking.cells[ranking.role].index)).notna().all():
                score = study.measure.text(means.groupby("seed").mean().mean())
                return [f"Plain supervised training of {network(study, run).removeprefix('frozen ')} scores {score}."]
    return []


def _noise(pair: dict[str, Any], measure: Measure) -> str:
    if pair["seeds"] == 1:
        return ""
    if pair["t_test_p"] is None:
        return f", the same in all {pair['seeds']} seeds, so the noise cannot be estimated"
    low, high = sorted(measure.sign * pair[end] for end in ("ci_low", "ci_high"))
    bounds = f"95% interval {measure.span(low, high)} over {pair['seeds']} seeds"
    # The leader was picked after the fact, so only the corrected test may call its lead real.
    if pair["t_test_p_holm"] < ALPHA:
        return f", which is larger than the noise ({bounds})"
    if pair["t_test_p"] < ALPHA:
        return f", which may be noise once every pair of methods is allowed for ({bounds})"
    return f", which is within the noise ({bounds})"


def _choice(ranking: Ranking) -> list[str]:
    if ranking.role != "ood":
        return ["No held-out domain was scored, so this says nothing about a new domain."]
    if len(ranking.targets) > 1 or len(ranking.methods) == 1:
        return []
    seen = "With one target, this choice has seen that target"
    if "validation" not in ranking.cells:
        return [f"{seen}."]
    picked = " or ".join(ranking.leaders("validation"))
    return [f"{seen}; source validation {ranking.measure.metric.title} alone picks {picked}."]

"""Scores and outputs site by site: of the held-out domains, or else of the sources."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from udgcli.evaluation.results import HeldOut
from udgcli.evaluation.statistics import sampling_interval
from udgcli.report.pages.grid.study import REMEDY, Study, where
from udgcli.report.toolkit.measure import ACCURACY


@dataclass(frozen=True)
class Site:
    """One method's headline score on one domain."""

    name: str
    target: str
    domain: str
    score: float
    """The mean over seeds and folds."""
    n: int


@dataclass(frozen=True)
class Outputs:
    """The headline probe's, on one site, from the method's first seed and first draw of labels."""

    truth: np.ndarray
    values: np.ndarray
    """Log-probabilities (n, classes), or predicted numbers (n,)."""


def site_names(study: Study, scores: pd.DataFrame) -> dict[tuple[str, str], str]:
    """By target and domain. The name tells the target too where two targets score one domain."""
    places = list(dict.fromkeys(zip(scores.target, scores.domain, strict=True)))
    if scores.domain.nunique() < len(places):
        return {(target, domain): f"{domain} (of {study.target_name(target)})" for target, domain in places}
    return {(target, domain): domain for target, domain in places}


def sites_of(study: Study, scores: pd.DataFrame, method: str) -> list[Site]:
    """From headline rows of one role."""
    names, grouped = site_names(study, scores), where(scores, method=method).groupby(["target", "domain"], sort=False)
    means = grouped[[study.measure.name, "n"]].mean()
    return [Site(names[at], at[0], at[1], score, int(n)) for at, score, n in means.itertuples()]


def worst(study: Study, sites: list[Site]) -> Site:
    """The first of those with the worst score."""
    return min(sites, key=lambda site: study.measure.sign * site.score)


def site_outputs(study: Study, method: str, role: str) -> dict[tuple[str, str], Outputs]:
    """By target and domain. Not every run keeps them, and the kNN probe never does."""
    found, runs = {}, sorted((run for run in study.runs if run.method == method), key=lambda run: run.seed)
    for target in study.settings.targets:
        run = next((run for run in runs if run.target == target), None)
        kept = HeldOut.load(run.held_out.parent, REMEDY) if run and run.held_out else None
        if run and kept and kept.role == role and (values := kept.outputs.get(run.headline["probe"])) is not None:
            for code in np.unique(kept.domain):
                rows = kept.domain == code
                found[target, study.store.meta.domains[code]] = Outputs(kept.truth[rows], values[rows])
    return found


def interval(study: Study, site: Site, outputs: dict[tuple[str, str], Outputs]) -> tuple[float, float] | None:
    """Over the site's samples, 95%. Only an accuracy's follows from the mean score; any other is of one run."""
    if study.measure == ACCURACY:
        return sampling_interval(site.score, site.n)
    own = outputs.get((site.target, site.domain))
    return study.measure.metric.interval(own.truth, own.values) if own else None

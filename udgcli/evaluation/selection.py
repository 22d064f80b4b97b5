"""Choosing among candidates by their outputs at held-out sites, and what to expect of that choice."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from udgcli.evaluation.metrics import Metric
from udgcli.evaluation.subsets import positions_by_value

STANDARD_ERRORS = 0.5
RESAMPLES = 100
MOST_RESAMPLED_ROWS = 1000
ENOUGH_SITES = 8
"""From here on, the spread between sites alone shows the noise."""


@dataclass(frozen=True)
class Selection:
    """A score is None where the metric is undefined, and means are over the other sites."""

    choice: str
    site_scores: dict[str, dict[int, float | None]]
    """By candidate and site."""
    means: dict[str, float | None]
    expected: float | None
    expected_by_site: dict[int, float]
    """Each site's score under the candidate that the other sites choose."""
    is_nested: bool
    """False where under two sites have a score: `expected` is then the winner's own, and flatters it."""


def select(outputs: Mapping[str, np.ndarray], truth: np.ndarray, sites: np.ndarray, metric: Metric) -> Selection:
    """Take the first candidate that is within half a standard error of the best mean over sites.

    `outputs` lists the candidates from the most preferred. Each has an entry for every row of `truth` and `sites`,
    (n,), from a model that never saw that row's site. Where no site has a score of its own, the rows are pooled.
    """
    names, members = list(outputs), positions_by_value(sites)
    table = {name: {site: metric(truth[rows], outputs[name][rows]) for site, rows in members.items()} for name in names}
    scored = [site for site in members if all(table[name][site] is not None for name in names)]
    parts = [members[site] for site in scored] or [np.arange(len(truth))]
    scores = np.array([_scores(outputs, truth, rows, metric) for rows in parts])
    if np.isnan(scores).any():
        return Selection(names[0], table, dict.fromkeys(names), None, {}, is_nested=False)
    gains, noise = metric.sign * scores, np.zeros((len(parts), len(names), len(names)))
    if len(parts) <= ENOUGH_SITES:
        noise = np.array([_sampling_variance(outputs, truth, rows, metric) for rows in parts])
    choice, is_nested = _choose(gains, noise), len(parts) > 1
    outer = [
        float(scores[place, _choose(np.delete(gains, place, 0), np.delete(noise, place, 0)) if is_nested else choice])
        for place in range(len(parts))
    ]
    means = dict(zip(names, scores.mean(0).tolist(), strict=True))
    return Selection(
        names[choice], table, means, float(np.mean(outer)), dict(zip(scored, outer, strict=False)), is_nested
    )


def _choose(gains: np.ndarray, noise: np.ndarray) -> int:
    """From (sites, candidates) scores, where higher is better, and each site's sampling variances."""
    count, best = len(gains), gains.mean(0).argmax()
    deficits = gains[:, [best]] - gains
    variance = np.maximum(noise[:, best].mean(0), deficits.var(0, ddof=1) if count > 1 else 0) / count
    return int(np.argmax(deficits.mean(0) <= STANDARD_ERRORS * np.sqrt(variance) + 1e-12))


def _scores(outputs: Mapping[str, np.ndarray], truth: np.ndarray, rows: np.ndarray, metric: Metric) -> np.ndarray:
    return np.array([metric(truth[rows], own[rows]) for own in outputs.values()], float)


def _sampling_variance(
    outputs: Mapping[str, np.ndarray], truth: np.ndarray, rows: np.ndarray, metric: Metric
) -> np.ndarray:
    """Of the difference between each two candidates' scores at one site, by a paired bootstrap."""
    random, size = np.random.default_rng(0), min(len(rows), MOST_RESAMPLED_ROWS)
    draws = np.array([_scores(outputs, truth, random.choice(rows, size), metric) for _ in range(RESAMPLES)])
    draws = draws[~np.isnan(draws).any(1)]
    return (draws[:, :, None] - draws[:, None]).var(0) * size / len(rows)

"""Paired comparisons over seeds, and the sampling error of an accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats

ALPHA = 0.05
# With n pairs the two-sided Wilcoxon p-value is at least 2 / 2^n.
FEWEST_FOR_WILCOXON = 6
MOST_FOR_ENUMERATION = 13


@dataclass(frozen=True)
class Paired:
    """A mean difference, its 95% interval and two-sided p-values. What the seeds cannot tell is None."""

    seeds: int
    difference: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    t_test_p: float | None = None
    wilcoxon_p: float | None = None
    note: str = ""


def paired(differences: Sequence[float] | np.ndarray) -> Paired:
    """`differences` holds one method's score minus the other's, for each seed that both have.

    The tests are two-sided, so they serve any metric: the first method is ahead where `Metric.sign * difference > 0`.
    """
    # Rounded, so that equal counts of right answers tie whatever the order of their sums.
    values = np.round(np.asarray(differences, float), 9)
    count = len(values)
    if count == 0:
        return Paired(0, note="no seed in common")
    mean = float(values.mean())
    if count == 1:
        return Paired(1, mean, note="one seed: no interval or test")
    wilcoxon_p = _wilcoxon(tuple(sorted(_signed_ranks(values)))) if values.any() else None
    if np.ptp(values) == 0:
        return Paired(count, mean, wilcoxon_p=wilcoxon_p, note="the same difference in every seed: no interval")
    test = stats.ttest_1samp(values, 0)
    low, high = test.confidence_interval(1 - ALPHA)
    is_few = np.count_nonzero(values) < FEWEST_FOR_WILCOXON
    note = f"Wilcoxon needs {FEWEST_FOR_WILCOXON} seeds that differ to reach p < {ALPHA}" if is_few else ""
    return Paired(count, mean, float(low), float(high), float(test.pvalue), wilcoxon_p, note)


def _signed_ranks(values: np.ndarray) -> np.ndarray:
    differing = values[values != 0]
    return np.sign(differing) * stats.rankdata(np.abs(differing))


@cache
def _wilcoxon(ranks: tuple[float, ...]) -> float:
    if len(ranks) == 1:
        return 1.0
    if len(ranks) > MOST_FOR_ENUMERATION:
        return float(stats.wilcoxon(ranks).pvalue)
    # The same p-value as `stats.wilcoxon`, which is 40 times slower with ties because it ranks every pattern anew.
    return float(stats.permutation_test((ranks,), np.sum, permutation_type="samples", n_resamples=np.inf).pvalue)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down correction. A test that could not be made is no part of the family."""
    ordered = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    largest = 0.0
    for rank, (p, place) in enumerate(ordered):
        corrected[place] = largest = max(largest, min(1.0, (len(ordered) - rank) * p))
    return corrected


def sampling_interval(accuracy: float, samples: int) -> tuple[float, float]:
    """Wilson's 95% interval, in percent, for an accuracy that was measured on so many samples."""
    interval = stats.binomtest(round(accuracy * samples / 100), samples).proportion_ci(1 - ALPHA, "wilson")
    return 100 * float(interval.low), 100 * float(interval.high)

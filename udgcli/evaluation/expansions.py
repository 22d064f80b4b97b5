"""Linear models on more than the features themselves: on curves of each, on random waves of all, or beside the site."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from udgcli.evaluation.linear import LinearFitter
from udgcli.evaluation.probes import AdditiveProbe, KernelProbe, LinearProbe
from udgcli.evaluation.subsets import subsample

Solver = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""The penalised weights (outputs, width) and biases for some inputs (n, width) of the labelled rows."""

MOST_CURVES, MOST_SITES = 200, 200
WAVES, MOST_COMPONENTS = 512, 300
# With fewer components than labels, the labels cannot be solved from the weights.
LABELS_FOR_A_COMPONENT = 3
SITE_SCALE = 2.0
SAMPLE = 2000
INDICATOR_SCALE = 0.7
# Even a column that seems to say nothing keeps this much relevance, where the mean column has 1.
LEAST_RELEVANCE = 0.15
_UNFITTED = np.zeros(0, np.float32)


def fit_additive(standard: LinearFitter, rows: np.ndarray, solve: Solver) -> AdditiveProbe:
    """A column with two values gets no curve, since a straight line already fits it."""
    sample = np.sort(standard.features[subsample(rows, SAMPLE, "curves")], axis=0)
    distinct = (np.diff(sample, axis=0) > 0).sum(0) + 1
    richest = np.argsort(-distinct, kind="stable")[:MOST_CURVES]
    curved = np.sort(richest[distinct[richest] > 2])
    probe = AdditiveProbe(standard.centre, _scale(standard, sample), _UNFITTED, _UNFITTED, curved)
    weight, bias = solve(probe.expand(standard.features[rows]))
    return replace(probe, weight=weight, bias=bias)


def fit_kernel(
    features: np.ndarray, rows: np.ndarray, seed: int, solve: Solver, additive: AdditiveProbe | None = None
) -> KernelProbe:
    """A Gaussian kernel through random Fourier features (Rahimi and Recht, 2007), which hold no training row.

    Given an `additive` probe, distances count each column by how much that probe makes of it.
    """
    sample = np.asarray(features[subsample(rows, SAMPLE, "kernel")])
    scale = additive.scale / _relevance(additive, sample) ** 0.5 if additive else np.ones(sample.shape[1])
    scale = (scale * (np.sqrt((sample / scale).var(0).sum()) or 1)).astype(np.float32)
    frequencies = np.random.default_rng(seed).standard_normal((features.shape[1], WAVES // 2), np.float32)
    probe = KernelProbe(sample.mean(0), scale, _UNFITTED, _UNFITTED, frequencies)
    waves = probe.expand(sample)
    mean = waves.mean(0)
    count = int(np.clip(len(rows) // LABELS_FOR_A_COMPONENT, 1, MOST_COMPONENTS))
    axes = np.linalg.eigh((waves - mean).T @ (waves - mean))[1][:, -count:]
    parts = np.array_split(rows, len(rows) // SAMPLE + 1)
    weight, bias = solve(np.concatenate([probe.expand(features[part]) @ axes for part in parts]))
    return replace(probe, weight=weight @ axes.T, bias=bias)


def fit_within_sites(standard: LinearFitter, rows: np.ndarray, sites: np.ndarray, solve: Solver) -> LinearProbe:
    """Each training site gets a penalised offset, which a new site does not, so the slopes are those within sites."""
    names, counts = np.unique(sites, return_counts=True)
    largest = names[np.argsort(-counts, kind="stable")[:MOST_SITES]]
    indicators = (sites[:, None] == largest).astype(np.float32)
    features = np.asarray(standard.features[rows])
    scale = _scale(standard, features[:SAMPLE])
    weight, bias = solve(
        np.hstack([(features - standard.centre) / scale, SITE_SCALE * (indicators - indicators.mean(0))])
    )
    return standard.probe(weight[:, : -len(largest)] * standard.scale / scale, bias)


def _scale(standard: LinearFitter, sample: np.ndarray) -> np.ndarray:
    """Standardising a rare category's indicator would let its few rows take a large weight."""
    is_indicator = ((sample == 0) | (sample == 1)).all(0)
    return np.where(is_indicator, INDICATOR_SCALE, standard.scale).astype(np.float32)


def _relevance(additive: AdditiveProbe, sample: np.ndarray) -> np.ndarray:
    """How far each column's curve moves the logits, (width,)."""
    width, expanded, weight = sample.shape[1], additive.expand(sample), additive.weight
    variances = expanded[:, :width].var(0) * np.square(weight[:, :width]).sum(0)
    for place, column in enumerate(additive.curved):
        own = [column, *range(width + place, expanded.shape[1], len(additive.curved))]
        variances[column] = (expanded[:, own] @ weight[:, own].T).var(0).sum()
    deviations = np.sqrt(variances)
    return deviations / (deviations.mean() or 1) + LEAST_RELEVANCE

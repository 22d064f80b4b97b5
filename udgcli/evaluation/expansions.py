"""Linear models on more than the features themselves: on curves of each, on random waves of all, or beside the site."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from udgcli.evaluation.linear import LinearFitter
from udgcli.evaluation.probes import AdditiveProbe, KernelProbe, LinearProbe
from udgcli.evaluation.subsets import thin

Solver = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""The penalised weights (outputs, width) and biases for some inputs (n, width) of the labelled rows."""

MOST_CURVES, MOST_SITES = 200, 200
WAVES, MOST_COMPONENTS = 512, 300
# With fewer components than labels, the labels cannot be solved from the weights.
LABELS_FOR_A_COMPONENT = 3
SITE_SCALE = 2.0
SAMPLE = 2000
_UNFITTED = np.zeros(0, np.float32)


def fit_additive(standard: LinearFitter, rows: np.ndarray, solve: Solver) -> AdditiveProbe:
    """A column with two values gets no curve, since a straight line already fits it."""
    sample = np.sort(standard.features[thin(rows, SAMPLE, "curves")], axis=0)
    distinct = (np.diff(sample, axis=0) > 0).sum(0) + 1
    richest = np.argsort(-distinct, kind="stable")[:MOST_CURVES]
    curved = np.sort(richest[distinct[richest] > 2])
    probe = AdditiveProbe(standard.centre, standard.scale, _UNFITTED, _UNFITTED, curved)
    weight, bias = solve(probe.expand(standard.features[rows]))
    return replace(probe, weight=weight, bias=bias)


def fit_kernel(features: np.ndarray, rows: np.ndarray, seed: int, solve: Solver) -> KernelProbe:
    """A Gaussian kernel through random Fourier features (Rahimi and Recht, 2007), which hold no training row."""
    sample = np.asarray(features[thin(rows, SAMPLE, "kernel")])
    centre, reach = sample.mean(0), np.sqrt(sample.var(0).sum()) or 1.0
    frequencies = np.random.default_rng(seed).standard_normal((features.shape[1], WAVES // 2), np.float32)
    probe = KernelProbe(centre, np.full_like(centre, reach), _UNFITTED, _UNFITTED, frequencies)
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
    weight, bias = solve(np.hstack([standard.inputs(rows), SITE_SCALE * (indicators - indicators.mean(0))]))
    return standard.probe(weight[:, : -len(largest)], bias)

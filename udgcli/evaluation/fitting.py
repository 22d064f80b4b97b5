"""Each probe by name, for classes and for numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from udgcli.common.seeds import derive_seed
from udgcli.evaluation.boosting import Boosting, fit_boosting
from udgcli.evaluation.discriminant import fit_discriminant
from udgcli.evaluation.expansions import (
    MOST_CURVES,
    MOST_SITES,
    WAVES,
    Solver,
    fit_additive,
    fit_kernel,
    fit_within_sites,
)
from udgcli.evaluation.knn import knn_mean, knn_predict
from udgcli.evaluation.linear import CosineFitter, LinearFitter, UnscaledFitter, balance
from udgcli.evaluation.probes import AdditiveProbe, AverageProbe, LinearProbe, Probe
from udgcli.evaluation.ridge import fit_ridge
from udgcli.evaluation.spreading import neighbour_graph, spread_classes, spread_values
from udgcli.evaluation.subsets import assign_folds, subsample
from udgcli.evaluation.trees import fit_trees
from udgcli.settings.evaluation import ProbeSettings

COSINE_STRENGTH = 10.0
SPREAD_CLASS_WEIGHT = 300
"""What each class's spread labels weigh against the penalty, however many rows they are."""
TRUE_LABELS_BONUS = 0.3
"""The extra weight that the true labels share, as a part of all the weight."""
MOST_GRAPH_ROWS = 100_000
RIDGE_PARTS = 5
WITHIN_SITE_STRENGTH, ADDITIVE_STRENGTH, KERNEL_STRENGTH = 0.05, 0.1, 3.0
MOST_EXPANDED_VALUES = 2**25
FOREST_LEAVES = 8
"""With labels for fewer leaves, a forest is nearly constant, and would only pull `linear+trees` towards the mean."""


@dataclass(frozen=True)
class Sources:
    """What probes may learn from. `domain`, `group` and `truth` have an entry for every row of the features."""

    rows: np.ndarray
    """The training rows, with labels or without."""
    labelled: np.ndarray
    domain: np.ndarray
    group: np.ndarray
    truth: np.ndarray
    seed: int


class ProbeFitter(ABC):
    """Fits probes on one feature layer. What needs no labels is computed once, when it is first used."""

    def __init__(
        self, features: np.ndarray, sources: Sources, settings: ProbeSettings, keeps_rates: bool = False
    ) -> None:
        """With `keeps_rates`, even a probe that weights the classes evenly gives probabilities at their true rates."""
        self.features, self.sources, self.settings, self.keeps_rates = features, sources, settings, keeps_rates
        self.truth, self.is_balanced = sources.truth, settings.class_weight == "balanced"
        self.strength: float | None = None
        """The C of the latest linear classifier."""

    def fit(self, names: Sequence[str], rows: np.ndarray, validation: np.ndarray) -> dict[str, Probe]:
        """These storable probes, fitted on the labelled `rows`. Only the linear classifier reads `validation`."""
        ways = {
            "cosine": self.cosine,
            "spread": self.spread,
            "within-site": self.within_site,
            "additive": self.additive,
            "kernel": self.kernel,
            "weighted-kernel": lambda rows: self.kernel(rows, self.additive(rows)),
            "discriminant": self.discriminant,
            "trees": self.trees,
            "boosting": lambda rows: self._boosted(rows, Boosting.deep(len(rows))),
            "shallow-boosting": lambda rows: self._boosted(rows, Boosting.shallow(len(rows))),
        }
        parts = dict.fromkeys(part for name in names for part in name.split("+"))
        fitted = {part: self.linear(rows, validation) if part == "linear" else ways[part](rows) for part in parts}
        if "linear+trees" in names and len(rows) < FOREST_LEAVES * self.settings.leaf_rows:
            fitted["linear+trees"] = fitted["linear"]
        return {
            name: fitted.get(name) or AverageProbe(tuple(fitted[part] for part in name.split("+"))) for name in names
        }

    @cached_property
    def standard(self) -> LinearFitter:
        return LinearFitter(self.features, self.sources.rows, self.is_balanced)

    @cached_property
    def _unit(self) -> CosineFitter:
        return CosineFitter(self.features, self.sources.rows, self.is_balanced)

    @cached_property
    def _graph(self) -> tuple[np.ndarray, sparse.csr_array]:
        rows = np.union1d(
            subsample(self.sources.rows, MOST_GRAPH_ROWS, "graph"),
            subsample(self.sources.labelled, MOST_GRAPH_ROWS // 4, "graph"),
        )
        return rows, neighbour_graph(self.features, rows, self.sources.domain[rows])

    def _guesses(
        self, rows: np.ndarray, truth: np.ndarray, spread: Callable[..., tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The other rows that the labels of `rows` reach, with their guessed labels and how sure those are."""
        if len(rows) == len(self.sources.rows) or not (is_seed := np.isin(rows, self._graph[0])).any():
            return rows[:0], truth[:0], np.empty(0)
        nodes, graph = self._graph
        guesses, sureness = spread(graph, nodes.searchsorted(rows[is_seed]), truth[is_seed])
        is_new = (sureness > 0) & ~np.isin(nodes, rows)
        return nodes[is_new], guesses[is_new], sureness[is_new]

    def trees(self, rows: np.ndarray) -> Probe:
        seed = derive_seed(self.sources.seed, "trees")
        return fit_trees(self.features, rows, self._labels(rows), seed, self.settings.leaf_rows, self.is_balanced)

    def within_site(self, rows: np.ndarray) -> Probe:
        rows = self._that_fit(rows, self.features.shape[1] + MOST_SITES)
        solve = self._solver(rows, WITHIN_SITE_STRENGTH)
        return fit_within_sites(self.standard, rows, self.sources.domain[rows], solve)

    def additive(self, rows: np.ndarray) -> AdditiveProbe:
        rows = self._that_fit(rows, self.features.shape[1] + 6 * min(self.features.shape[1], MOST_CURVES))
        return fit_additive(self.standard, rows, self._solver(rows, ADDITIVE_STRENGTH))

    def kernel(self, rows: np.ndarray, additive: AdditiveProbe | None = None) -> Probe:
        rows, seed = self._that_fit(rows, 2 * WAVES), derive_seed(self.sources.seed, "kernel")
        return fit_kernel(self.features, rows, seed, self._solver(rows, KERNEL_STRENGTH), additive)

    def _boosted(self, rows: np.ndarray, size: Boosting) -> Probe:
        seed, labels = derive_seed(self.sources.seed, "boosting"), self._labels(rows)
        probe = fit_boosting(np.asarray(self.features[rows]), labels, size, seed, self.settings.leaf_rows)
        if self.is_balanced and len(probe.start) > 1:
            return replace(probe, start=np.zeros_like(probe.start))
        return probe

    def _that_fit(self, rows: np.ndarray, width: int) -> np.ndarray:
        """As many of the rows as fit in memory at this width, and the first of each class."""
        labels = self._labels(rows)
        firsts = np.unique(labels, return_index=True)[1] if labels.dtype.kind == "i" else np.zeros(0, int)
        return np.union1d(subsample(rows, MOST_EXPANDED_VALUES // width, "expanded"), rows[firsts])

    def _solver(self, rows: np.ndarray, strength: float) -> Solver:
        def solve(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            probe = self._penalised(UnscaledFitter(inputs, np.arange(len(rows)), self.is_balanced), rows, strength)
            return probe.weight, probe.bias - probe.weight @ probe.centre

        return solve

    @abstractmethod
    def _labels(self, rows: np.ndarray) -> np.ndarray:
        """Positions among the classes of these rows, or their values."""

    @abstractmethod
    def _penalised(self, fitter: LinearFitter, rows: np.ndarray, strength: float) -> LinearProbe:
        """On all of the fitter's features, which belong to `rows`. Numbers choose their own `strength`."""

    @abstractmethod
    def linear(self, rows: np.ndarray, validation: np.ndarray) -> Probe: ...

    @abstractmethod
    def discriminant(self, rows: np.ndarray) -> Probe: ...

    @abstractmethod
    def cosine(self, rows: np.ndarray) -> Probe: ...

    @abstractmethod
    def spread(self, rows: np.ndarray) -> Probe:
        """A cosine probe on the labelled rows, and on each other row that a label reaches over the graph."""

    @abstractmethod
    def knn(self, rows: np.ndarray, scored: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The classes or values of each array of `scored` rows. It keeps the samples, so it is never stored."""


class ClassifierFitter(ProbeFitter):
    """A probe's classes are those of its rows, in order."""

    def linear(self, rows: np.ndarray, validation: np.ndarray) -> Probe:
        classes, labels = np.unique(self.truth[rows], return_inverse=True)
        held = validation[np.isin(self.truth[validation], classes)]
        probe, self.strength = self.standard.fit(rows, labels, held, np.searchsorted(classes, self.truth[held]))
        return probe

    def discriminant(self, rows: np.ndarray) -> Probe:
        return fit_discriminant(self.standard, rows, self._labels(rows))

    def cosine(self, rows: np.ndarray) -> Probe:
        return next(self._unit.path(rows, self._labels(rows), [COSINE_STRENGTH]))

    def spread(self, rows: np.ndarray) -> Probe:
        others, guesses, leads = self._guesses(rows, self._labels(rows), spread_classes)
        true_weight = 1 + TRUE_LABELS_BONUS * (leads.sum() + len(rows)) / len(rows)
        labels = np.r_[self._labels(rows), guesses]
        sample_weight = balance(labels, np.r_[np.full(len(rows), true_weight), leads])
        strength = SPREAD_CLASS_WEIGHT * (labels.max() + 1) / len(labels)
        probe = next(self._unit.path(np.r_[rows, others], labels, [strength], sample_weight=sample_weight))
        if self.keeps_rates:
            return replace(probe, bias=probe.bias + np.log(np.bincount(self._labels(rows)), dtype=np.float32))
        return probe

    def _penalised(self, fitter: LinearFitter, rows: np.ndarray, strength: float) -> LinearProbe:
        return next(fitter.path(np.arange(len(rows)), self._labels(rows), [strength]))

    def knn(self, rows: np.ndarray, scored: Sequence[np.ndarray]) -> list[np.ndarray]:
        k, exact_rows = self.settings.knn_neighbours, self.settings.knn_exact_rows
        return knn_predict(self.features, rows, self.truth[rows], scored, k, exact_rows)

    def _labels(self, rows: np.ndarray) -> np.ndarray:
        return np.unique(self.truth[rows], return_inverse=True)[1]


class RegressorFitter(ProbeFitter):
    """Ridge regression stands wherever classes have logistic regression."""

    def linear(self, rows: np.ndarray, validation: np.ndarray) -> Probe:
        return fit_ridge(self.standard, rows, self.truth[rows], self._parts(rows))

    def discriminant(self, rows: np.ndarray) -> Probe:
        return self.linear(rows, rows[:0])

    def cosine(self, rows: np.ndarray) -> Probe:
        return fit_ridge(self._unit, rows, self.truth[rows], self._parts(rows))

    def spread(self, rows: np.ndarray) -> Probe:
        others, guesses, _ = self._guesses(rows, self.truth[rows], spread_values)
        both = np.r_[rows, others]
        return fit_ridge(self._unit, both, np.r_[self.truth[rows], guesses], self._parts(both))

    def _penalised(self, fitter: LinearFitter, rows: np.ndarray, strength: float) -> LinearProbe:
        return fit_ridge(fitter, np.arange(len(rows)), self.truth[rows], self._parts(rows))

    def _labels(self, rows: np.ndarray) -> np.ndarray:
        return self.truth[rows]

    def knn(self, rows: np.ndarray, scored: Sequence[np.ndarray]) -> list[np.ndarray]:
        k, exact_rows = self.settings.knn_neighbours, self.settings.knn_exact_rows
        return knn_mean(self.features, rows, self.truth[rows], scored, k, exact_rows)

    def _parts(self, rows: np.ndarray) -> np.ndarray:
        """Whole domains where there are enough, since the penalty must suit a new one."""
        domain = self.sources.domain[rows]
        units = domain if len(np.unique(domain)) >= RIDGE_PARTS else self.sources.group[rows]
        return assign_folds(units, np.zeros(len(rows), int), RIDGE_PARTS, self.sources.seed)

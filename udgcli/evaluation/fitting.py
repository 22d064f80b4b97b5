"""Each probe by name, for classes and for numbers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from udgcli.common.seeds import derive_seed
from udgcli.evaluation.knn import knn_mean, knn_predict
from udgcli.evaluation.linear import CosineFitter, LinearFitter
from udgcli.evaluation.probes import AverageProbe, Probe
from udgcli.evaluation.ridge import fit_ridge
from udgcli.evaluation.spreading import neighbour_graph, spread
from udgcli.evaluation.subsets import deal, thin
from udgcli.evaluation.trees import fit_trees
from udgcli.settings.evaluation import ProbeSettings

COSINE_STRENGTH = 10.0
MOST_GRAPH_ROWS = 100_000
RIDGE_PARTS = 5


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

    def __init__(self, features: np.ndarray, sources: Sources, settings: ProbeSettings) -> None:
        self.features, self.sources, self.settings = features, sources, settings
        self.truth, self.is_balanced = sources.truth, settings.class_weight == "balanced"
        self.strength: float | None = None
        """The C of the latest linear classifier."""

    def fit(self, names: Sequence[str], rows: np.ndarray, validation: np.ndarray) -> dict[str, Probe]:
        """These storable probes, fitted on the labelled `rows`. Only the linear classifier reads `validation`."""
        ways = {"cosine": self.cosine, "spread": self.spread, "trees": self.trees}
        parts = dict.fromkeys(part for name in names for part in name.split("+"))
        fitted = {part: self.linear(rows, validation) if part == "linear" else ways[part](rows) for part in parts}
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
            thin(self.sources.rows, MOST_GRAPH_ROWS, "graph"),
            thin(self.sources.labelled, MOST_GRAPH_ROWS // 4, "graph"),
        )
        return rows, neighbour_graph(self.features, rows, self.sources.domain[rows])

    def cosine(self, rows: np.ndarray) -> Probe:
        return self._on_unit_length(rows, self.truth[rows])

    def spread(self, rows: np.ndarray) -> Probe:
        """The cosine probe, on the labelled rows and on each other row that a label reaches."""
        nodes, graph = self._graph
        is_seed = np.isin(nodes, rows)
        if is_seed.all() or not is_seed.any():
            return self.cosine(rows)
        guesses, mass = self._guess(graph, is_seed, self.truth[nodes[is_seed]])
        is_new = ~is_seed & (mass > 0)
        return self._on_unit_length(np.r_[rows, nodes[is_new]], np.r_[self.truth[rows], guesses[is_new]])

    def _forest(self, rows: np.ndarray, truth: np.ndarray) -> Probe:
        seed = derive_seed(self.sources.seed, "trees")
        return fit_trees(self.features, rows, truth, seed, self.settings.leaf_rows, self.is_balanced)

    @abstractmethod
    def linear(self, rows: np.ndarray, validation: np.ndarray) -> Probe: ...

    @abstractmethod
    def trees(self, rows: np.ndarray) -> Probe: ...

    @abstractmethod
    def knn(self, rows: np.ndarray, scored: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The classes or values of each array of `scored` rows. It keeps the samples, so it is never stored."""

    @abstractmethod
    def _on_unit_length(self, rows: np.ndarray, truth: np.ndarray) -> Probe: ...

    @abstractmethod
    def _guess(self, graph: sparse.csr_array, is_seed: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each node's label, and how much reached it."""


class ClassifierFitter(ProbeFitter):
    """A probe's classes are those of its rows, in order."""

    def linear(self, rows: np.ndarray, validation: np.ndarray) -> Probe:
        classes, labels = np.unique(self.truth[rows], return_inverse=True)
        held = validation[np.isin(self.truth[validation], classes)]
        probe, self.strength = self.standard.fit(rows, labels, held, np.searchsorted(classes, self.truth[held]))
        return probe

    def trees(self, rows: np.ndarray) -> Probe:
        return self._forest(rows, np.unique(self.truth[rows], return_inverse=True)[1])

    def knn(self, rows: np.ndarray, scored: Sequence[np.ndarray]) -> list[np.ndarray]:
        k, exact_rows = self.settings.knn_neighbours, self.settings.knn_exact_rows
        return knn_predict(self.features, rows, self.truth[rows], scored, k, exact_rows)

    def _on_unit_length(self, rows: np.ndarray, truth: np.ndarray) -> Probe:
        return next(self._unit.path(rows, np.unique(truth, return_inverse=True)[1], [COSINE_STRENGTH]))

    def _guess(self, graph: sparse.csr_array, is_seed: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes, labels, counts = np.unique(truth, return_inverse=True, return_counts=True)
        seeds = np.zeros((len(is_seed), len(classes)), np.float32)
        seeds[is_seed, labels] = 1 / counts[labels]
        reached = spread(graph, seeds)
        return classes[reached.argmax(1)], reached.max(1)


class RegressorFitter(ProbeFitter):
    """Ridge regression stands wherever classes have logistic regression."""

    def linear(self, rows: np.ndarray, validation: np.ndarray) -> Probe:
        return fit_ridge(self.standard, rows, self.truth[rows], self._parts(rows))

    def trees(self, rows: np.ndarray) -> Probe:
        return self._forest(rows, self.truth[rows])

    def knn(self, rows: np.ndarray, scored: Sequence[np.ndarray]) -> list[np.ndarray]:
        k, exact_rows = self.settings.knn_neighbours, self.settings.knn_exact_rows
        return knn_mean(self.features, rows, self.truth[rows], scored, k, exact_rows)

    def _on_unit_length(self, rows: np.ndarray, truth: np.ndarray) -> Probe:
        return fit_ridge(self._unit, rows, truth, self._parts(rows))

    def _guess(self, graph: sparse.csr_array, is_seed: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seeds = np.zeros((len(is_seed), 2))
        seeds[is_seed] = np.c_[truth, np.ones(len(truth))]
        totals, mass = spread(graph, seeds).T
        return totals / np.where(mass > 0, mass, 1), mass

    def _parts(self, rows: np.ndarray) -> np.ndarray:
        """Whole domains where there are enough, since the penalty must suit a new one."""
        domain = self.sources.domain[rows]
        units = domain if len(np.unique(domain)) >= RIDGE_PARTS else self.sources.group[rows]
        return deal(units, np.zeros(len(rows), int), RIDGE_PARTS, self.sources.seed)

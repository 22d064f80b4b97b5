"""Each probe by name, for classes and for numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from udgcli.common.seeds import derive_seed
from udgcli.evaluation.knn import knn_mean, knn_predict
from udgcli.evaluation.linear import CosineFitter, LinearFitter, balance
from udgcli.evaluation.probes import AverageProbe, Probe
from udgcli.evaluation.ridge import fit_ridge
from udgcli.evaluation.spreading import neighbour_graph, spread_classes, spread_values
from udgcli.evaluation.subsets import deal, thin
from udgcli.evaluation.trees import fit_trees
from udgcli.settings.evaluation import ProbeSettings

COSINE_STRENGTH = 10.0
SPREAD_CLASS_WEIGHT = 300
"""What each class's spread labels weigh against the penalty, however many rows they are."""
TRUE_LABELS_BONUS = 0.3
"""The extra weight that the true labels share, as a part of all the weight."""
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

    def _forest(self, rows: np.ndarray, truth: np.ndarray) -> Probe:
        seed = derive_seed(self.sources.seed, "trees")
        return fit_trees(self.features, rows, truth, seed, self.settings.leaf_rows, self.is_balanced)

    @abstractmethod
    def linear(self, rows: np.ndarray, validation: np.ndarray) -> Probe: ...

    @abstractmethod
    def cosine(self, rows: np.ndarray) -> Probe: ...

    @abstractmethod
    def spread(self, rows: np.ndarray) -> Probe:
        """A cosine probe on the labelled rows, and on each other row that a label reaches over the graph."""

    @abstractmethod
    def trees(self, rows: np.ndarray) -> Probe: ...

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

    def cosine(self, rows: np.ndarray) -> Probe:
        return next(self._unit.path(rows, self._labels(rows), [COSINE_STRENGTH]))

    def spread(self, rows: np.ndarray) -> Probe:
        others, guesses, leads = self._guesses(rows, self._labels(rows), spread_classes)
        true_weight = 1 + TRUE_LABELS_BONUS * (leads.sum() + len(rows)) / len(rows)
        labels = np.r_[self._labels(rows), guesses]
        counts_as = balance(labels, np.r_[np.full(len(rows), true_weight), leads])
        strength = SPREAD_CLASS_WEIGHT * (labels.max() + 1) / len(labels)
        return next(self._unit.path(np.r_[rows, others], labels, [strength], counts_as=counts_as))

    def trees(self, rows: np.ndarray) -> Probe:
        return self._forest(rows, self._labels(rows))

    def knn(self, rows: np.ndarray, scored: Sequence[np.ndarray]) -> list[np.ndarray]:
        k, exact_rows = self.settings.knn_neighbours, self.settings.knn_exact_rows
        return knn_predict(self.features, rows, self.truth[rows], scored, k, exact_rows)

    def _labels(self, rows: np.ndarray) -> np.ndarray:
        return np.unique(self.truth[rows], return_inverse=True)[1]


class RegressorFitter(ProbeFitter):
    """Ridge regression stands wherever classes have logistic regression."""

    def linear(self, rows: np.ndarray, validation: np.ndarray) -> Probe:
        return fit_ridge(self.standard, rows, self.truth[rows], self._parts(rows))

    def cosine(self, rows: np.ndarray) -> Probe:
        return fit_ridge(self._unit, rows, self.truth[rows], self._parts(rows))

    def spread(self, rows: np.ndarray) -> Probe:
        others, guesses, _ = self._guesses(rows, self.truth[rows], spread_values)
        both = np.r_[rows, others]
        return fit_ridge(self._unit, both, np.r_[self.truth[rows], guesses], self._parts(both))

    def trees(self, rows: np.ndarray) -> Probe:
        return self._forest(rows, self.truth[rows])

    def knn(self, rows: np.ndarray, scored: Sequence[np.ndarray]) -> list[np.ndarray]:
        k, exact_rows = self.settings.knn_neighbours, self.settings.knn_exact_rows
        return knn_mean(self.features, rows, self.truth[rows], scored, k, exact_rows)

    def _parts(self, rows: np.ndarray) -> np.ndarray:
        """Whole domains where there are enough, since the penalty must suit a new one."""
        domain = self.sources.domain[rows]
        units = domain if len(np.unique(domain)) >= RIDGE_PARTS else self.sources.group[rows]
        return deal(units, np.zeros(len(rows), int), RIDGE_PARTS, self.sources.seed)

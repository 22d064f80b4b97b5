"""Members made from the names of the classes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from udgcli.evaluation.linear import CosineFitter, balance
from udgcli.evaluation.probes import CosineProbe, log_softmax
from udgcli.evaluation.spreading import neighbour_graph
from udgcli.evaluation.subsets import subsample
from udgcli.model.members import Fitted, Prepared, Recipe

NAMES, TAUGHT = "names", "names+spread"
MOST_ROWS = 20_000
"""That the names label, and that the card describes."""
CENTRING_ROUNDS, SMOOTHING_ROUNDS, NEIGHBOURS_SHARE = 5, 20, 0.8
# The classes of a skewed source also lift each other's background, so only part of it is taken off.
BACKGROUND_SHARE = 0.5
CLASS_WEIGHT = 300
"""What each class's guessed labels weigh against the penalty."""


@dataclass(frozen=True)
class Names:
    classes: list[str]
    vectors: np.ndarray
    """(classes, width). Their products with features of unit length are logits."""

    def among(self, classes: Sequence[str]) -> "Names":
        return Names(list(classes), self.vectors[[self.classes.index(name) for name in classes]])

    @property
    def probe(self) -> CosineProbe:
        centre, bias = (np.zeros(size, np.float32) for size in self.vectors.shape[::-1])
        return CosineProbe(centre, self.vectors, bias)


@dataclass(frozen=True)
class NameRecipe(Recipe):
    """The names alone, or a probe that learns from the labels that they give the training samples."""

    names: Names = field(kw_only=True)
    """Of the problem's classes."""

    def fit(self, prepared: Prepared) -> Fitted:
        problem = prepared.problem
        classes, truth = np.unique(problem.truth[prepared.labelled], return_inverse=True)
        names = self.names.among([problem.classes[code] for code in classes])
        if self.probe == NAMES:
            return prepared.fitted(self, names.probe)
        rows = np.union1d(subsample(prepared.training, MOST_ROWS, "names"), prepared.labelled)
        labels, sureness = guess_labels(names, prepared, rows)
        known = rows.searchsorted(prepared.labelled)
        labels[known], sureness[known] = truth, 1
        places, strength = prepared.rows.searchsorted(rows), CLASS_WEIGHT * len(classes) / len(rows)
        fitter = CosineFitter(prepared.features, places)
        probe = next(fitter.path(places, labels, [strength], sample_weight=balance(labels, sureness + 1e-6)))
        return prepared.fitted(self, probe)


def guess_labels(names: Names, prepared: Prepared, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class by its name and its neighbours', and its lead over the second from 0 to 1.

    Nothing here expects the classes to be even, or every class to occur.
    """
    features = prepared.at(rows)
    logits = names.probe.logits(features)
    own = np.exp(log_softmax(logits - BACKGROUND_SHARE * background_levels(logits)))
    graph = neighbour_graph(features, np.arange(len(rows)), prepared.problem.store.index.domain[rows])
    shares = own
    for _ in range(SMOOTHING_ROUNDS):
        shares = NEIGHBOURS_SHARE * (graph @ shares) + (1 - NEIGHBOURS_SHARE) * own
    shares /= shares.sum(1, keepdims=True)
    second, first = np.sort(shares, axis=1)[:, -2:].T
    return shares.argmax(1), first - second


def background_levels(logits: np.ndarray) -> np.ndarray:
    """Some names suit every sample a little. This is how far each lies above the others where they all lose.

    A name's mean over all the samples would also count how common its class is.
    """
    levels = np.zeros(logits.shape[1])
    for _ in range(CENTRING_ROUNDS):
        centred = logits - levels
        has_lost = centred.argmax(1)[:, None] != np.arange(len(levels))
        centred -= (centred * has_lost).sum(1, keepdims=True) / (len(levels) - 1)
        levels += (centred * has_lost).sum(0) / np.maximum(has_lost.sum(0), 1)
    return levels

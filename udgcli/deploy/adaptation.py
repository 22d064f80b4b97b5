"""Adapting a model to one site's features, and choosing which of them to label. No source sample is needed.

The members stay as they are, so any model adapts in the same way: a linear correction is added to its logits.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from udgcli.deploy.whitening import principal_axes
from udgcli.evaluation.probes import LinearProbe, log_softmax, to_unit_length
from udgcli.evaluation.ridge import ridge_path
from udgcli.evaluation.spreading import neighbour_graph, spread
from udgcli.evaluation.subsets import positions_by_value
from udgcli.model.expectation import FEWEST_SAMPLES
from udgcli.model.model import Correction

AXES, CLUSTERED_AXES = 128, 64
# Logits are scaled to this length, so that no setting depends on the model's kind or temperature.
LOGIT_LENGTH = 4.0
# scikit-learn's C, for the labels alone and for the whole site's guessed labels.
LABEL_STRENGTH, SITE_STRENGTH = 3.0, 10.0
BIAS_INPUT = 0.5
NEIGHBOURS_SHARE, SMOOTHING_ROUNDS = 0.5, 10
RIDGE_PENALTIES, RIDGE_PARTS = np.array([1e4, 10, 3, 1, 0.3, 0.1, 0.01]), 5


class Adapter(ABC):
    """One model at one site: its logits (n, classes) or (n, 1) there, and its main features (n, width)."""

    def __init__(self, logits: np.ndarray, features: np.ndarray) -> None:
        self.given, self.features, self.centre = logits, features, features.mean(0)
        centred = features - self.centre
        length = float(np.sqrt(np.einsum("ij,ij->", centred, centred) / len(centred))) or 1.0
        self.axes = principal_axes(centred, AXES)[1] / length
        self.inputs = centred @ self.axes.T

    @staticmethod
    @abstractmethod
    def mix(truth: np.ndarray, classes: int) -> list[float]:
        """What `with_same_mix` needs to know of the training labels."""

    @abstractmethod
    def with_labels(self, rows: np.ndarray, truth: np.ndarray) -> Correction:
        """From the labels of some rows: positions among the model's classes, or values."""

    @abstractmethod
    def with_same_mix(self, mix: np.ndarray) -> Correction:
        """With no labels, taking the site's to be spread as the training labels are."""

    def doubt(self) -> np.ndarray:
        """How much each row's label would tell, (n,)."""
        return np.ones(len(self.features))

    @cached_property
    def graph(self) -> sparse.csr_array:
        return neighbour_graph(self.features, np.arange(len(self.features)))

    def suggest(self, count: int, among: np.ndarray | None = None, sites: np.ndarray | None = None) -> np.ndarray:
        """The most typical row of each of `count` clusters, which gather where the model is in doubt. Largest first.

        With each row's code in `sites`, the sites take turns.
        """
        from sklearn.cluster import KMeans

        among = np.arange(len(self.features)) if among is None else among
        vectors = to_unit_length(spread(self.graph, to_unit_length(self.inputs[:, :CLUSTERED_AXES].copy())))[among]
        # A copy of a sample tells nothing new.
        distinct = np.sort(np.unique(self.inputs[among].round(6), axis=0, return_index=True)[1])
        if count >= len(distinct):
            return among[np.r_[distinct, np.setdiff1d(np.arange(len(among)), distinct)][:count]]
        among, vectors, weights = among[distinct], vectors[distinct], self.doubt()[among[distinct]]
        found = KMeans(count, n_init=1, max_iter=50, random_state=0).fit(vectors, sample_weight=weights)
        distances = np.square(vectors - found.cluster_centers_[found.labels_]).sum(1)
        clusters = sorted(positions_by_value(found.labels_).values(), key=lambda own: -weights[own].sum())
        chosen = [own[distances[own].argmin()] for own in clusters]
        if sites is not None and np.ptp(sites):
            centres = found.cluster_centers_[[found.labels_[own[0]] for own in clusters]]
            chosen = _nearest_in_turns(vectors, centres, self.given[among[chosen]].argmax(1), sites[among])
        return among[np.r_[chosen, np.setdiff1d(np.arange(len(among)), chosen)][:count]]

    def _term(self, weight: np.ndarray, bias: np.ndarray) -> LinearProbe:
        """`weight` (outputs, axes) multiplies `inputs`."""
        arrays = (np.asarray(values, np.float32) for values in (self.centre, weight @ self.axes, bias))
        return LinearProbe(*arrays)


class ClassifierAdapter(Adapter):
    """The correction is fitted to a guessed label of every row, so it sums up the site and not a few samples."""

    def __init__(self, logits: np.ndarray, features: np.ndarray) -> None:
        super().__init__(logits, features)
        self.unit = _length(logits) / LOGIT_LENGTH
        self.logits = (logits - logits.mean(1, keepdims=True)) / self.unit

    @staticmethod
    def mix(truth: np.ndarray, classes: int) -> list[float]:
        return (np.bincount(truth, minlength=classes) / len(truth)).tolist()

    def doubt(self) -> np.ndarray:
        second, first = np.sort(np.exp(log_softmax(1.5 * self.logits)), axis=1)[:, -2:].T
        return 1.02 - (first - second)

    def with_labels(self, rows: np.ndarray, truth: np.ndarray) -> Correction:
        weight, bias = self._fit(rows, truth, LABEL_STRENGTH)
        own = np.exp(log_softmax(self.logits + self.inputs @ weight.T + bias))
        own[rows] = np.arange(len(bias)) == truth[:, None]
        # Spreading any further would swamp a rare class.
        smoothed = own
        for _ in range(SMOOTHING_ROUNDS):
            smoothed = NEIGHBOURS_SHARE * (self.graph @ smoothed) + (1 - NEIGHBOURS_SHARE) * own
        guesses = smoothed.argmax(1)
        guesses[rows] = truth
        return self._refit(guesses)

    def with_same_mix(self, mix: np.ndarray) -> Correction:
        reached = spread(self.graph, np.exp(log_softmax(12.5 * self.logits))) + 1e-30
        reached /= reached.sum(1, keepdims=True)
        # Once only: forcing the mix exactly does harm wherever it is only roughly right.
        return self._refit((reached * mix / reached.sum(0)).argmax(1))

    def _refit(self, guesses: np.ndarray) -> Correction:
        weight, bias = self._fit(np.arange(len(guesses)), guesses, SITE_STRENGTH)
        term = self._term(self.unit * weight, self.unit * bias)
        # Agreeing with its own guesses must not make the model surer of itself.
        return Correction(term, _length(self.given + term.logits(self.features)) / (self.unit * LOGIT_LENGTH))

    def _fit(self, rows: np.ndarray, truth: np.ndarray, strength: float) -> tuple[np.ndarray, np.ndarray]:
        """Logistic regression on top of the model's logits, whose penalty pulls towards no change."""
        inputs = np.c_[self.inputs[rows], np.full(len(rows), BIAS_INPUT)]
        logits, right = self.logits[rows], (np.arange(len(rows)), truth)

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            outputs = log_softmax(logits + inputs @ flat.reshape(logits.shape[1], -1).T)
            errors = np.exp(outputs)
            errors[right] -= 1
            return flat @ flat / (2 * strength) - outputs[right].sum(), flat / strength + (errors.T @ inputs).ravel()

        start, options = np.zeros(logits.shape[1] * inputs.shape[1]), {"maxiter": 60, "ftol": 1e-5}
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x.reshape(logits.shape[1], -1)
        return found[:, :-1], BIAS_INPUT * found[:, -1]


class RegressorAdapter(Adapter):
    """The correction is a ridge regression on the residuals."""

    @staticmethod
    def mix(truth: np.ndarray, classes: int) -> list[float]:
        return [float(truth.mean())]

    def with_labels(self, rows: np.ndarray, truth: np.ndarray) -> Correction:
        inputs, residuals = self.inputs[rows].astype(np.float64), truth - self.given[rows, 0]
        # A slope from so few would be noise, and would point at those samples.
        if len(rows) < FEWEST_SAMPLES:
            return self._shifted(residuals.sum() / (len(rows) + 1))
        errors = np.zeros(len(RIDGE_PENALTIES))
        for part in range(RIDGE_PARTS):
            is_held = np.arange(len(rows)) % RIDGE_PARTS == part
            weights, biases = ridge_path(inputs[~is_held], residuals[~is_held], RIDGE_PENALTIES)
            errors += np.abs(inputs[is_held] @ weights.T + biases - residuals[is_held, None]).sum(0)
        return Correction(self._term(*ridge_path(inputs, residuals, RIDGE_PENALTIES[[errors.argmin()]])))

    def with_same_mix(self, mix: np.ndarray) -> Correction:
        return self._shifted(mix[0] - self.given.mean())

    def _shifted(self, offset: float) -> Correction:
        return Correction(self._term(np.zeros((1, len(self.axes))), np.array([offset])))


def _nearest_in_turns(vectors: np.ndarray, centres: np.ndarray, classes: np.ndarray, sites: np.ndarray) -> list[int]:
    """For each centre, the nearest of the unit `vectors` among the sites that have been asked least so far.

    The sites take turns within each of the centres' predicted `classes` first, since a class whose labels all lie at
    one site cannot be scored. No site is asked more than its share while another has rows left.
    """
    turns, chosen = np.zeros((classes.max() + 1, sites.max() + 1), int), []
    is_free, share = np.ones(len(vectors), bool), len(centres) / len(np.unique(sites))
    for centre, own in zip(centres, classes, strict=True):
        due, totals = np.flatnonzero(is_free), turns.sum(0)
        for by_site in (totals >= share, turns[own], totals):
            asked = by_site[sites[due]]
            due = due[asked == asked.min()]
        row = due[(vectors[due] @ centre).argmax()]
        chosen.append(row)
        turns[own, sites[row]] += 1
        is_free[row] = False
    return chosen


def _length(logits: np.ndarray) -> float:
    """The root mean square length of the rows, less their means, which no probability depends on."""
    return float(np.sqrt(logits.var(1).mean() * logits.shape[1])) or 1.0


ADAPTERS: dict[str, type[Adapter]] = {"classification": ClassifierAdapter, "regression": RegressorAdapter}
"""By the task's name."""

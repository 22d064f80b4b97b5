"""Multinomial logistic regression on frozen features.

The objective is scikit-learn's. It is evaluated here in chunks, because scikit-learn needs every row in memory, and in
whitened coordinates, where L-BFGS takes several times fewer steps.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from udgcli.evaluation.chunks import chunks
from udgcli.evaluation.probes import CosineProbe, LinearProbe, to_unit_length
from udgcli.evaluation.subsets import subsample

STRENGTHS = (0.001, 0.01, 0.1, 1.0, 10.0)
"""Values of scikit-learn's C, from the strongest penalty to the weakest."""
WITHOUT_VALIDATION = 0.1
CACHED_BYTES = 512 * 2**20
WIDEST_WHITENED = 2048
ALWAYS_WHITENED = 1024
"""Wider features are whitened only with a row for each, or the decomposition would take longer than the fit."""
# The cross-entropy's typical curvature near a good fit. It changes the speed, not the solution.
CURVATURE = 0.02


class LinearFitter:
    """Fits probes on one feature layer, standardised by the `scaling_rows`, which need no labels.

    With `balanced`, every class weighs the same in the loss.
    """

    probe_class = LinearProbe

    def __init__(self, features: np.ndarray, scaling_rows: np.ndarray, balanced: bool = False) -> None:
        self.balanced = balanced
        self.features, count, width = features, len(scaling_rows), features.shape[1]
        self.centre = np.asarray(
            sum(chunk.sum(0, dtype=np.float64) for chunk in chunks(features, scaling_rows)) / count, np.float32
        )
        self.scale = self._scale(scaling_rows)
        self._axes, self._variances = None, np.ones(width)
        if width <= min(WIDEST_WHITENED, max(ALWAYS_WHITENED, count)):
            sample = subsample(scaling_rows, 8192, "whitening")
            covariance = sum(chunk.T @ chunk for chunk in self._standardised(sample)) / len(sample)
            variances, self._axes = np.linalg.eigh(np.asarray(covariance, np.float64))
            self._variances = variances.clip(min=0)

    def _scale(self, rows: np.ndarray) -> np.ndarray:
        squares = sum(np.square(chunk - self.centre).sum(0, dtype=np.float64) for chunk in chunks(self.features, rows))
        deviation = np.sqrt(squares / len(rows))
        # A unit that is silent on the sources may fire on a new domain, and must not be blown up.
        return np.maximum(deviation, max(0.1 * deviation.mean(), 1e-8)).astype(np.float32)

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """The standardised features of these rows, (n, width)."""
        return np.concatenate(list(self._standardised(rows)))

    def probe(self, weight: np.ndarray, bias: np.ndarray) -> LinearProbe:
        """The probe whose logits are `inputs @ weight.T + bias`."""
        # A number's bias keeps all its digits, since labels may lie far from zero.
        bias = bias.astype(np.float64 if len(bias) == 1 else np.float32)
        return self.probe_class(self.centre, (weight / self.scale).astype(np.float32), bias)

    def _standardised(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        for chunk in chunks(self.features, rows):
            chunk -= self.centre
            chunk /= self.scale
            yield chunk

    def path(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        strengths: Sequence[float],
        tolerance: float = 1e-3,
        sample_weight: np.ndarray | None = None,
    ) -> Iterator[LinearProbe]:
        """One probe for each C, each starting from the one before. `labels` run from 0 to classes - 1.

        `sample_weight` (n,) gives the rows weights of the caller's own, whose mean is 1.
        """
        sample_weight = self._row_weights(labels) if sample_weight is None else sample_weight
        width, classes = self.features.shape[1], int(labels.max()) + 1
        cached = list(self._standardised(rows)) if len(rows) * width * 4 <= CACHED_BYTES else None
        solution = np.zeros((classes, width + 1))
        for strength in strengths:
            penalty = 1 / (strength * len(rows))
            stretch = np.append(CURVATURE * self._variances + penalty, CURVATURE) ** -0.5

            def objective(
                flat: np.ndarray, penalty: float = penalty, stretch: np.ndarray = stretch
            ) -> tuple[float, np.ndarray]:
                point = flat.reshape(classes, -1) * stretch
                weight = self._unrotate(point[:, :-1])
                loss, slope, bias_slope = _cross_entropy(
                    cached or self._standardised(rows), labels, weight, point[:, -1], sample_weight
                )
                slope = (slope if self._axes is None else slope @ self._axes) + penalty * point[:, :-1]
                loss += penalty * np.square(point[:, :-1]).sum() / 2
                return loss, (np.column_stack([slope, bias_slope]) * stretch).ravel()

            with _scipy_threads().limit(limits=1):
                options = {"maxiter": 200, "gtol": tolerance, "ftol": tolerance**2}
                found = minimize(objective, (solution / stretch).ravel(), jac=True, method="L-BFGS-B", options=options)
            solution = found.x.reshape(classes, -1) * stretch
            yield self.probe(self._unrotate(solution[:, :-1]), solution[:, -1])

    def _row_weights(self, labels: np.ndarray) -> np.ndarray:
        ones = np.ones(len(labels), np.float32)
        return balance(labels, ones) if self.balanced else ones

    def _unrotate(self, weight: np.ndarray) -> np.ndarray:
        return weight if self._axes is None else weight @ self._axes.T

    def fit(
        self, rows: np.ndarray, labels: np.ndarray, validation_rows: np.ndarray, validation_labels: np.ndarray
    ) -> tuple[LinearProbe, float]:
        """The probe and its C. The penalty is relaxed for as long as the validation cross-entropy falls."""
        if len(validation_rows) == 0:
            return next(self.path(rows, labels, [WITHOUT_VALIDATION])), WITHOUT_VALIDATION
        tried: list[tuple[float, LinearProbe, float]] = []
        for strength, probe in zip(STRENGTHS, self.path(rows, labels, STRENGTHS), strict=True):
            held, sample_weight = self._standardised(validation_rows), self._row_weights(validation_labels)
            loss, _, _ = _cross_entropy(held, validation_labels, probe.weight * self.scale, probe.bias, sample_weight)
            if tried and loss >= tried[-1][0]:
                break
            tried.append((loss, probe, strength))
        return tried[-1][1:]


class UnscaledFitter(LinearFitter):
    """Fits probes on centred features, whose own scales decide how much each is penalised."""

    def _scale(self, rows: np.ndarray) -> np.ndarray:
        return np.ones_like(self.centre)


class CosineFitter(UnscaledFitter):
    """Fits probes on centred features of unit length."""

    probe_class = CosineProbe

    def _standardised(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return map(to_unit_length, super()._standardised(rows))


def balance(labels: np.ndarray, sample_weight: np.ndarray) -> np.ndarray:
    """Rows' positive weights (n,), rescaled to a mean of 1 and to the same total in every class."""
    shares = sample_weight / np.bincount(labels, sample_weight)[labels]
    return (shares / shares.mean()).astype(np.float32)


def _cross_entropy(
    parts: Iterable[np.ndarray], labels: np.ndarray, weight: np.ndarray, bias: np.ndarray, sample_weight: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The mean loss, and its gradients for the weight and the bias."""
    loss, slope, bias_slope, start = 0.0, np.zeros(weight.shape), np.zeros(len(bias)), 0
    weight, bias = weight.astype(np.float32), bias.astype(np.float32)
    for chunk in parts:
        truth = labels[start : start + len(chunk)], np.arange(len(chunk))
        own = sample_weight[start : start + len(chunk)]
        start += len(chunk)
        # Classes first, so that the reductions run along contiguous rows.
        logits = weight @ chunk.T + bias[:, None]
        logits -= logits.max(0)
        # The floor keeps denormal numbers, which are very slow, out of the product below.
        shares = np.exp(np.maximum(logits, -40))
        totals = shares.sum(0)
        loss += float(((np.log(totals) - logits[truth]) * own).sum(dtype=np.float64))
        shares /= totals
        shares[truth] -= 1
        shares *= own
        slope += shares @ chunk
        bias_slope += shares.sum(1)
    return loss / start, slope / start, bias_slope / start


@cache
def _scipy_threads() -> ThreadpoolController:
    """SciPy's wheel brings a second BLAS, whose idle threads would spin against NumPy's."""
    pools = ThreadpoolController()
    return pools.select(filepath=[pool["filepath"] for pool in pools.info() if "scipy.libs" in pool["filepath"]])

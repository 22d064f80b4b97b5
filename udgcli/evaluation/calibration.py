"""What held-out rows say about a probe's certainty: a temperature for classes, and an interval for numbers."""

import math

import numpy as np

from udgcli.evaluation.probes import log_softmax

COVERAGE = 0.9
TEMPERATURES = (0.02, 50.0)


def fit_temperature(truth: np.ndarray, log_probabilities: np.ndarray, prior: np.ndarray | float = 0) -> float:
    """The temperature of least cross-entropy. A class that the probe lacks, at -inf, is ignored.

    The `prior` (classes,) is added to the logits after the temperature.
    """
    from scipy.optimize import minimize_scalar

    is_known = np.isfinite(log_probabilities[np.arange(len(truth)), truth])
    truth, logits, count = truth[is_known], log_probabilities[is_known].astype(np.float64), int(is_known.sum())
    if count == 0:
        return 1.0

    def loss(log_temperature: float) -> float:
        right = log_softmax(logits / math.exp(log_temperature) + prior)[np.arange(count), truth]
        wrong = np.log(np.maximum(-np.expm1(right), 1e-300))
        # Platt's one doubted answer: a few rows that are all right must not give certainty.
        return -float(((count + 1) * right + wrong).mean()) / (count + 2)

    return math.exp(minimize_scalar(loss, bounds=np.log(TEMPERATURES), method="bounded").x)


def residual_margin(truth: np.ndarray, values: np.ndarray) -> float | None:
    """The split-conformal margin that covers 90% of new rows. Under nine residuals, it assumes normal errors."""
    errors = np.sort(np.abs(truth - values))
    if len(errors) == 0:
        return None
    if (rank := math.ceil(round(COVERAGE * (len(errors) + 1), 9))) <= len(errors):
        return float(errors[rank - 1])
    from scipy.stats import t

    return float(t.ppf((1 + COVERAGE) / 2, len(errors)) * np.sqrt(np.square(errors).mean()))

"""Scores of predictions. The two accuracies are in percent, and a score that is undefined is None."""

import numpy as np

from udgcli.evaluation.subsets import subsample

CONFIDENCE_BINS = 15
MOST_RANKED_VALUES = 2**23


def accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The share of right answers."""
    return 100 * float((truth == predicted).mean())


def recalls(truth: np.ndarray, predicted: np.ndarray) -> dict[int, float]:
    """The share of each class in `truth` that was found, from 0 to 1."""
    sizes, hits = np.bincount(truth), np.bincount(truth, truth == predicted)
    return {int(code): float(hits[code] / sizes[code]) for code in np.flatnonzero(sizes)}


def balanced_accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean recall over the classes in `truth`."""
    return 100 * float(np.mean(list(recalls(truth, predicted).values())))


def f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean F1 over the classes that are true or predicted."""
    sizes = np.bincount(np.concatenate([truth, predicted]))
    hits = np.bincount(truth, truth == predicted, len(sizes))
    return float((2 * hits[sizes > 0] / sizes[sizes > 0]).mean())


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts with the true class down and the predicted one across."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def auroc(truth: np.ndarray, log_probabilities: np.ndarray) -> float | None:
    """Each class in `truth` against the rest, averaged. Very many rows (n, classes) are sampled."""
    rows = subsample(np.arange(len(truth)), MOST_RANKED_VALUES // log_probabilities.shape[1], "auroc")
    areas, truth = [], truth[rows]
    if len(present := np.unique(truth)) < 2:
        return None
    for code in present:
        scores = log_probabilities[rows, code]
        own, others = scores[truth == code], np.sort(scores[truth != code])
        # A tie counts as half.
        beaten = (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / 2
        areas.append(beaten.mean() / len(others))
    return float(np.mean(areas))


def reliability(
    truth: np.ndarray, log_probabilities: np.ndarray, bins: int = CONFIDENCE_BINS
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean confidence, the share of right answers and the count in each occupied bin of equal width."""
    confidence, is_right = np.exp(log_probabilities.max(1)), log_probabilities.argmax(1) == truth
    _, place, counts = np.unique(np.ceil(confidence * bins).clip(1, bins), return_inverse=True, return_counts=True)
    return np.bincount(place, confidence) / counts, np.bincount(place, is_right) / counts, counts


def calibration_error(truth: np.ndarray, log_probabilities: np.ndarray) -> float:
    """How far the probabilities lie from the true rates, from 0 to 1.

    Each class's probabilities are put in 15 bins. Their gaps from that class's rate are summed over the classes and
    halved, since what one class has too much another lacks.
    """
    gaps = 0.0
    for code, shares in enumerate(np.exp(log_probabilities).T):
        bins = np.ceil(shares * CONFIDENCE_BINS).clip(1, CONFIDENCE_BINS).astype(int)
        gaps += np.abs(np.bincount(bins, shares - (truth == code))).sum()
    return float(gaps / len(truth) / 2)


def mae(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean absolute error."""
    return float(np.abs(truth - predicted).mean())


def rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The root mean squared error."""
    return float(np.sqrt(np.square(truth - predicted).mean()))


def r2(truth: np.ndarray, predicted: np.ndarray) -> float | None:
    """The share of the variance of `truth` that is explained."""
    return float(1 - np.square(truth - predicted).mean() / truth.var()) if np.ptp(truth) > 0 else None

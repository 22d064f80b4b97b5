"""Accuracies, in percent."""

import numpy as np


def accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    return 100 * float((truth == predicted).mean())


def balanced_accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean recall over the classes in `truth`."""
    sizes, hits = np.bincount(truth), np.bincount(truth, truth == predicted)
    return 100 * float((hits[sizes > 0] / sizes[sizes > 0]).mean())


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts with the true class down and the predicted one across."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)

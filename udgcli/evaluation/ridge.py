"""Ridge regression on frozen features, with its penalty chosen by cross-validation."""

import numpy as np

from udgcli.evaluation.linear import CACHED_BYTES, LinearFitter
from udgcli.evaluation.probes import LinearProbe
from udgcli.evaluation.subsets import subsample

PENALTIES = np.logspace(2.5, -4, 14)
"""In units of a row's squared length, so that they suit any width and scale. From the strongest down."""
MOST_ROWS_TO_CHOOSE, LARGEST_DECOMPOSITION = 3000, 1000


def fit_ridge(fitter: LinearFitter, rows: np.ndarray, values: np.ndarray, parts: np.ndarray) -> LinearProbe:
    """On the fitter's inputs. The penalty has the least absolute error when each of the `parts` (n,) is held out."""
    kept = subsample(np.arange(len(rows)), CACHED_BYTES // (32 * fitter.features.shape[1]), "ridge")
    inputs, values, parts = fitter.inputs(rows[kept]).astype(np.float64), values[kept], parts[kept]
    penalties = PENALTIES * max(np.einsum("ij,ij->", inputs, inputs) / len(inputs), 1e-12)
    most = MOST_ROWS_TO_CHOOSE if inputs.shape[1] <= LARGEST_DECOMPOSITION else LARGEST_DECOMPOSITION
    sample, errors = subsample(np.arange(len(inputs)), most, "ridge"), np.zeros(len(penalties))
    for part in np.unique(parts[sample]):
        held, fitted = sample[parts[sample] == part], sample[parts[sample] != part]
        if len(fitted):
            weights, biases = ridge_path(inputs[fitted], values[fitted], penalties)
            errors += np.abs(inputs[held] @ weights.T + biases - values[held, None]).sum(0)
    # With so few rows that every penalty ties, take a middling one.
    best = int(errors.argmin()) if np.ptp(errors) > 0 else len(penalties) // 2
    return fitter.probe(*ridge_path(inputs, values, penalties[[best]]))


def ridge_path(inputs: np.ndarray, values: np.ndarray, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights (penalties, width) and biases (penalties,), for each of scikit-learn's alpha, from one decomposition."""
    mean = inputs.mean(0)
    centred, residuals = inputs - mean, values - values.mean()
    is_wide = len(inputs) < inputs.shape[1]
    variances, axes = np.linalg.eigh(centred @ centred.T if is_wide else centred.T @ centred)
    solved = ((residuals if is_wide else residuals @ centred) @ axes / (variances + penalties[:, None])) @ axes.T
    weights = solved @ centred if is_wide else solved
    return weights, values.mean() - weights @ mean

"""Linear discriminant analysis, which needs fewer labels than logistic regression where its assumptions nearly hold."""

import numpy as np

from udgcli.evaluation.linear import LinearFitter
from udgcli.evaluation.probes import LinearProbe
from udgcli.evaluation.subsets import subsample

MOST_VALUES, FEWEST_ROWS = 2**22, 500
LEAST_VARIANCE = 0.02
# Real classes are not Gaussian, so the evidence is trusted less than the formula says.
CAUTION = 1.5


def fit_discriminant(standard: LinearFitter, rows: np.ndarray, labels: np.ndarray) -> LinearProbe:
    """The classes share one covariance, which is shrunk by the oracle approximation (Chen et al., 2010)."""
    width, counts = standard.features.shape[1], np.bincount(labels)
    most = max(FEWEST_ROWS, MOST_VALUES // width)
    means = np.stack(
        [standard.inputs(subsample(rows[labels == code], most, "means")).mean(0) for code in range(len(counts))]
    )
    sample = subsample(np.arange(len(rows)), most, "covariance")
    _, singular, axes = np.linalg.svd(standard.inputs(rows[sample]) - means[labels[sample]], full_matrices=False)
    variances = singular.astype(np.float64) ** 2 / len(sample)
    mean_variance, mean_square = variances.sum() / width, np.square(variances).sum() / width**2
    spread = (len(sample) + 1) * (mean_square - mean_variance**2 / width)
    shrinkage = min(1.0, (mean_square + mean_variance**2) / spread) if spread > 0 else 1.0
    floor = shrinkage * mean_variance + LEAST_VARIANCE
    # The inverse of the shrunk covariance, along its axes and across them.
    weight = means / floor + (means @ axes.T * (1 / ((1 - shrinkage) * variances + floor) - 1 / floor)) @ axes
    prior = 0 if standard.balanced else np.log(counts)
    return standard.probe(weight / CAUTION, prior - (weight * means).sum(1) / 2 / CAUTION)

"""Features in units of how much samples vary within a training site."""

from dataclasses import dataclass

import numpy as np

from udgcli.evaluation.subsets import positions_by_value, subsample
from udgcli.model.expectation import FEWEST_SAMPLES

MOST_AXES = 256
WIDEST_COVARIANCE = 1024
# Of a standardised feature's variance, so that a direction which never varied is not blown up without bound.
LEAST_VARIANCE = 0.02


def principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` variances, from the largest down, and their unit axes (count, width)."""
    if min(centred.shape) > WIDEST_COVARIANCE:
        centred = centred[subsample(np.arange(len(centred)), WIDEST_COVARIANCE, "axes")]
    is_wide = len(centred) < centred.shape[1]
    squares, axes = np.linalg.eigh((centred @ centred.T if is_wide else centred.T @ centred).astype(np.float64))
    kept = np.arange(len(squares))[::-1][: max(1, min(count, (squares > 1e-6 * squares[-1]).sum()))]
    axes = axes[:, kept].T.astype(np.float32)
    axes = axes @ centred / np.sqrt(squares[kept].clip(min=1e-30))[:, None] if is_wide else axes
    return squares[kept] / len(centred), axes.astype(np.float32)


@dataclass(frozen=True)
class Whitening:
    """A Gaussian for each site, with one covariance: its leading axes, and one variance for all the rest."""

    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    gains: np.ndarray
    means: np.ndarray
    """Each site's, whitened: (sites, width)."""

    @classmethod
    def fit(cls, features: np.ndarray, site: np.ndarray) -> "Whitening":
        """Of features (n, width). There is one axis for every ten samples at most."""
        centre, deviation = features.mean(0), features.std(0)
        scale = np.maximum(deviation, max(0.1 * deviation.mean(), 1e-8))
        within, members = (features - centre) / scale, positions_by_value(site).values()
        for own in members:
            within[own] -= within[own].mean(0)
        variances, axes = principal_axes(within, min(MOST_AXES, len(features) // FEWEST_SAMPLES))
        rest = (within.var(0).sum() - variances.sum()) / max(1, features.shape[1] - len(axes))
        rest = max(float(rest), LEAST_VARIANCE)
        gains = (np.sqrt(rest / variances.clip(min=LEAST_VARIANCE)) - 1).astype(np.float32)
        means = np.stack([features[own].mean(0) for own in members])
        scale = (scale * rest**0.5).astype(np.float32)
        return cls(centre, scale, axes, gains, cls(centre, scale, axes, gains, means).apply(means))

    def apply(self, features: np.ndarray) -> np.ndarray:
        """(n, width) to the same."""
        scaled = (features - self.centre) / self.scale
        return scaled + (scaled @ self.axes.T * self.gains) @ self.axes

    def distances(self, whitened: np.ndarray) -> np.ndarray:
        """Each row's Mahalanobis distance from the nearest site, (n,)."""
        nearest = (np.square(self.means).sum(1) - 2 * whitened @ self.means.T).argmin(1)
        return np.linalg.norm(whitened - self.means[nearest], axis=1)


def blend(parts: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The shares (parts,), summing to 1, whose mixture of `parts` (parts, width) lies nearest to `whole`."""
    from scipy.optimize import nnls

    # With the origin at `whole`, least squares with a row of ones is that solution up to its scale.
    offsets = (parts - whole).astype(np.float64)
    offsets /= np.linalg.norm(offsets, axis=1).max() or 1
    shares = nnls(np.r_[offsets.T, np.ones((1, len(parts)))], np.r_[np.zeros(parts.shape[1]), 1])[0]
    return shares / shares.sum()

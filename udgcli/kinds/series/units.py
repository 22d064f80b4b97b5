"""Channels whose size says that they are in another unit."""

import numpy as np

from udgcli.kinds.series.summaries import rounded

FEWEST_SAMPLES = 10
FAR = 3
"""The median size of some samples is suspect where it lies this many times outside the usual range."""


def sizes(samples: np.ndarray) -> np.ndarray:
    """(n, channels): the root mean square, or NaN for a channel without values."""
    with np.errstate(invalid="ignore"):
        return np.sqrt(np.nansum(np.square(samples, dtype=np.float64), 2) / (~np.isnan(samples)).sum(2))


def usual_sizes(found: np.ndarray) -> list[list[float]]:
    """For each channel, the range that holds nearly all of these sizes, around their median."""
    known = [own[~np.isnan(own)] for own in found.T]
    return [rounded(np.quantile(own if len(own) else 0, [0.02, 0.5, 0.98]), 2) for own in known]


def far_channels(found: np.ndarray, usual: list[list[float]]) -> dict[int, float]:
    """By channel, how many times its usual size it has. A channel that is flat at zero has no unit."""
    far = {}
    for channel, (own, (low, middle, high)) in enumerate(zip(found.T, usual, strict=True)):
        own = own[own > 0]
        if len(own) >= FEWEST_SAMPLES and middle and not low / FAR <= np.median(own) <= FAR * high:
            far[channel] = float(np.median(own) / middle)
    return far

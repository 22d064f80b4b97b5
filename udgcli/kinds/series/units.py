"""Channels whose size says that they are in another unit."""

import numpy as np

from udgcli.kinds.series.summaries import VALUES_IN_A_CHUNK, rounded

FEWEST_SAMPLES = 10
FAR = 3
"""The median size of some samples is suspect where it lies this many times outside the usual range."""


def sizes(samples: np.ndarray) -> np.ndarray:
    """(n, channels): the root mean square, or NaN for a channel without values."""
    found = []
    for part in np.array_split(samples, min(len(samples), 1 + samples.size // VALUES_IN_A_CHUNK)):
        with np.errstate(invalid="ignore"):
            found.append(np.sqrt(np.nansum(np.square(part, dtype=np.float64), 2) / (~np.isnan(part)).sum(2)))
    return np.concatenate(found)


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


def odd_sites(found: np.ndarray, names: list[str], sites: np.ndarray) -> list[str]:
    """Those that have a channel far from its size at all the others."""
    is_compared = (np.bincount(sites) >= FEWEST_SAMPLES) & (len(names) > 1)
    return [
        names[site]
        for site in np.flatnonzero(is_compared)
        if far_channels(found[sites == site], usual_sizes(found[sites != site]))
    ]

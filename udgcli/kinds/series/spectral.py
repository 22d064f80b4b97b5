"""Spectral features: the distribution of each channel and of its steps, its spectrum, and correlations."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from udgcli.datasets.store import Store
from udgcli.kinds.series.constants import FLOOR, QUANTILES, RELATIVE_FLOOR
from udgcli.kinds.series.summaries import Summaries, centred, channel_sizes, fitted_samples, usual_length

if TYPE_CHECKING:
    from torch import nn

BANDS, LONGEST_FRAME, MOST_PAIRS = 12, 1024, 300


class Spectral(Summaries):
    frame: int
    """The spectrum is the mean over frames of this length."""

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, settings: Any = None) -> Self:
        samples = fitted_samples(store, rows)
        frame = int(np.clip(usual_length(samples), 4, LONGEST_FRAME))
        return cls(shape=store.meta.shape, frame=frame, **channel_sizes(samples)).standardised(samples)

    def measure(self, signals: np.ndarray) -> np.ndarray:
        waves, counts = centred(signals), (~np.isnan(signals)).sum(2, keepdims=True)
        variances = np.square(waves).sum(2, keepdims=True) / counts
        frames = np.pad(waves, ((0, 0), (0, 0), (0, -waves.shape[2] % self.frame)))
        spectra = np.fft.rfft(frames.reshape(*waves.shape[:2], -1, self.frame))
        power = np.square(np.abs(spectra)).sum(2) @ self.bands / counts
        unit = waves / np.sqrt((variances + FLOOR) * counts)
        (first, second), steps = self.pairs, np.diff(signals)
        parts = (
            np.arcsinh(quantiles(signals)),
            np.arcsinh(quantiles(steps)),
            relative_power(signals),
            relative_power(steps),
            np.log(power + RELATIVE_FLOOR * variances + FLOOR),
            (unit @ unit.transpose(0, 2, 1))[:, first, second],
        )
        return np.concatenate([part.reshape(len(signals), -1) for part in parts], 1)

    @property
    def bands(self) -> np.ndarray:
        """(frequencies, bands): averages the frequencies of each band. The bands widen geometrically."""
        count = self.frame // 2 + 1
        edges = np.unique(np.geomspace(1, count, BANDS + 1).round())
        frequency = np.arange(count)[:, None]
        is_inside = (edges[:-1] <= frequency) & (frequency < edges[1:])
        return (is_inside / is_inside.sum(0)).astype(np.float32)

    @property
    def pairs(self) -> np.ndarray:
        """(2, pairs) of channels. Where there are too many, neighbours come first."""
        first, second = np.triu_indices(self.shape[0], 1)
        return np.stack([first, second])[:, np.argsort(second - first, kind="stable")[:MOST_PAIRS]]

    def module(self) -> "nn.Module":
        from udgcli.kinds.series.twins import SpectralTwin

        return SpectralTwin(self.scaling, self.frame, self.bands, self.pairs)


def quantiles(signals: np.ndarray) -> np.ndarray:
    """As `np.nanquantile` over time, which is a hundred times slower."""
    ordered, last = np.sort(signals), (~np.isnan(signals)).sum(2, keepdims=True) - 1
    places = QUANTILES * last.clip(min=0).astype(np.float32)
    low, high = (np.take_along_axis(ordered, end.astype(np.int64), 2) for end in (np.floor(places), np.ceil(places)))
    return low + (high - low) * (places % 1)


def relative_power(signals: np.ndarray) -> np.ndarray:
    """Each channel's log variance, less the mean over the channels. A sensor's gain does not change it."""
    counts = (~np.isnan(signals)).sum(2, keepdims=True)
    power = np.log(np.square(centred(signals)).sum(2, keepdims=True) / counts + FLOOR)
    return power - np.nansum(power, 1, keepdims=True) / (~np.isnan(power)).sum(1, keepdims=True)

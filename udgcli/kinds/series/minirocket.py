"""MiniRocket (Dempster, Schmidt and Webb, 2021): how often each of many fixed convolutions exceeds a threshold.

It departs from the paper in three ways. A threshold is a quantile over many recordings, where the paper takes one, so
that a bundle holds nothing of a single recording. Channels are scaled first. And they are rounded to whole numbers,
on which float32 is exact, so that every batch and every runtime counts the same.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel

from udgcli.datasets.store import Store
from udgcli.kinds.series.constants import LARGEST_LEVEL, LARGEST_VALUE, REACH, RESOLUTION, TAPS
from udgcli.kinds.series.summaries import Summaries, channel_sizes, fitted_samples, rounded, usual_length
from udgcli.settings import Settings

if TYPE_CHECKING:
    from torch import nn

KERNELS = np.array([[2 if tap in high else -1 for tap in range(TAPS)] for high in combinations(range(TAPS), 3)])
"""(84, 9): every way to place three weights of 2 among six of -1."""
FEATURES_OF_A_KERNEL, MOST_DILATIONS = 24, 8
MOST_SUMMED_CHANNELS = 9
MOST_THRESHOLD_POINTS = 2**15
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Dilation(BaseModel):
    """All the kernels, with their taps `spacing` apart."""

    spacing: int
    channels: list[list[int]]
    """Those that each kernel sums."""
    first_unpadded: int
    """From this kernel on, every second one leaves out the ends, where some of its taps find no value."""
    thresholds: list[list[float]] = []
    """For each of a kernel's features, one for each kernel."""

    @property
    def is_unpadded(self) -> np.ndarray:
        return np.arange(len(KERNELS)) % 2 == self.first_unpadded

    def uses(self, channel_count: int) -> np.ndarray:
        """(kernels, channels) of zeros and ones."""
        uses = np.zeros((len(KERNELS), channel_count), np.float32)
        for row, channels in zip(uses, self.channels, strict=True):
            row[channels] = 1
        return uses

    def weights(self, channel_count: int) -> np.ndarray:
        """(kernels, taps, channels)"""
        return KERNELS[:, :, None].astype(np.float32) * self.uses(channel_count)[:, None]


class MiniRocket(Summaries):
    dilations: list[Dilation]

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, settings: Settings) -> Self:
        samples, random = fitted_samples(store, rows), np.random.default_rng(settings.seeds[0])
        length = usual_length(samples)
        widest = max(1, (length - 1) / (TAPS - 1))
        ladder = np.geomspace(1, widest, MOST_DILATIONS).astype(int).repeat(FEATURES_OF_A_KERNEL // MOST_DILATIONS)
        spacings, feature_counts = np.unique(ladder, return_counts=True)
        dilations = [
            Dilation(spacing=spacing, channels=_draw_channels(samples.shape[1], random), first_unpadded=place % 2)
            for place, spacing in enumerate(spacings.tolist())
        ]
        rocket = cls(shape=store.meta.shape, dilations=dilations, **channel_sizes(samples))
        few = random.permutation(len(samples))[: max(32, MOST_THRESHOLD_POINTS // length)]
        rocket._set_thresholds(rocket.scaled(samples[few, :, : 2 * length]), feature_counts.tolist())
        return rocket.standardised(samples)

    def measure(self, signals: np.ndarray) -> np.ndarray:
        shares, smallest_type = [], np.min_scalar_type(signals.shape[2])
        for dilation, outputs, counts in self._convolved(signals):
            for thresholds in np.array(dilation.thresholds, np.float32):
                is_above = outputs > np.tile(thresholds, (len(signals), 1))
                shares.append(is_above.view(np.uint8).sum(0, smallest_type) / counts)
        return np.concatenate(shares, 1)

    def module(self) -> "nn.Module":
        from udgcli.kinds.series.twins import DilationTwin, MiniRocketTwin

        channels = self.shape[0]
        dilations = [
            DilationTwin(each.spacing, each.weights(channels), each.is_unpadded, each.thresholds)
            for each in self.dilations
        ]
        return MiniRocketTwin(self.scaling, dilations)

    def _convolved(self, signals: np.ndarray) -> Iterator[tuple[Dilation, np.ndarray, np.ndarray]]:
        """Outputs (time, n, kernels) with NaN where they do not count, and how many do count (n, kernels).

        Time comes first, since NumPy sums over the first axis many times faster than over the last.
        """
        count, channels, length = signals.shape
        values, is_known = _whole_numbers(signals).transpose(2, 0, 1), ~np.isnan(signals)
        has_value, is_absent = is_known.any(1).T, ~is_known.any(2)
        for dilation in self.dilations:
            reach = REACH * dilation.spacing
            padded = np.zeros((length + 2 * reach, count, channels), np.float32)
            padded[reach:-reach] = values
            taps = np.stack([padded[tap * dilation.spacing :][:length] for tap in range(TAPS)], 2)
            outputs = taps.reshape(length * count, -1) @ dilation.weights(channels).reshape(len(KERNELS), -1).T
            outputs = outputs.reshape(length, count, -1)
            around = np.pad(has_value, ((reach, reach), (0, 0)))
            is_inner = has_value & around[:length] & around[2 * reach :]
            outputs[~has_value] = np.nan
            outputs[~is_inner, dilation.first_unpadded :: 2] = np.nan
            counts = np.where(dilation.is_unpadded, is_inner.sum(0)[:, None], has_value.sum(0)[:, None])
            lacks_a_channel = is_absent @ dilation.uses(channels).T > 0
            yield dilation, outputs, np.where(lacks_a_channel, np.nan, counts).astype(np.float32)

    def _set_thresholds(self, signals: np.ndarray, feature_counts: list[int]) -> None:
        """At quantiles that the multiples of the golden ratio spread evenly."""
        done = 0
        for (dilation, outputs, _), count in zip(self._convolved(signals), feature_counts, strict=True):
            levels = (done + 1 + np.arange(len(KERNELS) * count)) * GOLDEN_RATIO % 1
            done += len(levels)
            found = []
            for own, own_levels in zip(outputs.T, levels.reshape(-1, count), strict=True):
                known = own[~np.isnan(own)]
                found.append(rounded(np.quantile(known if len(known) else 0, own_levels), 2))
            dilation.thresholds = np.transpose(found).tolist()


def _draw_channels(channels: int, random: np.random.Generator) -> list[list[int]]:
    """For each kernel a few channels, whose number is uniform on a logarithmic scale."""
    sizes = 2 ** random.uniform(0, np.log2(min(channels, MOST_SUMMED_CHANNELS) + 1), len(KERNELS))
    return [sorted(random.choice(channels, int(size), replace=False).tolist()) for size in sizes]


def _whole_numbers(signals: np.ndarray) -> np.ndarray:
    """With zeros in place of NaN. A recording that lies far from the usual level is moved closer, to fit the range."""
    values = np.round(signals * RESOLUTION)
    counts = (~np.isnan(values)).sum(2, keepdims=True).clip(min=1)
    means = np.round(np.nansum(values, 2, np.float64, keepdims=True) / counts).astype(np.float32)
    return np.nan_to_num(values - means + means.clip(-LARGEST_LEVEL, LARGEST_LEVEL)).clip(-LARGEST_VALUE, LARGEST_VALUE)

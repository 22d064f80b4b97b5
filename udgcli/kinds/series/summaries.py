"""What the fixed features of a series share. A stored recording is (channels, time), with NaN where it has no value."""

import math
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from udgcli.datasets.store import Store
from udgcli.kinds.features import Features
from udgcli.kinds.series.constants import LARGEST_SCORE

VALUES_IN_A_CHUNK = 2**16
MOST_FITTED_ROWS, MOST_FITTED_VALUES = 1000, 2**23


class Summaries(Features):
    """Measures of a whole recording, as standard scores. They depend neither on its padding nor on its batch."""

    is_fitted_once = True

    shape: list[int]
    """Of a stored training sample. New ones may be longer."""
    levels: list[float]
    spreads: list[float]
    """Each channel's usual mean, and its usual deviation within a recording."""
    centre: list[float] = []
    scale: list[float] = []

    @abstractmethod
    def measure(self, signals: np.ndarray) -> np.ndarray:
        """From scaled channels (n, channels, time) to (n, width), with NaN for what cannot be measured."""

    def __call__(self, samples: Any) -> np.ndarray:
        scores = (self._measured(samples) - np.array(self.centre, np.float32)) / np.array(self.scale, np.float32)
        return np.nan_to_num(scores, copy=False).clip(-LARGEST_SCORE, LARGEST_SCORE)

    def standardised(self, samples: np.ndarray) -> Self:
        """With the mean and the deviation of each measure on these samples."""
        measures = np.ma.masked_invalid(self._measured(samples))
        deviation = measures.std(0).filled(0)
        scale = np.where(deviation > 1e-4, deviation, 1)
        return self.model_copy(update={"centre": rounded(measures.mean(0).filled(0), 4), "scale": rounded(scale, 4)})

    def scaled(self, samples: np.ndarray) -> np.ndarray:
        return (samples - np.array(self.levels, np.float32)[:, None]) / np.array(self.spreads, np.float32)[:, None]

    @property
    def scaling(self) -> dict[str, list[float]]:
        """What a twin in torch needs before and after its own measures."""
        return self.model_dump(include={"levels", "spreads", "centre", "scale"})

    def example(self, count: int) -> np.ndarray:
        return made_up_samples(count, self.shape, self.levels, self.spreads)

    def _measured(self, samples: Any) -> np.ndarray:
        """In chunks of like length, so that little work goes into padding."""
        ends = lengths(samples)
        order, parts, start = np.argsort(-ends, kind="stable"), [], 0
        while start < len(order):
            longest = max(2, ends[order[start]])
            rows = order[start : start + max(1, VALUES_IN_A_CHUNK // (self.shape[0] * longest))]
            with np.errstate(invalid="ignore", divide="ignore"):
                parts.append(self.measure(self.scaled(samples[rows, :, :longest])).astype(np.float32))
            start += len(rows)
        return np.concatenate(parts)[np.argsort(order)]


def lengths(samples: np.ndarray) -> np.ndarray:
    """Up to each recording's last value."""
    has_value = ~np.isnan(samples).all(1)
    return samples.shape[2] - has_value[:, ::-1].argmax(1)


def usual_length(samples: np.ndarray) -> int:
    return int(np.median(lengths(samples)))


def channel_sizes(samples: np.ndarray) -> dict[str, list[float]]:
    """`levels` and `spreads`. They are rounded quantiles, which a wild recording neither moves nor shows in."""
    masked, levels, spreads = np.ma.masked_invalid(samples.astype(np.float64)), [], []
    for means, deviations in zip(masked.mean(2).T, masked.std(2).T, strict=True):
        means, deviations = means.compressed(), deviations.compressed()
        if len(means) == 0:
            means, deviations = np.zeros(1), np.ones(1)
        spread = np.quantile(deviations, 0.75) or deviations.max() or means.std() or 1.0
        levels.append(round(float(np.median(means)), 1 - int(np.floor(np.log10(spread)))))
        spreads.append(spread)
    return {"levels": levels, "spreads": rounded(spreads, 2)}


def centred(signals: np.ndarray) -> np.ndarray:
    """Less each channel's mean, and with zeros in place of NaN."""
    means = np.nansum(signals, 2, keepdims=True) / (~np.isnan(signals)).sum(2, keepdims=True)
    return np.nan_to_num(signals - means.astype(np.float32))


def rounded(values: Any, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def made_up_samples(count: int, shape: list[int], levels: list[float], spreads: list[float]) -> np.ndarray:
    """Noise of the channels' usual size. The second ends early, and the third lacks a channel."""
    noise = np.random.default_rng(0).standard_normal((count, *shape))
    samples = (noise * np.array(spreads)[:, None] + np.array(levels)[:, None]).astype(np.float32)
    samples[1:2, :, 2 * shape[1] // 3 :] = np.nan
    samples[2:3, 1:2] = np.nan
    return samples


def fitted_samples(store: Store, rows: np.ndarray) -> np.ndarray:
    """A random part of these rows, which is enough for means and quantiles."""
    count = min(MOST_FITTED_ROWS, max(50, MOST_FITTED_VALUES // math.prod(store.meta.shape)))
    return np.asarray(store.samples[np.sort(np.random.default_rng(0).permutation(rows)[:count])])

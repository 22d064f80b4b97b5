"""A metric as a report writes it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from udgcli.evaluation.metrics import METRICS, Metric

SIGNIFICANT_DIGITS = 3


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves AUROC as it is."""
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class Measure:
    """A metric with a fixed number of decimals, so that a column lines up."""

    metric: Metric
    decimals: int

    @classmethod
    def of(cls, metric: Metric, scores: ArrayLike = ()) -> "Measure":
        """An error in the labels' own unit takes its decimals from the size of these scores."""
        if metric.style.endswith("f"):
            return cls(metric, int(metric.style[1:-1]))
        sizes = np.abs(np.asarray(scores, float))
        size = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 1
        return cls(metric, int(np.clip(SIGNIFICANT_DIGITS - 1 - np.floor(np.log10(size)), 0, 9)))

    @property
    def name(self) -> str:
        """Its column in results.csv."""
        return self.metric.name

    @property
    def sign(self) -> int:
        """A score times this is higher when it is better."""
        return self.metric.sign

    @property
    def label(self) -> str:
        """As in "accuracy (%)", for an axis or a caption."""
        remarks = ", ".join(filter(None, [self.metric.unit, "" if self.metric.higher_is_better else "lower is better"]))
        return f"{self.metric.title} ({remarks})" if remarks else self.metric.title

    def number(self, value: float, sign: str = "") -> str:
        """Without its unit. The `sign` + marks positive values too."""
        return f"{value:{sign}.{self.decimals}f}"

    def text(self, value: float) -> str:
        """With its unit."""
        return self.number(value) + self.metric.unit

    def named(self, value: float) -> str:
        """With the metric's title too, unless that goes without saying."""
        return self.text(value) if self == ACCURACY else f"{self.metric.title} {self.text(value)}"

    def span(self, low: float, high: float, sign: str = "") -> str:
        """An interval."""
        return f"{self.number(low, sign)} to {self.number(high, sign)}"

    def gap(self, difference: float) -> str:
        """The size of a difference."""
        least, size = 10.0**-self.decimals, abs(difference)
        number = f"less than {self.number(least)}" if 0 < size < least / 2 else self.number(size)
        return f"{number} points" if self.metric.unit else number


ACCURACY = Measure.of(METRICS["accuracy"])

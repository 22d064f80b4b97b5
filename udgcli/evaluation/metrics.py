"""Each score by its name in results.csv: how it is computed and printed, and which way is better."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from udgcli.evaluation import scores

RESAMPLES = 400
MOST_RESAMPLED_ROWS = 4000
Shift = Sequence[float] | None
"""What is added to each class's log-probability before the likeliest is chosen."""


@dataclass(frozen=True)
class Metric:
    """A score of `outputs`: log-probabilities (n, classes), or else classes or values (n,)."""

    name: str
    title: str
    function: Callable[[np.ndarray, np.ndarray], float | None]
    reads: Literal["predictions", "probabilities"] = "predictions"
    higher_is_better: bool = True
    style: str = ".3f"
    unit: str = ""

    def __call__(self, truth: np.ndarray, outputs: np.ndarray, shift: Shift = None) -> float | None:
        """None where it is undefined."""
        if len(truth) == 0 or (self.reads == "probabilities" and outputs.ndim == 1):
            return None
        value = self.function(truth, predicted(outputs, shift) if self.reads == "predictions" else outputs)
        return value if value is not None and np.isfinite(value) else None

    @property
    def sign(self) -> int:
        """A score or a difference times this is higher when it is better."""
        return 1 if self.higher_is_better else -1

    def format(self, value: float | None) -> str:
        """The value with its unit, or a dash."""
        if value is None or np.isnan(value):
            return "-"
        return plain_number(value) if self.style.endswith("g") else f"{value:{self.style}}{self.unit}"

    def interval(
        self, truth: np.ndarray, outputs: np.ndarray, shift: Shift = None, resamples: int = RESAMPLES
    ) -> tuple[float, float] | None:
        """The 95% interval over samples: Wilson's for accuracy, or else a bootstrap. None where rows cannot tell."""
        if (value := self(truth, outputs, shift)) is None:
            return None
        if self.name == "accuracy":
            from udgcli.evaluation.statistics import sampling_interval

            return sampling_interval(value, len(truth))
        random, size = np.random.default_rng(0), min(len(truth), MOST_RESAMPLED_ROWS)
        draws = (random.integers(len(truth), size=size) for _ in range(resamples))
        found = [score for rows in draws if (score := self(truth[rows], outputs[rows], shift)) is not None]
        if not found or np.ptp(found) == 0:
            return None
        # Smaller resamples vary more than the whole does.
        low, high = (np.quantile(found, [0.025, 0.975]) - value) * np.sqrt(size / len(truth))
        return value + min(float(low), 0), value + max(float(high), 0)


def plain_number(value: float) -> str:
    """Four significant digits, or all the whole ones, and never a power of ten."""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return np.format_float_positional(value, 4, fractional=False, trim="-")


def predicted(outputs: np.ndarray, shift: Shift = None) -> np.ndarray:
    """Each row's class or value, (n,)."""
    return (outputs + np.array(shift or 0)).argmax(1) if outputs.ndim == 2 else outputs


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", scores.accuracy, style=".1f", unit="%"),
        Metric("balanced_accuracy", "balanced accuracy", scores.balanced_accuracy, style=".1f", unit="%"),
        Metric("auroc", "AUROC", scores.auroc, "probabilities"),
        Metric("f1", "macro F1", scores.f1),
        Metric(
            "calibration_error", "calibration error", scores.calibration_error, "probabilities", higher_is_better=False
        ),
        Metric("mae", "mean absolute error", scores.mae, higher_is_better=False, style=".4g"),
        Metric("rmse", "root mean squared error", scores.rmse, higher_is_better=False, style=".4g"),
        Metric("r2", "R²", scores.r2),
    )
}

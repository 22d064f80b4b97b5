"""From the members' mean to an answer that can be trusted: probabilities and a decision, or an interval."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, NonNegativeFloat

from udgcli.evaluation.calibration import COVERAGE, fit_temperature, residual_margin
from udgcli.evaluation.probes import log_softmax
from udgcli.evaluation.subsets import positions_by_value

Origin = Literal["held-out sites", "cross-validation", "the validation split"]
# No row's interval is narrower than this share of the usual one.
LEAST_SIZE = 0.2


class Novelty(BaseModel):
    """How far a row's features lie from the training rows', where 1 is usual. It is cheap, and needs no summary."""

    centre: list[float]
    scale: list[float]

    @classmethod
    def fit(cls, features: np.ndarray) -> "Novelty":
        deviation = features.std(0)
        # A rare category must not pass for a wild value.
        scale = np.maximum(deviation, max(0.5 * deviation.mean(), 1e-8))
        scale *= np.sqrt(np.square(deviation / scale).mean()) or 1
        return cls(centre=features.mean(0).tolist(), scale=scale.tolist())

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return np.sqrt(np.square((features - np.array(self.centre)) / np.array(self.scale)).mean(1))


class Calibration(BaseModel):
    """The defaults change nothing."""

    origin: Origin | None = None
    """The rows that it was found on. None where the model is not calibrated."""
    temperature: float = 1.0
    bias: list[float] | None = None
    """Added to the logits, so that the temperature draws the probabilities towards the classes' true rates."""
    shift: list[float] | None = None
    """Added to the log-probabilities to choose a class, where the metric gives each class the same weight."""
    margin: NonNegativeFloat | None = None
    """How far the interval of a usual row reaches on each side."""
    usual_value: float = 0.0
    slope: float = 0.0
    """The margin grows by this share for each unit that the value lies above the usual one."""
    novelty: Novelty | None = None
    floor: float | None = None
    """0 where no label was negative."""

    def logits(self, mixed: np.ndarray) -> np.ndarray:
        """(n, classes) or (n, 1), from the members' mean."""
        return mixed[:, None] if mixed.ndim == 1 else mixed + np.array(self.bias or 0)

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        """Log-probabilities (n, classes), or values (n,)."""
        return self.floored(logits[:, 0]) if logits.shape[1] == 1 else log_softmax(logits / self.temperature)

    def floored(self, values: np.ndarray) -> np.ndarray:
        return values if self.floor is None else np.maximum(values, self.floor)

    def sizes(self, values: np.ndarray, novelty: np.ndarray | float) -> np.ndarray:
        """Each row's margin, as a multiple of the usual one."""
        return np.maximum(1 + self.slope * (values - self.usual_value), LEAST_SIZE) * np.sqrt(np.maximum(novelty, 1))

    def interval(self, values: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The low and the high end for each row. Both are NaN without a margin."""
        margin = np.nan if self.margin is None else self.margin
        margins = margin * self.sizes(values, self.novelty(features) if self.novelty else 1)
        return self.floored(values - margins), values + margins


def with_temperature(start: Calibration, truth: np.ndarray, mixed: np.ndarray, rates: np.ndarray) -> Calibration:
    """Scale the evidence for each class, and not its rate among the labels."""
    prior = np.log(rates)
    temperature = fit_temperature(truth, mixed - prior, prior)
    return start.model_copy(update={"temperature": temperature, "bias": ((temperature - 1) * prior).tolist()})


def with_interval(
    start: Calibration, truth: np.ndarray, values: np.ndarray, novelty: np.ndarray, sites: np.ndarray | None
) -> Calibration:
    """The interval that would have held 90% of these held-out rows, and will hold as many at a new site."""
    shaped = start.model_copy(update={"usual_value": float(values.mean()), "slope": _slope(truth, values)})
    residuals = (truth - values) / shaped.sizes(values, novelty)
    margin = residual_margin(residuals, np.zeros_like(residuals))
    if sites is not None and margin is not None:
        margin = max(margin, _margin_over_sites(residuals, sites))
    return shaped.model_copy(update={"margin": margin})


def _slope(truth: np.ndarray, values: np.ndarray) -> float:
    """How the errors grow with the value, shrunk to nothing where that is within the noise."""
    errors, centred = np.abs(truth - values), values - values.mean()
    if not errors.std() or not centred.std():
        return 0.0
    correlation = np.corrcoef(errors, centred)[0, 1]
    trust = max(0.0, 1 - 9 / max(len(errors) * correlation**2, 1e-12))
    return float(trust * correlation * errors.std() / centred.std() / errors.mean())


def _margin_over_sites(residuals: np.ndarray, sites: np.ndarray) -> float:
    """Each site counts the same. A whole site errs together, and few sites understate how far the next one may."""
    from scipy.special import ndtri, stdtrit

    members, level = list(positions_by_value(sites).values()), (1 + COVERAGE) / 2
    inflation = stdtrit(len(members), level) / ndtri(level)
    errors, weights = np.empty(len(residuals)), np.empty(len(residuals))
    for rows in members:
        errors[rows] = np.abs(residuals[rows] + (inflation - 1) * residuals[rows].mean())
        weights[rows] = 1 / len(rows) / len(members)
    order = np.argsort(errors)
    return float(errors[order][weights[order].cumsum().searchsorted(COVERAGE)])

"""A model: members, their weights and a calibration."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from udgcli.evaluation.probes import LinearProbe, Probe
from udgcli.model.calibration import Calibration
from udgcli.model.extractors import Extractor, Layers

Encoded = dict[str, Layers]
"""Some samples' layers, by the name of the extractor that made them."""


class LogScale(BaseModel):
    """A member of a long-tailed label predicts log(label + offset)."""

    offset: float
    ceiling: float
    """Of the logarithm, so that one odd row cannot give an absurd value."""

    def values(self, logarithms: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(logarithms, self.ceiling)) - self.offset


@dataclass(frozen=True)
class Member:
    """One probe, on one layer of one extractor."""

    name: str
    extractor: str
    layer: str
    probe: Probe
    weight: float = 1.0
    log_scale: LogScale | None = None

    def outputs(self, features: np.ndarray) -> np.ndarray:
        """Log-probabilities (n, classes), or values (n,)."""
        outputs = self.probe.outputs(features)
        return self.log_scale.values(outputs) if self.log_scale else outputs


@dataclass(frozen=True)
class Correction:
    """What adapting to a site changes: a linear term for the logits, and a factor for the temperature."""

    term: LinearProbe
    cooling: float = 1.0

    def apply(self, logits: np.ndarray, features: np.ndarray) -> np.ndarray:
        return (logits + self.term.logits(features)) / self.cooling


@dataclass(frozen=True)
class Model:
    """Stored samples in, features and predictions out. Without members, it can only embed."""

    extractors: dict[str, Extractor]
    """By name. One that reads another's features comes after it."""
    main: tuple[str, str]
    """The extractor and the layer that stand for a sample: in `embed`, in novelty and in adapting."""
    members: tuple[Member, ...] = ()
    classes: list[str] = field(default_factory=list)
    """In the order of the outputs. Empty for numbers."""
    calibration: Calibration = field(default_factory=Calibration)
    correction: LinearProbe | None = None
    """From adapting: a function of the main features that is added to the logits."""
    names: Member | None = None
    """Scores every class by its name, where the last classes had no labels and the members know only the first."""

    def encode(self, samples: Any) -> Encoded:
        """Each extractor runs once, however many members read it."""
        encoded: Encoded = {}
        for name, extractor in self.extractors.items():
            if extractor.reads:
                encoded[name] = extractor.after(encoded[extractor.reads]["backbone"], samples)
            else:
                encoded[name] = extractor(samples)
        return encoded

    def features(self, encoded: Encoded, layer: str | None = None) -> np.ndarray:
        """The main layer, or another of the main extractor's."""
        return encoded[self.main[0]][layer or self.main[1]]

    def logits(self, encoded: Encoded) -> np.ndarray:
        """(n, classes) before the temperature, or (n, 1) values."""
        outputs = [member.outputs(encoded[member.extractor][member.layer]) for member in self.members]
        logits = self.calibration.logits(mix(outputs, np.array([member.weight for member in self.members])))
        if self.names:
            by_name = self.names.probe.logits(encoded[self.names.extractor][self.names.layer])
            logits = with_unlabelled_classes(logits, by_name)
        return logits + self.correction.logits(self.features(encoded)) if self.correction else logits

    def outputs(self, encoded: Encoded) -> np.ndarray:
        """Calibrated log-probabilities (n, classes), or values (n,)."""
        return self.calibration.outputs(self.logits(encoded))

    def corrected(self, correction: Correction) -> "Model":
        """A second correction is added to the first."""
        term = correction.term
        if earlier := self.correction:
            term = LinearProbe(term.centre, earlier.weight + term.weight, earlier.logits(term.centre) + term.bias)
        temperature = self.calibration.temperature * correction.cooling
        return replace(
            self, correction=term, calibration=self.calibration.model_copy(update={"temperature": temperature})
        )


def with_unlabelled_classes(logits: np.ndarray, by_name: np.ndarray) -> np.ndarray:
    """Add the last classes of `by_name`, which `logits` lack. One of them leads exactly where its name does."""
    known = logits.shape[1]
    leads = by_name[:, known:] - by_name[:, :known].max(1, keepdims=True)
    return np.hstack([logits, logits.max(1, keepdims=True) + leads])


def mix(outputs: list[np.ndarray] | np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of the members' probabilities, as a logarithm, or of their values."""
    stacked = np.asarray(outputs)[weights > 0]
    weights = weights[weights > 0]
    if stacked.ndim == 2:
        return weights @ stacked
    return np.logaddexp.reduce(stacked + np.log(weights)[:, None, None])

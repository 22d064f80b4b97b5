"""An adapted probe: any probe, plus a linear correction of its logits."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from udgcli.evaluation.probes import LinearProbe, Probe

CORRECTION = "correction.safetensors"


@dataclass(frozen=True)
class CorrectedProbe(Probe):
    """logits = base.logits + correction.logits. Only its own temperature applies."""

    kind = "corrected"
    base: Probe
    correction: LinearProbe

    @classmethod
    def of(cls, probe: Probe, correction: LinearProbe) -> "CorrectedProbe":
        """A second correction is added to the first."""
        if isinstance(probe, cls):
            earlier, centre = probe.correction, correction.centre
            merged = LinearProbe(centre, earlier.weight + correction.weight, earlier.logits(centre) + correction.bias)
            return cls(probe.base, merged, temperature=probe.temperature)
        return cls(probe, correction, temperature=probe.temperature)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.base.logits(features) + self.correction.logits(features)

    def save(self, path: Path) -> None:
        """The base goes in `path`, and the correction beside it."""
        self.base.with_temperature(self.temperature).save(path)
        self.correction.save(path.with_name(CORRECTION))

    @classmethod
    def beside(cls, base: Probe, folder: Path, remedy: str) -> "CorrectedProbe":
        """From the loaded base, and the correction in its folder."""
        return cls.of(base, LinearProbe.load(folder / CORRECTION, remedy))

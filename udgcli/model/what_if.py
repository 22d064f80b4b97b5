"""Asking a model what it would answer if one cell were different, and what that costs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from udgcli.evaluation.probes import AverageProbe, Probe, TreesProbe
from udgcli.kinds.base import Kind
from udgcli.model.extractors import EncoderExtractor
from udgcli.model.model import Model

VALUES_IN_A_CHUNK, MOST_ROWS_IN_A_CHUNK = 2**21, 4096


@dataclass(frozen=True)
class WhatIf:
    """A model's answers for samples in which one cell is changed."""

    kind: Kind
    outputs: Callable[[Any], np.ndarray]
    """From stored samples to log-probabilities (n, classes) or values (n,)."""

    @classmethod
    def of(cls, kind: Kind, model: Model) -> "WhatIf":
        return cls(kind, lambda samples: model.outputs(model.encode(samples)))

    def __call__(self, samples: Any, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Probabilities (n, classes) or values (n, 1), for each row with its column set to its value."""
        width = self.cells(samples[:1]).shape[1]
        step, found = int(np.clip(VALUES_IN_A_CHUNK // width, 1, MOST_ROWS_IN_A_CHUNK)), []
        for start in range(0, len(rows), step):
            own = slice(start, start + step)
            chosen = samples[rows[own]]
            cells = self.cells(chosen).copy()
            cells[np.arange(len(cells)), columns[own]] = values[own]
            found.append(self.as_they_are(self.kind.with_cells(chosen, cells)))
        return np.concatenate(found)

    def as_they_are(self, samples: Any) -> np.ndarray:
        """Probabilities (n, classes) or values (n, 1)."""
        outputs = self.outputs(samples)
        return np.exp(outputs) if outputs.ndim == 2 else outputs[:, None]

    def cells(self, samples: Any) -> np.ndarray:
        cells = self.kind.cells(samples)
        assert cells is not None
        return cells


def seconds_per_row(model: Model, width: int) -> float:
    """A rough estimate from the model's size. A clock would give another card on each run."""
    networks = sum(isinstance(extractor, EncoderExtractor) for extractor in model.extractors.values())
    return 1e-4 * networks + sum(2e-8 * width + _probe_seconds(member.probe) for member in model.members)


def _probe_seconds(probe: Probe) -> float:
    if isinstance(probe, AverageProbe):
        return sum(map(_probe_seconds, probe.members))
    if isinstance(probe, TreesProbe):
        return 7e-9 * len(probe.roots) * (int(probe.depth) + probe.leaves.shape[1])
    return 2e-6 + 5e-10 * sum(values.size for values in probe.arrays().values())

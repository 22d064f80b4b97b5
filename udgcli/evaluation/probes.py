"""Fitted probes, as plain arrays. Kept apart from the fitting, which a bundle does not need."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from udgcli.common.errors import InputError
from udgcli.evaluation.chunks import chunks

PROBE_WEIGHTS = "probe.safetensors"
NODES_IN_A_CHUNK = 2**16
# In standard deviations. They are fixed, since quantiles would be the values of training rows.
KNOTS = (-3.0, -1.5, -0.75, 0.0, 0.75, 1.5, 3.0)
LINE_SCALE = 0.6


@dataclass(frozen=True)
class Probe(ABC):
    """Features in, outputs out. A probe with a single logit predicts a number."""

    kind: ClassVar[str]

    @abstractmethod
    def logits(self, features: np.ndarray) -> np.ndarray:
        """(n, classes), or (n, 1) values, from features (n, width)."""

    def outputs(self, features: np.ndarray) -> np.ndarray:
        """float64 log-probabilities (n, classes), or values (n,)."""
        logits = self.logits(features).astype(np.float64)
        return logits[:, 0] if logits.shape[1] == 1 else log_softmax(logits)

    def outputs_at(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The outputs of `features[rows]`, which are read a few at a time."""
        return np.concatenate([self.outputs(features[:0]), *map(self.outputs, chunks(features, rows))])

    def predict(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The position of each row's class among the probe's own classes."""
        return self.outputs_at(features, rows).argmax(1)

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything that the probe holds, by name."""
        return {name: np.asarray(values, order="C") for name, values in vars(self).items()}

    def save(self, path: Path) -> None:
        """Write a safetensors file, which `Probe.load` opens."""
        path.write_bytes(save(self.arrays(), {"kind": self.kind}))

    @classmethod
    def load(cls, path: Path, remedy: str) -> Self:
        """`Probe.load` opens any kind, and a subclass only its own. A file that names none is linear."""
        try:
            with safe_open(path, "numpy") as file:
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                probe = _from_arrays((file.metadata() or {}).get("kind", "linear"), arrays)
            if isinstance(probe, cls):
                return probe
        except (OSError, SafetensorError, TypeError, KeyError):
            pass
        raise InputError(f"{path} is missing or damaged. {remedy}")


@dataclass(frozen=True)
class LinearProbe(Probe):
    """logits = (features - centre) @ weight.T + bias"""

    kind: ClassVar[str] = "linear"
    centre: np.ndarray
    weight: np.ndarray
    bias: np.ndarray

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """What the weights multiply, (n, width)."""
        return features - self.centre

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.inputs(features) @ self.weight.T + self.bias


@dataclass(frozen=True)
class CosineProbe(LinearProbe):
    """A linear probe on centred features of unit length."""

    kind = "cosine"

    def inputs(self, features: np.ndarray) -> np.ndarray:
        return to_unit_length(features - self.centre)


@dataclass(frozen=True)
class ExpandedProbe(Probe):
    """logits = expand(features) @ weight.T + bias"""

    centre: np.ndarray
    scale: np.ndarray
    weight: np.ndarray
    bias: np.ndarray

    @abstractmethod
    def expand(self, features: np.ndarray) -> np.ndarray: ...

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.expand(features) @ self.weight.T + self.bias


@dataclass(frozen=True)
class AdditiveProbe(ExpandedProbe):
    """A sum of one curve for each feature: a straight line, plus a ramp between each two KNOTS of its score."""

    kind = "additive"

    curved: np.ndarray
    """The features that have ramps."""

    def expand(self, features: np.ndarray) -> np.ndarray:
        scores = ((features - self.centre) / self.scale).clip(KNOTS[0], KNOTS[-1])
        ramps = [scores[:, self.curved].clip(low, high) for low, high in pairwise(KNOTS)]
        return np.hstack([LINE_SCALE * scores, *ramps])


@dataclass(frozen=True)
class KernelProbe(ExpandedProbe):
    """A sum of waves in random directions, which approximates a Gaussian kernel."""

    kind = "kernel"

    frequencies: np.ndarray
    """(width, waves)"""

    def expand(self, features: np.ndarray) -> np.ndarray:
        phases = (features - self.centre) / self.scale @ self.frequencies
        return np.hstack([np.cos(phases), np.sin(phases)]) / phases.shape[1] ** 0.5


@dataclass(frozen=True)
class TreesProbe(Probe):
    """A forest, whose logits are the logarithm of its leaves' mean, or for numbers that mean itself.

    Leaves are the first nodes, and are their own children, so `depth` steps from the `roots` end on a leaf.
    """

    kind: ClassVar[str] = "trees"

    roots: np.ndarray
    depth: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    """(nodes, 2): the second is taken where the feature in `column` is above the `threshold`."""
    leaves: np.ndarray
    """(leaves, classes) or (leaves, 1)"""

    def logits(self, features: np.ndarray) -> np.ndarray:
        step = max(1, NODES_IN_A_CHUNK // len(self.roots))
        parts = np.split(features, range(step, len(features), step))
        return np.concatenate([self.combine(self.leaves[self.reached(part)]) for part in parts])

    def reached(self, features: np.ndarray) -> np.ndarray:
        """The leaf of each row in each tree, (n, trees)."""
        cells, children = np.ravel(features), self.children.ravel()
        nodes, row_starts = np.tile(self.roots, (len(features), 1)), features.shape[1] * np.arange(len(features))
        for _ in range(int(self.depth)):
            is_above = cells.take(self.column.take(nodes) + row_starts[:, None]) > self.threshold.take(nodes)
            nodes = children.take(2 * nodes + is_above)
        return nodes

    def combine(self, values: np.ndarray) -> np.ndarray:
        """The logits, from the values of the leaves that were reached (n, trees, outputs)."""
        means = values.mean(1, dtype=np.float64)
        return means if means.shape[1] == 1 else np.log(means)


@dataclass(frozen=True)
class BoostedProbe(TreesProbe):
    """Trees whose leaves add up. They take turns over the classes, but of two classes the first has none."""

    kind = "boosted"

    start: np.ndarray
    """The logits before the first tree, or the mean value."""

    def combine(self, values: np.ndarray) -> np.ndarray:
        turns = 1 if len(self.start) == 2 else len(self.start)
        sums = values.reshape(len(values), len(self.roots) // turns, turns).sum(1, dtype=np.float64)
        return self.start + (sums * [0, 1] if len(self.start) == 2 else sums)


@dataclass(frozen=True)
class AverageProbe(Probe):
    """The mean of its members' probabilities, or of their values."""

    members: tuple[Probe, ...]

    def logits(self, features: np.ndarray) -> np.ndarray:
        outputs = np.stack([member.outputs(features) for member in self.members])
        return outputs.mean(0)[:, None] if outputs.ndim == 2 else np.logaddexp.reduce(outputs)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{place}.{name}": values
            for place, member in enumerate(self.members)
            for name, values in member.arrays().items()
        }

    def save(self, path: Path) -> None:
        path.write_bytes(save(self.arrays(), {"kind": "+".join(member.kind for member in self.members)}))


_KINDS: dict[str, type[Probe]] = {
    probe.kind: probe for probe in (LinearProbe, CosineProbe, AdditiveProbe, KernelProbe, TreesProbe, BoostedProbe)
}


def _from_arrays(kind: str, arrays: dict[str, np.ndarray]) -> Probe:
    if "+" not in kind:
        return _KINDS[kind](**{each.name: arrays[each.name] for each in fields(_KINDS[kind])})
    members = (
        _from_arrays(own, {name[2:]: values for name, values in arrays.items() if name.startswith(f"{place}.")})
        for place, own in enumerate(kind.split("+"))
    )
    return AverageProbe(tuple(members))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Along the classes of (n, classes). SciPy's would slow a bundle's start."""
    logits = logits - logits.max(1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def to_unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scales the rows of its argument in place, so give it a copy."""
    vectors = np.asarray(vectors)
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]
    return vectors

"""Fitted probes, as plain arrays. Kept apart from the fitting, which a bundle does not need."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from udgcli.common.errors import InputError
from udgcli.evaluation.chunks import chunks

PROBE_WEIGHTS = "probe.safetensors"
LEAF_VALUES_IN_MEMORY = 2**22


@dataclass(frozen=True)
class Probe(ABC):
    """Features in, outputs out. A probe with a single logit predicts a number."""

    kind: ClassVar[str]
    temperature: float = field(default=1.0, kw_only=True)

    @abstractmethod
    def logits(self, features: np.ndarray) -> np.ndarray:
        """(n, classes) before the temperature, or (n, 1) values, from features (n, width)."""

    def outputs(self, features: np.ndarray) -> np.ndarray:
        """float64 log-probabilities (n, classes), or values (n,)."""
        logits = self.logits(features).astype(np.float64)
        return logits[:, 0] if logits.shape[1] == 1 else log_softmax(logits / self.temperature)

    def outputs_at(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The outputs of `features[rows]`, which are read a few at a time."""
        return np.concatenate([self.outputs(features[:0]), *map(self.outputs, chunks(features, rows))])

    def log_probabilities(self, features: np.ndarray) -> np.ndarray:
        """A classifier's outputs (n, classes), in float32."""
        return self.outputs(features).astype(np.float32)

    def predict(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The position of each row's class among the probe's own classes."""
        return self.outputs_at(features, rows).argmax(1)

    def with_temperature(self, temperature: float) -> Self:
        """A copy whose logits are divided by `temperature`."""
        return replace(self, temperature=temperature)

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything that the probe holds, by name."""
        return {name: np.asarray(values, order="C") for name, values in vars(self).items()}

    def save(self, path: Path) -> None:
        """Write a safetensors file, which `Probe.load` opens."""
        path.write_bytes(save(self.arrays(), {"kind": self.kind}))

    @classmethod
    def load(cls, path: Path, remedy: str) -> Self:
        """`Probe.load` opens any kind, and a subclass only its own. Format 1 names no kind, and is linear."""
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
class TreesProbe(Probe):
    """A forest, whose logits are the logarithm of its leaves' mean, or for numbers that mean itself.

    Leaves are the first nodes, and are their own children, so `depth` steps from the `roots` end on a leaf.
    """

    kind = "trees"
    roots: np.ndarray
    depth: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    """(nodes, 2): the second is taken where the feature in `column` is above the `threshold`."""
    leaves: np.ndarray
    """(leaves, classes) or (leaves, 1)"""

    def logits(self, features: np.ndarray) -> np.ndarray:
        step = max(1, LEAF_VALUES_IN_MEMORY // (len(self.roots) * self.leaves.shape[1]))
        means = np.concatenate([self._mean(part) for part in np.split(features, range(step, len(features), step))])
        return means if means.shape[1] == 1 else np.log(means)

    def _mean(self, features: np.ndarray) -> np.ndarray:
        nodes = np.tile(self.roots, (len(features), 1))
        for _ in range(int(self.depth)):
            is_above = np.take_along_axis(features, self.column[nodes], 1) > self.threshold[nodes]
            nodes = self.children.ravel()[2 * nodes + is_above]
        return self.leaves[nodes].mean(1, dtype=np.float64)


@dataclass(frozen=True)
class AverageProbe(Probe):
    """The mean of its members' probabilities, or of their values."""

    members: tuple[Probe, ...]

    def logits(self, features: np.ndarray) -> np.ndarray:
        outputs = np.stack([member.outputs(features) for member in self.members])
        return outputs.mean(0)[:, None] if outputs.ndim == 2 else np.logaddexp.reduce(outputs)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"temperature": np.asarray(self.temperature)} | {
            f"{place}.{name}": values
            for place, member in enumerate(self.members)
            for name, values in member.arrays().items()
        }

    def save(self, path: Path) -> None:
        path.write_bytes(save(self.arrays(), {"kind": "+".join(member.kind for member in self.members)}))


_KINDS: dict[str, type[Probe]] = {"linear": LinearProbe, "cosine": CosineProbe, "trees": TreesProbe}


def _from_arrays(kind: str, arrays: dict[str, np.ndarray]) -> Probe:
    temperature = float(arrays.pop("temperature", 1))
    if "+" not in kind:
        return _KINDS[kind](**arrays, temperature=temperature)
    members = (
        _from_arrays(own, {name[2:]: values for name, values in arrays.items() if name.startswith(f"{place}.")})
        for place, own in enumerate(kind.split("+"))
    )
    return AverageProbe(tuple(members), temperature=temperature)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Along the classes of (n, classes). SciPy's would slow a bundle's start."""
    logits = logits - logits.max(1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def to_unit_length(vectors: np.ndarray) -> np.ndarray:
    """Scales the rows of its argument in place, so give it a copy."""
    vectors = np.asarray(vectors)
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-12)[:, None]
    return vectors

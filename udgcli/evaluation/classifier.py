"""A fitted linear probe. Kept apart from the fitting, which a bundle does not need."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from udgcli.common.errors import InputError
from udgcli.evaluation.chunks import chunks

PROBE_WEIGHTS = "probe.safetensors"


@dataclass(frozen=True)
class LinearProbe:
    """logits = (features - centre) @ weight.T + bias"""

    centre: np.ndarray
    weight: np.ndarray
    bias: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        return (features - self.centre) @ self.weight.T + self.bias

    def log_probabilities(self, features: np.ndarray) -> np.ndarray:
        logits = self.logits(features)
        logits -= logits.max(1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(1, keepdims=True))

    def predict(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The position of each row's class among the probe's own classes."""
        return np.concatenate(
            [np.empty(0, np.int64), *(self.logits(chunk).argmax(1) for chunk in chunks(features, rows))]
        )

    def save(self, path: Path) -> None:
        path.write_bytes(save({name: np.ascontiguousarray(values) for name, values in vars(self).items()}))

    @classmethod
    def load(cls, path: Path, remedy: str) -> "LinearProbe":
        try:
            return cls(**load_file(path))
        except (OSError, SafetensorError, TypeError):
            raise InputError(f"{path} is missing or damaged. {remedy}") from None

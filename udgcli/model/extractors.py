"""What turns stored samples into a member's features: an encoder, or a fixed function."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from udgcli.kinds.features import Features

if TYPE_CHECKING:
    import torch

    from udgcli.encoders.encoder import Encoder

Layers = dict[str, np.ndarray]
"""Feature vectors (n, width), by the name of their layer."""


class Extractor(ABC):
    reads: str | None = None
    """The extractor whose features it takes in place of the samples. Several encoders can share one trunk this way."""

    @property
    @abstractmethod
    def layers(self) -> list[str]: ...

    @abstractmethod
    def __call__(self, samples: Any) -> Layers: ...

    def after(self, features: np.ndarray, samples: Any) -> Layers:
        """Its layers, from the `features` that the extractor which it `reads` gave the samples."""
        return self(features)

    @abstractmethod
    def example(self, count: int) -> np.ndarray | None:
        """Made-up stored samples on which to check an ONNX graph. None where there can be no such graph."""


@dataclass(frozen=True)
class FixedExtractor(Extractor):
    """No network: all its layers are the same features."""

    name: str
    """Among the kind's features."""
    features: Features

    @property
    def layers(self) -> list[str]:
        return ["backbone", "projection", "joined"]

    def __call__(self, samples: Any) -> Layers:
        return dict.fromkeys(self.layers, self.features(samples))

    def example(self, count: int) -> np.ndarray | None:
        return self.features.example(count)


@dataclass(frozen=True)
class EncoderExtractor(Extractor):
    encoder: "Encoder"
    device: "torch.device | str" = "cpu"
    reads: str | None = None

    @property
    def layers(self) -> list[str]:
        names, spec = ["backbone", "projection"], self.encoder.spec
        if spec.domain_head or spec.domain_prefix:
            names.append("domain")
        if self.encoder.is_joined:
            names.append("joined")
        return names

    def __call__(self, samples: Any) -> Layers:
        chunks = list(self.encoder.to(self.device).embed_once(samples, self.device))
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    def after(self, features: np.ndarray, samples: Any) -> Layers:
        return self(self.encoder.behind_trunk(features, samples))

    def example(self, count: int) -> np.ndarray | None:
        return self.encoder.spec.first.inputs.example(count)

"""The part of a run that is kept: stored samples in, named feature layers out. It knows no method."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.functional import normalize

from udgcli.common.errors import InputError
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import backbone_for
from udgcli.networks.heads import Head, HeadSpec
from udgcli.networks.inputs import TableScaling, make_inputs
from udgcli.networks.modes import evaluating, seeded_weights

M = TypeVar("M", bound=nn.Module)

WEIGHTS = "model.safetensors"
VALUES_IN_A_CHUNK = 2**20


class EncoderSpec(BaseModel):
    backbone: str
    shape: list[int]
    """Of one stored sample."""
    scaling: TableScaling | None = None
    head: HeadSpec | None = None
    domain_head: HeadSpec | None = None
    domain_prefix: int = 0
    """The number of leading backbone features that form the domain layer instead."""

    @property
    def input_shape(self) -> list[int]:
        return [len(self.scaling.column)] if self.scaling else self.shape


class Encoder(nn.Module):
    def __init__(self, spec: EncoderSpec, backbone: Backbone, head: Head | None, domain_head: Head | None) -> None:
        super().__init__()
        self.spec, self.inputs = spec, make_inputs(spec.scaling)
        self.backbone, self.head, self.domain_head = backbone, head, domain_head

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        return self.layers(self.backbone(self.inputs(samples)))

    def layers(self, features: Tensor) -> dict[str, Tensor]:
        """`backbone`, `projection` and perhaps `domain`, from the backbone's output. Heads give unit vectors."""
        prefix = self.spec.domain_prefix
        kept = features[:, prefix:]
        layers = {"backbone": kept, "projection": kept if self.head is None else normalize(self.head(kept))}
        if self.domain_head is not None:
            layers["domain"] = normalize(self.domain_head(kept))
        elif prefix:
            layers["domain"] = normalize(features[:, :prefix])
        return layers

    def embed(self, samples: np.ndarray, device: torch.device | str = "cpu") -> Iterator[dict[str, np.ndarray]]:
        """The layers of stored samples in chunks, always in float32 so that a bundle gives the same vectors."""
        rows = chunk_rows(self.spec.shape)
        for start in range(0, len(samples), rows):
            with evaluating(self), torch.no_grad():
                layers = self(torch.from_numpy(np.array(samples[start : start + rows])).to(device))
            yield {name: values.cpu().numpy() for name, values in layers.items()}

    def save(self, path: Path) -> None:
        path.write_bytes(save({key: value.cpu().contiguous() for key, value in self.state_dict().items()}))

    @classmethod
    def load(cls, spec: EncoderSpec, path: Path, remedy: str) -> "Encoder":
        with seeded_weights(0, "discarded"):
            heads = [None if head is None else Head.from_spec(head) for head in (spec.head, spec.domain_head)]
            encoder = cls(spec, backbone_for(spec.backbone, spec.input_shape), *heads)
        try:
            encoder.load_state_dict(load_file(path))
        except (OSError, SafetensorError, RuntimeError):
            raise InputError(f"{path} is missing, damaged or from another network. {remedy}") from None
        return channels_last(encoder).eval()


def chunk_rows(shape: list[int] | tuple[int, ...]) -> int:
    """How many samples to embed at once."""
    return min(512, max(16, VALUES_IN_A_CHUNK // math.prod(shape)))


def channels_last(module: M) -> M:
    return module.to(memory_format=torch.channels_last)

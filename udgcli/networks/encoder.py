"""The part of a run that is kept: stored samples in, named feature layers out. It knows no method."""

import math
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.functional import normalize

from udgcli.augment.batches import as_batch
from udgcli.common.errors import InputError
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import IDENTITY, backbone_for
from udgcli.networks.graph_inputs import GraphControl, GraphFeatures, GraphInputs
from udgcli.networks.heads import Head, HeadSpec
from udgcli.networks.inputs import ImageInputs, UnitInputs, make_inputs
from udgcli.networks.modes import evaluating, exact_float32, seeded_weights
from udgcli.networks.published import Published
from udgcli.networks.scaling import TableScaling
from udgcli.settings.loading import project_path
from udgcli.settings.resolved import Network

M = TypeVar("M", bound=nn.Module)

WEIGHTS = "model.safetensors"
VALUES_IN_A_CHUNK = 2**20


class EncoderSpec(BaseModel):
    """All that is needed to rebuild an encoder, with no settings, method or network connection."""

    backbone: str
    shape: list[int]
    """Of one stored sample, or of the trunk's features."""
    input_size: int | None = None
    """The side to which stored images are resized."""
    test_crop: float = 1.0
    options: dict[str, Any] = {}
    """Keywords of `create_backbone`."""
    scaling: TableScaling | None = None
    graphs: GraphFeatures | None = None
    head: HeadSpec | None = None
    domain_head: HeadSpec | None = None
    domain_prefix: int = 0
    """The number of leading backbone features that form the domain layer instead."""
    published: Published | None = None
    whole_image: bool = False
    """False in format 1, whose ViTs left out what did not fill a patch."""
    trunk: "EncoderSpec | None" = None
    """The frozen backbone in front of this encoder."""
    centre: list[float] | None = None
    """Of the trunk's features in the training rows."""
    weights_hash: str = ""
    """Of a trunk, whose weights a run does not hold."""

    @classmethod
    def of_images(cls, network: Network, shape: Sequence[int]) -> "EncoderSpec":
        """With no heads yet."""
        options = network.model_dump(include={"normalize", "output_stride", "zero_init_last"}, exclude_defaults=True)
        sizes = {"shape": list(shape), "input_size": network.input_size, "test_crop": network.test_crop}
        return cls.model_validate({"backbone": network.backbone, "options": options} | sizes)

    @property
    def input_shape(self) -> list[int]:
        if self.graphs:
            return self.graphs.shape
        if self.input_size:
            return [self.shape[0], self.input_size, self.input_size]
        return [len(self.scaling.column)] if self.scaling else self.shape

    def inputs(self, for_views: bool = False) -> nn.Module:
        """The layer in front of the backbone. Views are cut from the whole image, without the test crop."""
        if self.graphs:
            return (GraphControl if self.backbone == IDENTITY else GraphInputs)(self.graphs)
        if self.trunk:
            return UnitInputs(self.centre) if self.centre else nn.Identity()
        if (crop := 1 if for_views else self.test_crop) < 1 or self.input_size:
            return ImageInputs((self.shape[-1], self.input_shape[-1]), crop)
        return make_inputs(self.scaling)


def new_backbone(spec: EncoderSpec, pretrained: bool | str) -> tuple[EncoderSpec, Backbone]:
    """A backbone as a run starts with it, and the specification that rebuilds it."""
    weights = project_path(pretrained) if isinstance(pretrained, str) else pretrained
    backbone = backbone_for(spec.backbone, spec.input_shape, weights, spec.published, **spec.options)
    return spec.model_copy(update={"published": backbone.published, "whole_image": True}), backbone


class Encoder(nn.Module):
    trunk: "Encoder | None"
    """A bundle's frozen backbone. A run's encoder has none, and takes that backbone's cached features instead."""

    def __init__(self, spec: EncoderSpec, backbone: Backbone, head: Head | None, domain_head: Head | None) -> None:
        super().__init__()
        self.spec, self.inputs, self.trunk = spec, spec.inputs(), None
        self.backbone, self.head, self.domain_head = backbone, head, domain_head
        self.is_joined = False
        """Also give the layer `joined`: what `raw` would give, beside the projection, or an adapter's output."""

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        raw = GraphControl(self.spec.graphs)(samples) if self.is_joined and self.spec.graphs else None
        return self.of_inputs((self.trunk or self).inputs(samples), raw)

    def of_inputs(self, inputs: Tensor, raw: Tensor | None = None) -> dict[str, Tensor]:
        """The layers of the first network's inputs, or of views of them. Graphs need `raw` to be joined."""
        if self.trunk is not None:
            inputs = self.inputs(self.trunk.backbone(inputs))
        layers = self.layers(self.backbone(inputs))
        if self.is_joined:
            raw = inputs.flatten(1) if raw is None else raw
            learned = normalize(layers["backbone"]) if self.spec.trunk else layers["projection"]
            layers["joined"] = raw if self.spec.backbone == IDENTITY else torch.cat([raw, learned], 1)
        return layers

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
        first = self.trunk.spec if self.trunk else self.spec
        rows = min(chunk_rows(first.shape), chunk_rows(first.input_shape))
        for start in range(0, len(samples), rows):
            with evaluating(self), exact_float32(), torch.no_grad():
                layers = self(as_batch(samples[start : start + rows]).to(device))
            yield {name: values.float().cpu().numpy() for name, values in layers.items()}

    def weights(self) -> bytes:
        return save({key: value.cpu().contiguous() for key, value in self.state_dict().items()})

    def save(self, path: Path) -> None:
        path.write_bytes(self.weights())

    @classmethod
    def load(cls, spec: EncoderSpec, path: Path, remedy: str) -> "Encoder":
        try:
            weights = load_file(path)
            encoder = cls._unloaded(spec)
            if spec.trunk and any(key.startswith("trunk.") for key in weights):
                encoder.trunk = cls._unloaded(spec.trunk)
            encoder.load_state_dict(weights)
        except (OSError, SafetensorError, RuntimeError):
            made = (spec.trunk or spec).published
            if made and made.library_version != version(made.library):
                remedy += f" It was written with {made.library} {made.library_version}: try that version."
            raise InputError(f"{path} is missing, damaged or from another network. {remedy}") from None
        return channels_last(encoder).eval()

    @classmethod
    def _unloaded(cls, spec: EncoderSpec) -> "Encoder":
        with seeded_weights(0, "discarded"):
            heads = [None if head is None else Head.from_spec(head) for head in (spec.head, spec.domain_head)]
            backbone = backbone_for(
                spec.backbone, spec.input_shape, False, spec.published, whole_image=spec.whole_image, **spec.options
            )
        return cls(spec, backbone, *heads)


def chunk_rows(shape: list[int] | tuple[int, ...]) -> int:
    """How many samples to embed at once. A graph's shape has two entries, and says nothing of its size."""
    return min(128 if len(shape) == 2 else 512, max(16, VALUES_IN_A_CHUNK // max(1, math.prod(shape))))


def channels_last(module: M) -> M:
    return module.to(memory_format=torch.channels_last)

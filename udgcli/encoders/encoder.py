"""Stored samples in, named feature layers out. An encoder knows no method."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn.functional import normalize

from udgcli.common.errors import InputError
from udgcli.common.files import project_path
from udgcli.encoders.feature_cache import add_missing, digests_of, open_log
from udgcli.encoders.spec import EncoderSpec
from udgcli.encoders.vector_log import VectorLog
from udgcli.kinds import kind_named
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import IDENTITY
from udgcli.networks.heads import Head
from udgcli.networks.modes import evaluating, exact_float32, seeded_weights

M = TypeVar("M", bound=nn.Module)
WEIGHTS = "model.safetensors"
# A large network is fastest on a CPU while its maps stay in the cores' caches.
VALUES_FOR_EACH_THREAD = 2**19


def new_backbone(spec: EncoderSpec, pretrained: bool | str) -> tuple[EncoderSpec, Backbone]:
    """A backbone as a run starts with it, and the specification that rebuilds it."""
    backbone = spec.build_backbone(project_path(pretrained) if isinstance(pretrained, str) else pretrained)
    return spec.model_copy(update={"published": backbone.published}), backbone


class Encoder(nn.Module):
    trunk: "Encoder | None"
    """A bundle's frozen backbone. A run's encoder has none, and takes that backbone's cached features instead."""

    def __init__(self, spec: EncoderSpec, backbone: Backbone, head: Head | None, domain_head: Head | None) -> None:
        super().__init__()
        self.spec, self.trunk, self.control = spec, None, spec.inputs.control()
        is_raw = spec.backbone == IDENTITY and spec.trunk is None
        self.inputs = self.control if self.control and is_raw else spec.inputs.layer()
        self.backbone, self.head, self.domain_head = backbone, head, domain_head
        self.is_joined = False
        """Also give the layer `joined`: what `raw` would give, beside the projection, or an adapter's output."""

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        raw = self.control(samples) if self.is_joined and self.control else None
        return self.of_inputs((self.trunk or self).inputs(samples), raw)

    def behind_trunk(self, features: np.ndarray, samples: Any) -> np.ndarray:
        """What an encoder on a trunk takes: the trunk's features of these samples, and any cells that it joins."""
        cells = kind_named(self.spec.kind).cells(samples) if self.control else None
        return features if cells is None else np.hstack([features, cells])

    def of_inputs(self, inputs: Tensor, raw: Tensor | None = None) -> dict[str, Tensor]:
        """The layers of the first network's inputs, or of views of them. `raw` is the `control`'s output."""
        if self.trunk is not None:
            inputs = self.inputs(self.trunk.backbone(inputs))
        return self._of_own_inputs(inputs, raw)

    def _of_own_inputs(self, inputs: Tensor, raw: Tensor | None = None) -> dict[str, Tensor]:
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

    def embed(self, samples: Any, device: torch.device | str = "cpu") -> Iterator[dict[str, np.ndarray]]:
        """The layers of stored samples in chunks, always in float32 so that a bundle gives the same vectors."""
        first = (self.trunk or self).spec
        inputs, rows = first.inputs, first.inputs.rows_in_a_chunk
        if first.published and torch.device(device).type == "cpu":
            rows = min(rows, torch.get_num_threads() * max(1, VALUES_FOR_EACH_THREAD // math.prod(inputs.shape)))
        for start in range(0, len(samples), rows):
            with evaluating(self), exact_float32(), torch.no_grad():
                layers = self(inputs.batch(samples[start : start + rows]).to(device))
            yield {name: values.float().cpu().numpy() for name, values in layers.items()}

    def embed_once(self, samples: Any, device: torch.device | str = "cpu") -> Iterator[dict[str, np.ndarray]]:
        """As `embed`, for an encoder whose training is over. A trunk skips the samples that it has seen before."""
        if self.spec.weights_hash:
            features = self._cached_features(samples, device)
            yield {"backbone": features, "projection": features}
        elif self.trunk is None:
            yield from self.embed(samples, device)
        else:
            inputs = torch.from_numpy(self.trunk._cached_features(samples, device)).to(device)
            with evaluating(self), exact_float32(), torch.no_grad():
                layers = self._of_own_inputs(self.inputs(inputs))
            yield {name: values.float().cpu().numpy() for name, values in layers.items()}

    def _cached_features(self, samples: Any, device: torch.device | str) -> np.ndarray:
        def compute(unseen: Any) -> np.ndarray:
            return np.concatenate([layers["backbone"] for layers in self.embed(unseen, device)])

        digests = digests_of(samples, self.spec.inputs)
        features, is_found = self._log.find(digests)
        for rows, vectors in add_missing(self._log, samples, digests, is_found, compute):
            features[rows] = vectors
        return features

    @cached_property
    def _log(self) -> VectorLog:
        # By the weights that it has, and not those in its record, since a trunk may have been fine-tuned.
        return open_log(self.spec, self.weights_hash, self.backbone.width, "float32")

    @property
    def weights_hash(self) -> str:
        """That of the file that `save` writes."""
        return hashlib.sha256(self.weights()).hexdigest()[:32]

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
            made = spec.first.published
            if made and made.library_version != version(made.library):
                remedy += f" It was written with {made.library} {made.library_version}: try that version."
            raise InputError(f"{path} is missing, damaged or from another network. {remedy}") from None
        return channels_last(encoder).eval()

    @classmethod
    def _unloaded(cls, spec: EncoderSpec) -> "Encoder":
        skipping: AbstractContextManager[None] = nullcontext()
        if spec.published and spec.published.library == "transformers":
            from transformers.initialization import no_init_weights

            # Drawing a large model's weights takes seconds.
            skipping = no_init_weights()
        with seeded_weights(0, "discarded"), skipping:
            heads = [None if head is None else Head.from_spec(head) for head in (spec.head, spec.domain_head)]
            backbone = spec.build_backbone()
        return cls(spec, backbone, *heads)


def channels_last(module: M) -> M:
    return module.to(memory_format=torch.channels_last)

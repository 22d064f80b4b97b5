"""The record from which an encoder is rebuilt."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, SerializeAsAny, model_validator

from udgcli.datasets.store import Store
from udgcli.encoders.trunk_inputs import TrunkInputs
from udgcli.kinds import KINDS, kind_named
from udgcli.kinds.inputs import Inputs
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import IDENTITY
from udgcli.networks.heads import HeadSpec
from udgcli.networks.published import Published
from udgcli.networks.small import identity
from udgcli.settings.resolved import Network


class EncoderSpec(BaseModel):
    """All that is needed to rebuild an encoder, with no settings, method or network connection."""

    kind: str
    inputs: SerializeAsAny[Inputs]
    backbone: str
    options: dict[str, Any] = {}
    """Keywords of `create_backbone`."""
    published: Published | None = None
    head: HeadSpec | None = None
    domain_head: HeadSpec | None = None
    domain_prefix: int = 0
    """The number of leading backbone features that form the domain layer instead."""
    trunk: "EncoderSpec | None" = None
    """The frozen backbone in front of this encoder."""
    weights_hash: str = ""
    """Of a trunk, whose weights a run does not hold."""

    @model_validator(mode="before")
    @classmethod
    def _read_inputs(cls, values: Any) -> Any:
        """Each kind of data has its own class of inputs."""
        if isinstance(values, Mapping) and isinstance(values.get("inputs"), Mapping) and values.get("kind") in KINDS:
            inputs = TrunkInputs if values.get("trunk") else KINDS[values["kind"]].inputs
            return {**values, "inputs": inputs.model_validate(values["inputs"])}
        return values

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, network: Network) -> "EncoderSpec":
        """An encoder of the store's samples with no heads yet. Its inputs are fitted on the training `rows`."""
        kind = kind_named(store.meta.kind)
        options = network.model_dump(include={"normalize", "output_stride", "zero_init_last"}, exclude_defaults=True)
        inputs = kind.inputs.fit(store, rows, network)
        return cls(kind=kind.name, inputs=inputs, backbone=network.backbone, options=options)

    @property
    def first(self) -> "EncoderSpec":
        """The encoder that reads the samples: the trunk, if there is one."""
        return self.trunk or self

    def build_backbone(self, pretrained: bool | Path = False) -> Backbone:
        if self.backbone == IDENTITY:
            return identity(int(np.prod(self.inputs.shape)))
        return self.inputs.backbone(self.backbone, pretrained, self.published, **self.options)

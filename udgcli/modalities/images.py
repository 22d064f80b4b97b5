"""Images: the user's own, and the digit data sets."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from udgcli.modalities.base import Listing, Modality
from udgcli.settings.resolved import Network, Views

if TYPE_CHECKING:
    import numpy as np

    from udgcli.augment.policies import ImagePolicy, Policy
    from udgcli.datasets.store import Column, Store
    from udgcli.networks.encoder import EncoderSpec

SMALL_IMAGE = 40
PRETRAINED_BACKBONE = "resnet18.a1_in1k"


class Images(Modality):
    noun, reader, has_pixels = "images", "udgcli.datasets.images.reader:read_images", True

    def read_new(
        self,
        source: Any,
        shape: Sequence[int],
        columns: Sequence["Column"],
        reading: dict[str, Any],
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[list[str], "np.ndarray"]]:
        from udgcli.datasets.images.new_images import read_new_images

        return read_new_images(source, shape, reading, skip_unreadable)

    def list_new(
        self, source: Any, columns: Sequence["Column"], reading: dict[str, Any], classes: Sequence[str]
    ) -> Listing:
        from udgcli.datasets.images.files import is_manifest
        from udgcli.datasets.images.new_listing import describe_new_images

        if isinstance(source, str | os.PathLike) and is_manifest(Path(source)):
            from udgcli.datasets.images.manifest import open_manifest

            source = open_manifest(Path(source), reading)
        found = describe_new_images(source, reading, classes, label_column="")
        files = [file.path for file in getattr(source, "files", ())]
        return Listing(source, found.ids, found.rows, found.labels, files)

    def describe(self, shape: Sequence[int]) -> str:
        return f"{' x '.join(map(str, shape))} pixels"

    def choices(self, backbone: str, pretrained: bool | str, shape: Sequence[int]) -> dict[str, Any]:
        is_small = shape[-1] <= SMALL_IMAGE
        if backbone == "auto":
            backbone = PRETRAINED_BACKBONE if pretrained else "strided_cnn" if is_small else "edge_cnn"
        augment = "general" if is_small else "photo-mild" if backbone == "edge_cnn" else "photo"
        return {"backbone": backbone, "augment": augment, "flip": True}

    def input_layer(self, network: Network, store: "Store", rows: "np.ndarray") -> "EncoderSpec":
        from udgcli.networks.encoder import EncoderSpec

        return EncoderSpec.of_images(network, store.meta.shape)

    def policies(self) -> Mapping[str, "Policy"]:
        from udgcli.augment.policies import IMAGE_POLICIES

        return IMAGE_POLICIES

    def adjust(self, policy: "ImagePolicy", views: Views, encoder: "EncoderSpec") -> "Policy":
        flip = views.flip and views.augment != "none"
        return policy.adjusted(views.augment_exclude, flip, views.max_rotation, views.randaugment_operations)


class Digits(Images):
    reader = "udgcli.datasets.digits:read_digits"

    def choices(self, backbone: str, pretrained: bool | str, shape: Sequence[int]) -> dict[str, Any]:
        return super().choices(backbone, pretrained, shape) | {"augment": "general", "flip": False}

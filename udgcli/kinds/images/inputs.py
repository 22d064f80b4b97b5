"""Stored images in front of a network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from udgcli.augment.policies import IMAGE_POLICIES, ImagePolicy
from udgcli.datasets.store import Store
from udgcli.kinds.inputs import Inputs, rows_that_fit
from udgcli.networks.backbone import Backbone
from udgcli.networks.factory import create_backbone, natural_size
from udgcli.networks.published import Published
from udgcli.settings import Settings
from udgcli.settings.backbones import is_published
from udgcli.settings.resolved import Network, Views

SMALL_IMAGE = 40
PRETRAINED_BACKBONE = "resnet18.a1_in1k"
CAPTIONS = ("a photo of a {}.", "a picture of a {}.", "an image of a {}.", "{}")
# CLIP's, and close to SigLIP's.
LOGIT_SCALE = 100


class ImageInputs(Inputs):
    noun, policies, mild_policy, has_pixels = "images", IMAGE_POLICIES, "mild", True

    stored_shape: list[int]
    input_size: int | None = None
    """The side to which stored images are resized."""
    test_crop: float = 1.0

    @classmethod
    def choices(cls, settings: Settings, shape: Sequence[int]) -> dict[str, Any]:
        channels, side, _ = shape
        is_small = (side if settings.input_size == "auto" else settings.input_size) <= SMALL_IMAGE
        backbone = settings.backbone
        if backbone == "auto":
            backbone = PRETRAINED_BACKBONE if settings.pretrained else "strided_cnn" if is_small else "edge_cnn"
        has_own_size = is_published(backbone) or (settings.freeze and settings.pretrained is True)
        is_size_free = settings.image_size == settings.input_size == "auto"
        choices: dict[str, Any] = {
            "backbone": backbone,
            "augment": "general" if is_small else "photo-mild" if backbone == "edge_cnn" else "photo",
            "flip": True,
            "image_size": side,
            "channels": channels,
            "input_size": natural_size(backbone) if is_size_free and has_own_size else side,
        }
        # The one pretrained network whose rate has been measured. It takes ten times the cautious default.
        if settings.pretrained is True and backbone == PRETRAINED_BACKBONE:
            choices["learning_rate"] = 1e-3
        return choices

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, network: Network) -> Self:
        return cls(stored_shape=store.meta.shape, input_size=network.input_size, test_crop=network.test_crop)

    @property
    def shape(self) -> list[int]:
        return [self.stored_shape[0], self.input_size, self.input_size] if self.input_size else self.stored_shape

    def layer(self, for_views: bool = False) -> nn.Module:
        """Views are cut from the whole image, without the test crop."""
        crop = 1 if for_views else self.test_crop
        if crop < 1 or self.input_size:
            return PixelLayer((self.stored_shape[-1], self.shape[-1]), crop)
        return PixelLayer()

    def backbone(self, name: str, pretrained: bool | Path, published: Published | None, **options: Any) -> Backbone:
        return create_backbone(name, self.shape[0], self.shape[1], pretrained, published, **options)

    def adjust(self, policy: ImagePolicy, views: Views) -> ImagePolicy:
        flip = views.flip and views.augment != "none"
        return policy.adjusted(views.augment_exclude, flip, views.max_rotation, views.randaugment_operations)

    @property
    def rows_in_a_chunk(self) -> int:
        return min(rows_that_fit(self.stored_shape), rows_that_fit(self.shape))

    def name_vectors(self, published: Published, names: Sequence[str]) -> np.ndarray | None:
        if published.library != "transformers":
            return None
        from udgcli.networks.text_tower import embed_texts

        vectors = embed_texts(published, [caption.format(name) for name in names for caption in CAPTIONS])
        if vectors is None:
            return None
        by_name = normalize(torch.from_numpy(vectors)).view(len(names), len(CAPTIONS), -1).mean(1)
        return LOGIT_SCALE * normalize(by_name).numpy()

    def example(self, count: int) -> np.ndarray:
        images = np.random.default_rng(count).integers(0, 256, (count, *self.stored_shape), dtype=np.uint8)
        # A blank image too, since noise alone never shows a division by zero.
        images[1:2] = 255
        return images


class DigitInputs(ImageInputs):
    @classmethod
    def choices(cls, settings: Settings, shape: Sequence[int]) -> dict[str, Any]:
        return super().choices(settings, shape) | {"augment": "general", "flip": False}


class PixelLayer(nn.Module):
    """Bytes to [0, 1], and from the stored side to the network's where `sides` names both.

    Below 1, `crop` keeps that central fraction of each side.
    """

    resampler: Tensor | None

    def __init__(self, sides: tuple[int, int] | None = None, crop: float = 1) -> None:
        super().__init__()
        matrix = None
        if sides:
            # Antialiased bicubic resizing as a matrix, which every device and ONNX compute alike.
            stored, seen = sides
            resized = round(seen / crop)
            matrix = interpolate(torch.eye(stored)[None, None], (resized, stored), mode="bicubic", antialias=True)[0, 0]
            matrix = matrix.narrow(0, round((resized - seen) / 2), seen)
        self.register_buffer("resampler", matrix, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        images = images.to(torch.float32, copy=True).div_(255)
        if self.resampler is None:
            return images
        return (self.resampler @ images @ self.resampler.T).float().clamp(0, 1)

"""The image architectures of transformers that udg accepts. Each is tested against the library's own output."""

from typing import Literal

Pooling = Literal["class_and_mean", "mean", "pooler", "projection", "by_shape", "by_shape_without_head"]
"""How the last layer becomes one vector.

class_and_mean joins the class token to the mean of the patches. pooler is the library's `pooler_output`, and projection
is CLIP's `image_embeds`. The last two go by the shape of the last layer, and are never chosen for a new model.
"""

POOLING: dict[str, Pooling] = {
    "beit": "pooler",
    "bit": "pooler",
    "clip": "projection",
    "clip_vision_model": "pooler",
    "convnext": "pooler",
    "convnextv2": "pooler",
    "deit": "class_and_mean",
    "dinov2": "class_and_mean",
    "dinov2_with_registers": "class_and_mean",
    "dinov3_vit": "class_and_mean",
    "efficientnet": "pooler",
    "ijepa": "mean",
    "levit": "pooler",
    "mobilenet_v2": "pooler",
    "mobilevit": "pooler",
    "regnet": "pooler",
    "resnet": "pooler",
    "siglip": "pooler",
    "siglip_vision_model": "pooler",
    "swin": "pooler",
    "swinv2": "pooler",
    "vit": "class_and_mean",
    "vit_mae": "class_and_mean",
    "vit_msn": "class_and_mean",
}
TWO_TOWERS = ("clip", "siglip")
"""These put images and texts in one space."""

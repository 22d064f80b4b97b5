"""Building a backbone from its name."""

import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from udgcli.common.errors import InputError
from udgcli.networks.backbone import Backbone
from udgcli.networks.modes import evaluating
from udgcli.networks.published import USUAL_SIZE, Published, describe, published_size
from udgcli.networks.small import SMALL_CNNS, Standardise, Unscaled
from udgcli.settings.backbones import is_published

MLP, IDENTITY, ADAPTER = "mlp", "identity", "adapter"
GRAPH_NETWORKS = ("gin", "gcn")


def create_backbone(
    name: str,
    channels: int,
    size: int,
    pretrained: bool | Path = False,
    published: Published | None = None,
    *,
    whole_image: bool = True,
    output_stride: int | None = None,
    zero_init_last: bool = True,
    normalize: str = "auto",
    attention_biases: bool = True,
) -> Backbone:
    """Build any image backbone.

    Args:
        name: A small CNN's name or timm's, or else a Hugging Face id or a local folder, which bring their weights.
        channels: Of the images, 1 or 3.
        size: The side of the square images, in pixels.
        pretrained: True for the published weights, or the path of a .safetensors file.
        published: A stored record of a published model. The network is then rebuilt from that record alone, and only
            `pretrained` loads that revision's weights.
        whole_image: Without it, a timm model drops the pixels beyond its last whole patch, as some stored runs need.
        output_stride: How far a timm model shrinks the image.
        zero_init_last: Without it, a ResNet of timm starts as torchvision's does.
        normalize: How images are scaled, as in the setting of that name.
        attention_biases: Without it, a model like LeViT loads those as zeros, as some stored runs need.

    Returns:
        A module from images (n, channels, size, size) in [0, 1] to vectors (n, `width`).

    Example:
        >>> backbone = create_backbone("resnet18", channels=3, size=64)
    """
    if name in (MLP, *GRAPH_NETWORKS):
        kind = "tables" if name == MLP else "graphs"
        raise InputError(f"The backbone {name} is for {kind}. For images, use auto, strided_cnn or a timm name.")
    options: dict[str, Any] = {"output_stride": output_stride} if output_stride else {}
    options |= {} if zero_init_last else {"zero_init_last": False}
    load = pretrained is True
    if published is None and name not in SMALL_CNNS and is_published(name):
        _refuse_ambiguous(name)
        published, load = describe(name), True
    backbone: Backbone
    if name in SMALL_CNNS:
        _refuse_download(name, pretrained)
        _refuse_options(name, options)
        # These are the functions registered with timm. Calling them directly saves each stage timm's import.
        backbone = SMALL_CNNS[name](channels, size)
        if "timm" in sys.modules:
            import_module("udgcli.networks.timm_models")
    elif published and published.library == "transformers":
        from udgcli.networks.transformers_models import create_transformers_backbone

        _refuse_options(name, options)
        backbone = create_transformers_backbone(published, size, load)
    elif published and published.config:
        from udgcli.networks.timm_models import create_published_timm_backbone

        backbone = create_published_timm_backbone(published, size, load, **options)
    else:
        from udgcli.networks.timm_models import create_timm_backbone

        backbone = create_timm_backbone(
            name, size, load, published.revision if published else None, whole_image, **options
        )
    backbone.published, backbone.options = published or backbone.published, options | {"normalize": normalize}
    if normalize != "auto":
        backbone.scale_images_by(Standardise() if normalize == "image" else Unscaled())
    if not attention_biases:
        backbone.register_load_state_dict_post_hook(_zero_attention_biases)
    try:
        with evaluating(backbone), torch.no_grad():
            backbone.width = backbone(torch.zeros(1, channels, size, size)).shape[1]
    except (RuntimeError, AssertionError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name} cannot take images of {size} pixels ({reason}). Change `image_size` or `backbone`."
        ) from None
    return _with_weights(backbone, pretrained)


def own_backbone(name: str, backbone: Backbone, pretrained: bool | Path) -> Backbone:
    """One of udg's own networks, which has no published weights but may start from a file."""
    _refuse_download(name, pretrained)
    return _with_weights(backbone, pretrained)


def natural_size(name: str) -> int:
    """The side of the images that a backbone's published weights were trained on. It fetches no weights."""
    if is_published(name):
        return published_size(name)
    import timm

    config = timm.models.get_pretrained_cfg(name) if name in timm.list_pretrained() or "." not in name else None
    return config.input_size[-1] if config else USUAL_SIZE


def require_split(backbone: Backbone, shape: Sequence[int], name: str, user: str) -> torch.Size:
    """The shape of one sample's middle map, after checking that the two halves add up to the whole."""
    if name in GRAPH_NETWORKS:
        return torch.Size([backbone.width])
    samples = torch.linspace(0, 1, 3 * math.prod(shape)).view(3, *shape)
    try:
        with evaluating(backbone), torch.no_grad():
            middle = backbone.early(samples)
            if torch.allclose(backbone.late(middle), backbone(samples), rtol=1e-3, atol=1e-4):
                return middle.shape[1:]
    except (RuntimeError, AttributeError, AssertionError, ValueError, TypeError, IndexError, KeyError):
        pass
    raise InputError(
        f"{user} needs a middle feature map, and the backbone {name} cannot be split into an early and a late part. "
        "Choose another backbone, such as resnet18."
    )


def require_local_size(backbone: Backbone, shape: Sequence[int], name: str) -> None:
    """Refuse a backbone that cannot also take these images at half their size."""
    with suppress(RuntimeError, AssertionError, ValueError), evaluating(backbone), torch.no_grad():
        if backbone(torch.zeros(2, shape[0], shape[1] // 2, shape[2] // 2)).shape[1] == backbone.width:
            return
    raise InputError(
        f"`local_crops` are {shape[1] // 2} pixels wide, and {name} takes only the size that it was built for, "
        f"{shape[1]}. Set `local_crops: 0`, or choose a backbone that pools its map, such as resnet18."
    )


def _refuse_download(name: str, pretrained: bool | Path) -> None:
    if pretrained is True:
        raise InputError(f"{name} has no published weights. Set `pretrained: false`, or for images a timm backbone.")


def _refuse_options(name: str, options: dict[str, Any]) -> None:
    if options:
        raise InputError(f"`{next(iter(options))}` is for timm's backbones, such as resnet18, and not for {name}.")


def _refuse_ambiguous(name: str) -> None:
    if name.isidentifier() and import_module("timm").is_model(name):
        raise InputError(f"{name} is both a folder and timm's name. Set `backbone: ./{name}`, or rename the folder.")


def _zero_attention_biases(backbone: Backbone, _faults: Any) -> None:
    for name, parameter in backbone.named_parameters():
        if name.endswith("attention_biases"):
            parameter.detach().zero_()


def _with_weights(backbone: Backbone, pretrained: bool | Path) -> Backbone:
    if isinstance(pretrained, Path):
        from udgcli.networks.timm_models import load_weights_file

        load_weights_file(backbone, pretrained)
    return backbone

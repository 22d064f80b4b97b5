"""Building a backbone from its name."""

import math
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import torch

from udgcli.common.errors import InputError
from udgcli.networks.backbone import Backbone
from udgcli.networks.modes import evaluating
from udgcli.networks.small import SMALL_CNNS, identity, mlp

MLP, IDENTITY = "mlp", "identity"


def create_backbone(name: str, channels: int, size: int, pretrained: bool | Path = False) -> Backbone:
    """Any timm model or small CNN, as a module from images (n, channels, size, size) in [0, 1] to vectors."""
    if name == MLP:
        raise InputError("The backbone mlp is for tables. For images, use auto, strided_cnn or a timm name.")
    if name in SMALL_CNNS:
        _refuse_download(name, pretrained)
        # These are the functions registered with timm. Calling them directly saves each stage timm's import.
        backbone: Backbone = SMALL_CNNS[name](channels, size)
        if "timm" in sys.modules:
            import_module("udgcli.networks.timm_models")
    else:
        from udgcli.networks.timm_models import create_timm_backbone

        backbone = create_timm_backbone(name, size, download=pretrained is True)
    try:
        with evaluating(backbone), torch.no_grad():
            backbone.width = backbone(torch.zeros(2, channels, size, size)).shape[1]
    except (RuntimeError, AssertionError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"{name} cannot take images of {size} pixels ({reason}). Change `image_size` or `backbone`."
        ) from None
    return _with_weights(backbone, pretrained)


def backbone_for(name: str, shape: Sequence[int], pretrained: bool | Path = False) -> Backbone:
    """The backbone for network inputs of this shape, be they images or table rows."""
    if name == IDENTITY:
        return identity(math.prod(shape))
    if len(shape) == 3:
        return create_backbone(name, shape[0], shape[1], pretrained)
    if name != MLP:
        raise InputError(f"A table needs the backbone mlp, not '{name}'. Set `backbone: auto`.")
    _refuse_download(name, pretrained)
    return _with_weights(mlp(shape[0]), pretrained)


def require_split(backbone: Backbone, shape: Sequence[int], name: str, user: str) -> torch.Size:
    """The shape of one sample's middle map, after checking that the two halves add up to the whole."""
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


def _refuse_download(name: str, pretrained: bool | Path) -> None:
    if pretrained is True:
        raise InputError(f"{name} has no published weights. Set `pretrained: false`, or for images a timm backbone.")


def _with_weights(backbone: Backbone, pretrained: bool | Path) -> Backbone:
    if isinstance(pretrained, Path):
        from udgcli.networks.timm_models import load_weights_file

        load_weights_file(backbone, pretrained)
    return backbone

"""What a run or bundle records of a published model, and how that is read from the model's files."""

from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt
from yaml import YAMLError

from udgcli.common.console import notice
from udgcli.common.errors import InputError
from udgcli.settings.backbones import CONFIG, DownloadFailed

if TYPE_CHECKING:
    from udgcli.networks.hub import ModelFiles

USUAL_SIZE = 224
IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class Published(BaseModel):
    """A model's origin, and all that rebuilds its network with no connection and no folder."""

    name: str
    revision: str | None
    """The hub's commit, or the hash of a local folder."""
    licence: str | None
    library: Literal["transformers", "timm"]
    library_version: str
    size: PositiveInt
    """The side of the images that it was trained on."""
    mean: list[float]
    std: list[PositiveFloat]
    """With `mean`, for pixels in [0, 1]."""
    config: dict[str, Any]
    """The network's settings. Empty where its name is in timm's registry."""


def describe(name: str) -> Published:
    """The record of a Hugging Face id or a local folder. It fetches no weights."""
    from udgcli.networks.hub import ModelFiles

    files = ModelFiles.locate(name)
    config = files.read_json(CONFIG)
    try:
        if "architecture" in config:
            given = config.get("pretrained_cfg", config)
            classes = config.get("num_classes", given.get("num_classes", 0))
            network = {"architecture": config["architecture"], "model_args": config.get("model_args") or {}}
            return describe_timm(name, files.revision, given, network | {"num_classes": classes}, _licence(files))
        return _describe_transformers(files, config)
    except (ValueError, TypeError, KeyError, AttributeError, ZeroDivisionError):
        raise InputError(
            f"The settings in {files.folder} are not those of an image model of transformers or timm. "
            "Choose another `backbone`."
        ) from None


def describe_timm(
    name: str, revision: str | None, given: dict[str, Any], config: dict[str, Any], licence: str | None = None
) -> Published:
    """`given` is timm's `pretrained_cfg`."""
    return Published(
        name=name,
        revision=revision,
        licence=licence or given.get("license"),
        library="timm",
        library_version=version("timm"),
        size=given.get("input_size", [USUAL_SIZE])[-1],
        mean=given.get("mean", IMAGENET_MEAN),
        std=given.get("std", IMAGENET_STD),
        config=config,
    )


def _describe_transformers(files: "ModelFiles", config: dict[str, Any]) -> Published:
    if config["model_type"] in ("clip", "siglip"):
        config = config.get("vision_config", {}) | {"model_type": f"{config['model_type']}_vision_model"}
    processor = files.read_json("preprocessor_config.json")
    processor = processor or files.read_json("processor_config.json").get("image_processor", {})
    mean, std = _normalisation(files.name, processor, config.get("num_channels", 3))
    size = processor.get("do_center_crop", True) and processor.get("crop_size")
    size = size or processor.get("size") or config.get("image_size") or USUAL_SIZE
    size = size.get("shortest_edge") or size["height"] if isinstance(size, dict) else size
    return Published(
        name=files.name,
        revision=files.revision,
        licence=_licence(files),
        library="transformers",
        library_version=version("transformers"),
        size=size[0] if isinstance(size, list) else size,
        mean=mean,
        std=std,
        config={key: value for key, value in config.items() if key not in ("id2label", "label2id")},
    )


def _normalisation(name: str, processor: dict[str, Any], channels: int) -> tuple[list[float], list[float]]:
    mean, std = processor.get("image_mean"), processor.get("image_std")
    if not processor.get("do_normalize", True):
        mean, std = 0, 1
    elif mean is None or std is None:
        notice(f"{name} does not say how its images were normalised, so ImageNet's statistics are used.")
        mean, std = IMAGENET_MEAN, IMAGENET_STD
    white = 255 * (processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1)
    mean, std = (values[:channels] if isinstance(values, list) else [values] * channels for values in (mean, std))
    return [value / white for value in mean], [value / white for value in std]


def _licence(files: "ModelFiles") -> str | None:
    from huggingface_hub import metadata_load

    with suppress(DownloadFailed, ValueError, YAMLError):
        card = files.get("README.md")
        header = (card and metadata_load(card)) or {}
        licence = header.get("license_name") or header.get("license")
        return ", ".join(map(str, licence)) if isinstance(licence, list) else licence and str(licence)
    return None

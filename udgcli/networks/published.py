"""What a run or bundle records of a published model, and how that is read from the model's files."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt
from yaml import YAMLError

from udgcli.common.errors import InputError
from udgcli.networks.architectures import POOLING, TWO_TOWERS, Pooling
from udgcli.networks.preprocessing import IMAGENET_MEAN, IMAGENET_STD, normalisation
from udgcli.settings.backbones import CONFIG, DownloadFailed

if TYPE_CHECKING:
    from udgcli.networks.hub import ModelFiles

USUAL_SIZE = 224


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
    is_bgr: bool = False
    """Whether it takes blue first. `mean` and `std` are in its own order."""
    pooling: Pooling = "pooler"
    config: dict[str, Any]
    """The network's settings. Empty where its name is in timm's registry."""


def describe(name: str) -> Published:
    """The record of a Hugging Face id or a local folder. It fetches no weights."""
    with _model_files(name) as (files, config):
        if "architecture" not in config:
            return _describe_transformers(files, config)
        given = config.get("pretrained_cfg", config)
        classes = config.get("num_classes", given.get("num_classes", 0))
        network = {"architecture": config["architecture"], "model_args": config.get("model_args") or {}}
        return describe_timm(name, files.revision, given, network | {"num_classes": classes}, licence_of(files))


def published_size(name: str) -> int:
    """The record's `size` alone, which is found without importing transformers."""
    with _model_files(name) as (files, config):
        if "architecture" in config:
            return describe(name).size
        return _size(_processor_settings(files), _image_tower(config))


@contextmanager
def _model_files(name: str) -> Iterator[tuple["ModelFiles", dict[str, Any]]]:
    from udgcli.networks.hub import ModelFiles

    files = ModelFiles.locate(name)
    try:
        yield files, files.read_json(CONFIG)
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError):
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
    kind = config["model_type"]
    if kind not in POOLING:
        raise InputError(
            f"{files.name} is a '{kind}' model. That is not a plain image encoder that udg can pool, and udg never "
            f"runs remote code. Choose a `backbone` of timm's, or one of these types: {', '.join(POOLING)}."
        )
    tower, processor = _image_tower(config), _processor_settings(files)
    return Published(
        name=files.name,
        revision=files.revision,
        licence=licence_of(files),
        library="transformers",
        library_version=version("transformers"),
        size=_size(processor, tower),
        pooling=POOLING[kind],
        config={key: value for key, value in tower.items() if key not in ("id2label", "label2id")},
        **normalisation(files.name, processor, tower.get("num_channels", 3)),
    )


def _image_tower(config: dict[str, Any]) -> dict[str, Any]:
    return tower_config(config, "vision") if config["model_type"] in TWO_TOWERS else config


def tower_config(config: dict[str, Any], tower: Literal["vision", "text"]) -> dict[str, Any]:
    """The settings of one half of a two-tower model."""
    own = config.get(f"{tower}_config", {}) | (config.get(f"{tower}_config_dict") or {})
    shared = {key: config[key] for key in ("projection_dim",) if key in config}
    return own | shared | {"model_type": f"{config['model_type']}_{tower}_model"}


def _processor_settings(files: "ModelFiles") -> dict[str, Any]:
    path = files.first_of("preprocessor_config.json", "processor_config.json")
    settings = files.read_json(path.name) if path else {}
    return settings.get("image_processor", settings)


def _size(processor: dict[str, Any], config: dict[str, Any]) -> int:
    size = processor.get("do_center_crop", True) and processor.get("crop_size")
    size = size or processor.get("size") or config.get("image_size") or USUAL_SIZE
    if isinstance(size, dict):
        return size.get("shortest_edge") or size["height"]
    return size[0] if isinstance(size, list) else size


def licence_of(files: "ModelFiles") -> str | None:
    from huggingface_hub import metadata_load

    with suppress(DownloadFailed, ValueError, YAMLError):
        card = files.get("README.md")
        header = (card and metadata_load(card)) or {}
        licence = header.get("license_name") or header.get("license")
        return ", ".join(map(str, licence)) if isinstance(licence, list) else licence and str(licence)
    return None

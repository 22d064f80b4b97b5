"""Any timm model as a backbone. Importing this module also registers the small CNNs with timm."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from udgcli.common.errors import InputError, some, unknown
from udgcli.networks.backbone import Backbone
from udgcli.networks.hub import ModelFiles, cached_revision, downloading, unfit_weights
from udgcli.networks.published import Published, describe_timm
from udgcli.networks.small import SMALL_CNNS
from udgcli.networks.wrapped import Wrapped, patch_size, whole_patches

_LOADING = ("pretrained", "checkpoint_path", "cache_dir")


def _register(name: str, build: Callable[[int, int], nn.Module]) -> None:
    def entry(
        pretrained: bool = False, in_chans: int = 3, img_size: int = 32, num_classes: int = 0, **_: Any
    ) -> nn.Module:
        if pretrained or num_classes:
            raise ValueError(f"{name} is an encoder with no published weights and no classifier.")
        return build(in_chans, img_size)

    entry.__name__ = name
    timm.models.register_model(entry)


for _name, _build in SMALL_CNNS.items():
    _register(_name, _build)


class TimmBackbone(Wrapped):
    def __init__(self, name: str, model: Any, size: int, patch: int = 1) -> None:
        mean, std = (model.pretrained_cfg.get(key, (0.5,) * 3) for key in ("mean", "std"))
        super().__init__(name, model, size, mean, std, patch)
        self.channels_last_output = getattr(model, "output_fmt", "") == "NHWC"

    def forward(self, samples: Tensor) -> Tensor:
        return self.model(self._inputs(samples))

    def feature_map(self, samples: Tensor) -> Tensor:
        return self._channels_second(self.model.forward_features(self._inputs(samples)))

    def pool(self, feature_map: Tensor) -> Tensor:
        return self.model.forward_head(self._models_order(feature_map))

    def _middle_layer(self) -> nn.Module:
        stages = list(self.model.feature_info)
        return self.model.get_submodule(stages[(len(stages) - 1) // 2]["module"])


def create_timm_backbone(
    name: str, size: int, download: bool, revision: str | None = None, whole_image: bool = True, **options: Any
) -> TimmBackbone:
    """A model by its name in timm's registry. `options` go to its constructor."""
    architecture = name.partition(".")[0]
    if not timm.is_model(architecture):
        hint = f"Use {', '.join(SMALL_CNNS)}, a name from timm.list_models(), a Hugging Face id or a model's folder."
        raise unknown("backbone", name, timm.list_models(), hint)
    tags = timm.list_pretrained(f"{architecture}.*")
    if name != architecture and name not in tags:
        raise unknown("backbone", name, [architecture, *tags])
    if download and not tags:
        raise InputError(
            f"timm has no published weights for {name}. Set `pretrained: false`, or choose another backbone."
        )
    backbone, options = _untrained(name, name, size, whole_image, options)
    if download:
        given = backbone.model.pretrained_cfg
        repository = given.get("hf_hub_id")
        pinned = {"hf_hub_id": f"{repository}@{revision}"} if revision else None
        with downloading(name):
            backbone.model = timm.create_model(name, pretrained=True, pretrained_cfg_overlay=pinned, **options)
        backbone.published = describe_timm(name, revision or cached_revision(repository), given, {})
    return backbone


def create_published_timm_backbone(published: Published, size: int, load: bool, **options: Any) -> TimmBackbone:
    """A model that timm saved to the hub or a folder. Without `load`, it needs no file."""
    name, architecture = published.name, published.config["architecture"]
    if not timm.is_model(architecture):
        raise InputError(f"{name} is a '{architecture}', which this timm does not hold. Upgrade timm.")
    # The rest would choose what is loaded, and from where.
    saved = {key: value for key, value in published.config["model_args"].items() if not key.startswith(_LOADING)}
    inputs = {"mean": published.mean, "std": published.std, "input_size": (len(published.mean), *[published.size] * 2)}
    backbone, options = _untrained(name, architecture, size, True, saved | options | {"pretrained_cfg_overlay": inputs})
    if load:
        # With its classifier, since timm overlooks missing weights once it has dropped one.
        classes = {"num_classes": published.config["num_classes"]}
        file = {"file": str(ModelFiles.locate(name, published.revision).weights()), "custom_load": False}
        options |= classes | {"pretrained_cfg_overlay": inputs | classes | file | {"label_offset": 0}}
        try:
            weights = timm.create_model(architecture, pretrained=True, **options).state_dict()
        except Exception as error:  # Each reader of weights raises its own types.
            raise unfit_weights(name, error if isinstance(error, RuntimeError) else type(error).__name__) from None
        backbone.model.load_state_dict({key: weights[key] for key in backbone.model.state_dict()})
    return backbone


def _untrained(
    name: str, architecture: str, size: int, whole_image: bool, options: dict[str, Any]
) -> tuple[TimmBackbone, dict[str, Any]]:
    """The backbone, and the options that built its model."""
    config = timm.models.get_pretrained_cfg(architecture)
    is_fixed = config is not None and config.fixed_input_size
    options = options | {"num_classes": 0} | ({"img_size": size} if is_fixed else {})
    try:
        model = timm.create_model(architecture, **options)
        patch = patch_size(model) if whole_image else 1
        if is_fixed and size % patch:
            options["img_size"] = whole_patches(size, patch)
            model = timm.create_model(architecture, **options)
    except (AssertionError, TypeError, ValueError, ZeroDivisionError, RuntimeError) as error:
        if chosen := [f"`{key}: {options[key]}`" for key in ("output_stride", "zero_init_last") if key in options]:
            raise InputError(
                f"{name} cannot be built with {' and '.join(chosen)}. A ResNet can, with a stride of 8, 16 or 32."
            ) from None
        raise InputError(
            f"{name} cannot be built for images of {size} pixels ({error}). Change `image_size`."
        ) from None
    return TimmBackbone(name, model, size, patch), options


def load_weights_file(backbone: Backbone, path: Path) -> None:
    """Load timm's own weights, or the backbone of an earlier run or bundle. Every key must match."""
    try:
        weights = load_file(path)
    except (OSError, SafetensorError):
        raise InputError(f"{path} is not a readable .safetensors file. Set `pretrained` to one, or to true.") from None
    module: nn.Module = backbone
    if any(key.startswith("backbone.") for key in weights):
        weights = {
            key.removeprefix("backbone."): value for key, value in weights.items() if key.startswith("backbone.")
        }
        weights = backbone.stored_names(weights)
    elif isinstance(backbone, TimmBackbone):
        module = backbone.model
        classifiers = backbone.model.pretrained_cfg.get("classifier") or ()
        prefixes = tuple(f"{name}." for name in ([classifiers] if isinstance(classifiers, str) else classifiers))
        weights = {key: value for key, value in weights.items() if not key.startswith(prefixes)}
        if "pos_embed" in weights and isinstance(backbone.model, timm.models.VisionTransformer):
            with suppress(RuntimeError):  # A wrong shape is named below.
                weights = timm.models.vision_transformer.checkpoint_filter_fn(weights, backbone.model)
    expected = module.state_dict()
    faults = {
        "missing": [key for key in expected if key not in weights and not key.endswith("num_batches_tracked")],
        "unexpected": [key for key in weights if key not in expected],
        "of another shape": [key for key in weights if key in expected and weights[key].shape != expected[key].shape],
    }
    if any(faults.values()):
        listed = "; ".join(f"{fault}: {some(keys, 3)}" for fault, keys in faults.items() if keys)
        raise InputError(f"{path} does not fit the backbone. Keys {listed}. Set `backbone` to the file's own network.")
    module.load_state_dict(expected | weights)

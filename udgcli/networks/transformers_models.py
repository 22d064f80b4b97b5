"""An image model of the transformers library as a backbone. Only the library's own code ever runs."""

from inspect import signature
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from udgcli.common.errors import InputError, some
from udgcli.networks.hub import ModelFiles, unfit_weights
from udgcli.networks.published import Published
from udgcli.networks.weight_names import Weights, published_names, store_as_published
from udgcli.networks.wrapped import Wrapped, patch_size, whole_patches

# With these, and the private ones, a config could make the library fetch code or read other files.
_UNTRUSTED = (
    "auto_map",
    "attn_implementation",
    "experts_implementation",
    "quantization_config",
    "transformers_weights",
)


class TransformersBackbone(Wrapped):
    def __init__(self, published: Published, model: Any, size: int) -> None:
        super().__init__(published.name, model, size, published.mean, published.std, patch_size(model))
        self.pooling, self.is_bgr = published.pooling, published.is_bgr
        self._forward_options = _accepted(model.forward, interpolate_pos_encoding=True)

    def forward(self, samples: Tensor) -> Tensor:
        if self.pooling == "pooler":
            return self._outputs(samples).pooler_output.flatten(1)
        if self.pooling == "projection":
            return self._outputs(samples).image_embeds
        return super().forward(samples)

    def feature_map(self, samples: Tensor) -> Tensor:
        return self._channels_second(self._outputs(samples).last_hidden_state)

    def pool(self, feature_map: Tensor) -> Tensor:
        if feature_map.ndim == 4:
            return self._apply_if_present("layernorm", feature_map.mean((2, 3)))
        tokens, config = self._models_order(feature_map), self.model.config
        if self.pooling == "class_and_mean":
            # Registers, or DeiT's distillation token, lie between the class token and the patches.
            first_patch = 2 if config.model_type == "deit" else 1 + getattr(config, "num_register_tokens", 0)
            return torch.cat([tokens[:, 0], tokens[:, first_patch:].mean(1)], dim=1)
        if self.pooling in ("by_shape", "by_shape_without_head"):
            return self._pool_by_shape(tokens)
        # The library cannot pool a map that it is given, so these are the last steps of its forward passes.
        if config.model_type == "siglip_vision_model":
            return self._tower.head(tokens)
        if config.model_type == "clip_vision_model":
            pooled = self._tower.post_layernorm(tokens[:, 0])
            return self.model.visual_projection(pooled) if self.pooling == "projection" else pooled
        return self.model.pooler(tokens) if config.model_type == "beit" else tokens.mean(1)

    def stored_names(self, weights: Weights) -> Weights:
        own = {name.removeprefix("model."): values for name, values in weights.items() if name.startswith("model.")}
        rest = {name: values for name, values in weights.items() if not name.startswith("model.")}
        renamed = published_names(self.model.config.model_type, own)
        return rest | {f"model.{name}": values for name, values in renamed.items()}

    def _outputs(self, samples: Tensor) -> Any:
        pixels = self._inputs(samples.flip(1) if self.is_bgr else samples)
        return self.model(pixel_values=pixels, **self._forward_options)

    def _pool_by_shape(self, tokens: Tensor) -> Tensor:
        patches = (whole_patches(self.size, self.patch) // self.patch) ** 2
        has_head = self.pooling == "by_shape"
        if tokens.shape[1] > patches:
            tokens = self._apply_if_present("post_layernorm", tokens) if has_head else tokens
            return torch.cat([tokens[:, 0], tokens[:, -patches:].mean(1)], dim=1)
        return self._tower.head(tokens) if has_head and hasattr(self._tower, "head") else tokens.mean(1)

    @property
    def _tower(self) -> Any:
        """Some releases wrap CLIP's and SigLIP's layers in one more module."""
        return getattr(self.model, "vision_model", self.model)

    def _apply_if_present(self, layer: str, values: Tensor) -> Tensor:
        return getattr(self._tower, layer)(values) if hasattr(self._tower, layer) else values

    def _middle_layer(self) -> nn.Module:
        lists = [module for module in self.model.modules() if isinstance(module, nn.ModuleList)]
        return lists[0][(len(lists[0]) - 1) // 2]


def create_transformers_backbone(published: Published, size: int, load: bool) -> TransformersBackbone:
    """With `load`, it holds the weights of the recorded revision. Without, it needs no file."""
    network, values = _architecture(published)
    # A checkpoint that was saved with a classifier has no weights for a pooler that its classifier does not use.
    options = _accepted(network.__init__, add_pooling_layer=published.pooling == "pooler")
    model = create_model(published.name, published.revision, network, values, load, **options)
    return TransformersBackbone(published, model.train(), size)


def create_model(
    name: str, revision: str | None, network: Any, settings: dict[str, Any], load: bool, **options: Any
) -> Any:
    """Any model of the library, from its class and the values of its config. `options` are its constructor's."""
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    trusted = {key: value for key, value in settings.items() if key[0] != "_" and key not in _UNTRUSTED}
    try:
        config = network.config_class.from_dict(trusted)
        with torch.device("meta" if load else "cpu"):
            model = network(config, **options)
    except Exception as error:  # Each model checks its settings in its own way.
        reason = " ".join(str(error).split())
        raise InputError(f"{name} cannot be built from its config ({reason}). Save it again.") from None
    if load:
        model = _load(ModelFiles.locate(name, revision), network, config, options)
    store_as_published(model, **options)
    return model


def _architecture(published: Published) -> tuple[Any, dict[str, Any]]:
    values, kind = published.config, published.config["model_type"]
    if published.pooling == "projection":
        return transformers.CLIPVisionModelWithProjection, values
    if kind not in transformers.CONFIG_MAPPING:
        raise InputError(
            f"{published.name} is a '{kind}' model, which transformers {transformers.__version__} does not hold, and "
            "udg never runs remote code. Upgrade transformers, or choose another `backbone`."
        )
    settings = transformers.CONFIG_MAPPING[kind]
    network = transformers.MODEL_MAPPING.get(settings, None)
    # A model made of other models, such as a detector, fetches its parts by itself.
    if getattr(network, "main_input_name", None) != "pixel_values" or settings.sub_configs:
        raise InputError(
            f"{published.name} is a '{kind}' model, not a plain image encoder. "
            "Choose another `backbone`, such as facebook/dinov2-small."
        )
    # A masked autoencoder would hide most patches.
    return network, values | ({"mask_ratio": 0.0} if kind == "vit_mae" else {})


def _load(files: ModelFiles, network: Any, config: Any, options: dict[str, Any]) -> Any:
    folder = files.weights().parent
    try:
        model, found = network.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            local_files_only=True,
            weights_only=True,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            **options,
        )
    except Exception as error:  # Each reader of weights raises its own types.
        raise unfit_weights(files.name, type(error).__name__) from None
    parts = tuple(f"{name}." for name, _ in model.named_children())
    unused = [key.removeprefix(f"{model.base_model_prefix}.") for key in found["unexpected_keys"]]
    faults = {
        "of another size": [key for key, *_ in found["mismatched_keys"]],
        "missing": [key for key in found["missing_keys"] if not key.endswith(("mask_token", "num_batches_tracked"))],
        "left over": [key for key in unused if key.startswith(parts) and key.endswith("weight")],
    }
    if listed := "; ".join(f"{fault}: {some(sorted(keys), 2)}" for fault, keys in faults.items() if keys):
        raise unfit_weights(files.name, listed)
    return model


def _accepted(function: Any, **options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key in signature(function).parameters}

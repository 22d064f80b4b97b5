"""An image model of the transformers library as a backbone. Only the library's own code ever runs."""

from inspect import signature
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from udgcli.common.errors import InputError, some
from udgcli.networks.hub import ModelFiles, unfit_weights
from udgcli.networks.published import Published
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
    """Its features are the class token joined to the mean of the patches, or else the pooled last map."""

    def __init__(self, published: Published, model: Any, size: int) -> None:
        super().__init__(published.name, model, size, published.mean, published.std, patch_size(model))
        self.patches = (whole_patches(size, self.patch) // self.patch) ** 2
        self._forward_options = _accepted(model.forward, interpolate_pos_encoding=True)

    def feature_map(self, samples: Tensor) -> Tensor:
        outputs = self.model(pixel_values=self._inputs(samples), **self._forward_options)
        return self._channels_second(outputs.last_hidden_state)

    def pool(self, feature_map: Tensor) -> Tensor:
        if feature_map.ndim == 4:
            return self._apply_if_present("layernorm", feature_map.mean((2, 3)))
        tokens = self._models_order(feature_map)
        if tokens.shape[1] > self.patches:
            # CLIP norms its tokens only when it pools them. Registers lie between the class token and the patches.
            tokens = self._apply_if_present("post_layernorm", tokens)
            return torch.cat([tokens[:, 0], tokens[:, -self.patches :].mean(1)], dim=1)
        # SigLIP pools by attention.
        return self.model.head(tokens) if hasattr(self.model, "head") else tokens.mean(1)

    def _apply_if_present(self, layer: str, values: Tensor) -> Tensor:
        return getattr(self.model, layer)(values) if hasattr(self.model, layer) else values

    def _middle_layer(self) -> nn.Module:
        lists = [module for module in self.model.modules() if isinstance(module, nn.ModuleList)]
        return lists[0][(len(lists[0]) - 1) // 2]


def create_transformers_backbone(published: Published, size: int, load: bool) -> TransformersBackbone:
    """With `load`, it holds the weights of the recorded revision. Without, it needs no file."""
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    network, values = _architecture(published)
    # A checkpoint that was saved with a classifier has no weights for the pooler.
    options = _accepted(network.__init__, add_pooling_layer=False)
    try:
        config = network.config_class.from_dict(values)
        with torch.device("meta" if load else "cpu"):
            model = network(config, **options)
    except Exception as error:  # Each model checks its settings in its own way.
        reason = " ".join(str(error).split())
        raise InputError(f"{published.name} cannot be built from its config ({reason}). Save it again.") from None
    model = _load(published, network, config, options) if load else model
    return TransformersBackbone(published, model.train(), size)


def _architecture(published: Published) -> tuple[Any, dict[str, Any]]:
    values = {key: value for key, value in published.config.items() if key[0] != "_" and key not in _UNTRUSTED}
    kind = values["model_type"]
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


def _load(published: Published, network: Any, config: Any, options: dict[str, Any]) -> Any:
    folder = ModelFiles.locate(published.name, published.revision).weights().parent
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
        raise unfit_weights(published.name, type(error).__name__) from None
    parts = tuple(f"{name}." for name, _ in model.named_children())
    unused = [key.removeprefix(f"{model.base_model_prefix}.") for key in found["unexpected_keys"]]
    faults = {
        "of another size": [key for key, *_ in found["mismatched_keys"]],
        "missing": [key for key in found["missing_keys"] if not key.endswith(("mask_token", "num_batches_tracked"))],
        "left over": [key for key in unused if key.startswith(parts) and key.endswith("weight")],
    }
    if listed := "; ".join(f"{fault}: {some(sorted(keys), 2)}" for fault, keys in faults.items() if keys):
        raise unfit_weights(published.name, listed)
    return model


def _accepted(function: Any, **options: Any) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key in signature(function).parameters}

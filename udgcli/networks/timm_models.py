"""Any timm model as a backbone. Importing this module also registers the small CNNs with timm."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from udgcli.common.errors import InputError, some, unknown
from udgcli.networks.backbone import Backbone
from udgcli.networks.modes import evaluating
from udgcli.networks.small import SMALL_CNNS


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


class _Reached(Exception):
    """Ends a forward pass at the middle layer, carrying its output."""


class TimmBackbone(Backbone):
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, model: Any, size: int) -> None:
        super().__init__()
        self.name, self.model, self.size = name, model, size
        for key in ("mean", "std"):
            values = torch.tensor(model.pretrained_cfg.get(key, (0.5,) * 3), dtype=torch.float32)
            self.register_buffer(key, values.view(1, -1, 1, 1))
        self.channels_last_output = getattr(model, "output_fmt", "") == "NHWC"

    def _inputs(self, images: Tensor) -> Tensor:
        # Broadcasting also repeats a grey image over the three channels that published weights expect.
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def _channels_second(self, maps: Tensor) -> Tensor:
        return maps.movedim(-1, 1) if maps.ndim == 3 or self.channels_last_output else maps

    def _models_order(self, maps: Tensor) -> Tensor:
        return maps.movedim(1, -1) if maps.ndim == 3 or self.channels_last_output else maps

    def forward(self, samples: Tensor) -> Tensor:
        return self.model(self._inputs(samples))

    def feature_map(self, samples: Tensor) -> Tensor:
        return self._channels_second(self.model.forward_features(self._inputs(samples)))

    def pool(self, feature_map: Tensor) -> Tensor:
        return self.model.forward_head(self._models_order(feature_map))

    def early(self, samples: Tensor) -> Tensor:
        def stop(output: Tensor) -> Tensor:
            raise _Reached(output)

        try:
            with self._at_middle(stop):
                self(samples)
        except _Reached as reached:
            return self._channels_second(reached.args[0])
        raise ValueError(f"{self.name} never runs its middle layer")

    def late(self, middle: Tensor) -> Tensor:
        # timm has no way to start halfway. One blank image walks the early layers, and `middle` replaces its map.
        with evaluating(*self.early_modules()), self._at_middle(lambda _: self._models_order(middle)):
            return self(self.mean.new_zeros(1, 1, self.size, self.size))

    def early_modules(self) -> list[nn.Module]:
        return [self.model.get_submodule(name) for name in self._early_names]

    @cached_property
    def _early_names(self) -> list[str]:
        finished: list[str] = []
        hooks = [
            module.register_forward_hook(lambda *_, name=name: finished.append(name))
            for name, module in self.model.named_modules()
        ]
        try:
            with evaluating(self), torch.no_grad():
                self.early(self.mean.new_zeros(1, 1, self.size, self.size))
        finally:
            for hook in hooks:
                hook.remove()
        return finished

    @contextmanager
    def _at_middle(self, replace: Callable[[Tensor], Tensor]) -> Iterator[None]:
        stages = list(self.model.feature_info)
        layer = self.model.get_submodule(stages[(len(stages) - 1) // 2]["module"])
        with layer.register_forward_hook(lambda _module, _inputs, output: replace(output)):
            yield


def create_timm_backbone(name: str, size: int, download: bool) -> TimmBackbone:
    architecture = name.partition(".")[0]
    if not timm.is_model(architecture):
        hint = f"Use {', '.join(SMALL_CNNS)} or a name from timm.list_models()."
        raise unknown("backbone", name, timm.list_models(), hint)
    tags = timm.list_pretrained(f"{architecture}.*")
    if name != architecture and name not in tags:
        raise unknown("backbone", name, [architecture, *tags])
    if download and not tags:
        raise InputError(
            f"timm has no published weights for {name}. Set `pretrained: false`, or choose another backbone."
        )
    config = timm.models.get_pretrained_cfg(name)
    options: dict[str, Any] = {"img_size": size} if config is not None and config.fixed_input_size else {}
    try:
        return TimmBackbone(name, timm.create_model(name, pretrained=download, num_classes=0, **options), size)
    except (AssertionError, TypeError, ZeroDivisionError) as error:
        raise InputError(
            f"{name} cannot be built for images of {size} pixels ({error}). Change `image_size`."
        ) from None
    except Exception as error:
        if not download:
            raise
        # The hub's client raises many unrelated types.
        raise InputError(
            f"Could not fetch the weights of {name}: {str(error).strip().splitlines()[0]} "
            "Check the connection to huggingface.co, or set `pretrained` to a local .safetensors file."
        ) from None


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

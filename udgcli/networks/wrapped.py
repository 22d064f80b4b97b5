"""What the backbones of timm and transformers share: their inputs, and a split at a middle layer."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from udgcli.networks.backbone import Backbone
from udgcli.networks.modes import evaluating


def patch_size(model: nn.Module) -> int:
    """The side of the patches that the first layer cuts, which drops what is left over. 1 if it cuts none."""
    first = next((layer for layer in model.modules() if isinstance(layer, nn.Conv2d)), None)
    return first.stride[0] if first and first.kernel_size == first.stride and first.padding in ((0, 0), "valid") else 1


def whole_patches(size: int, patch: int) -> int:
    """The next side that the patches fill."""
    return math.ceil(size / patch) * patch


class _Reached(Exception):
    """Ends a forward pass at the middle layer, carrying its output."""


class Wrapped(Backbone):
    """Another library's model. Images are enlarged to a multiple of `patch`, so that it sees every pixel."""

    mean: Tensor
    std: Tensor
    channels_last_output = False

    def __init__(
        self, name: str, model: Any, size: int, mean: Sequence[float], std: Sequence[float], patch: int
    ) -> None:
        super().__init__()
        self.name, self.model, self.size, self.patch = name, model, size, patch
        self.scaling: nn.Module | None = None
        for key, values in (("mean", mean), ("std", std)):
            self.register_buffer(key, torch.tensor(values, dtype=torch.float32).view(1, -1, 1, 1))

    def scale_images_by(self, scaling: nn.Module) -> None:
        self.scaling = scaling

    def _middle_layer(self) -> nn.Module:
        raise NotImplementedError

    def _inputs(self, images: Tensor) -> Tensor:
        if self.mean.shape[1] == 1:
            images = images.mean(1, keepdim=True)
        if images.shape[-1] % self.patch:
            images = interpolate(images, whole_patches(images.shape[-1], self.patch), mode="bicubic").clamp(0, 1)
        if self.scaling is not None:
            images = self.scaling(images).expand(-1, self.mean.shape[1], -1, -1)
            return images.contiguous(memory_format=torch.channels_last)
        # Broadcasting also repeats a grey image over the three channels that published weights expect.
        return ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def _channels_second(self, maps: Tensor) -> Tensor:
        return maps.movedim(-1, 1) if maps.ndim == 3 or self.channels_last_output else maps

    def _models_order(self, maps: Tensor) -> Tensor:
        return maps.movedim(1, -1) if maps.ndim == 3 or self.channels_last_output else maps

    def _blank(self) -> Tensor:
        return self.mean.new_zeros(1, 1, self.size, self.size)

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
        # Neither library can start halfway. One blank image walks the early layers, and `middle` replaces its map.
        with evaluating(*self.early_modules()), self._at_middle(lambda _: self._models_order(middle)):
            return self(self._blank())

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
                self.early(self._blank())
        finally:
            for hook in hooks:
                hook.remove()
        return finished

    @contextmanager
    def _at_middle(self, replace: Callable[[Tensor], Tensor]) -> Iterator[None]:
        with self._middle_layer().register_forward_hook(lambda _module, _inputs, output: replace(output)):
            yield

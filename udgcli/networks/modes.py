"""Temporary changes to how modules run."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

from udgcli.common.seeds import derive_seed


@contextmanager
def evaluating(*modules: nn.Module) -> Iterator[None]:
    """Evaluation mode, after which every layer returns to the mode that it had."""
    layers = {layer: layer.training for module in modules for layer in module.modules()}
    for layer in layers:
        layer.training = False
    try:
        yield
    finally:
        # Models like LeViT cache what they derive from their weights, and forget it only here.
        for module in modules:
            module.train()
        for layer, was_training in layers.items():
            layer.training = was_training


@contextmanager
def norm_momentum(module: nn.Module, momentum: float | None) -> Iterator[None]:
    """BatchNorm's running statistics stand still at 0, and are a plain mean at None."""
    layers = {layer: layer.momentum for layer in batch_norms(module)}
    for layer in layers:
        layer.momentum = momentum
    try:
        yield
    finally:
        for layer, earlier in layers.items():
            layer.momentum = earlier


def batch_norms(module: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in module.modules() if isinstance(layer, _BatchNorm)]


@contextmanager
def seeded_weights(seed: int, part: str) -> Iterator[None]:
    """Modules built inside draw their weights from the stream of this part, and disturb no other."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, "weights", part))
        yield


@contextmanager
def exact_float32() -> Iterator[None]:
    """cuDNN rounds float32 convolutions to TF32 by default, so a GPU's vectors would differ from a CPU's."""
    earlier, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = earlier

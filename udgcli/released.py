"""Functions and classes of version 0.1 under their old signatures. Their old modules point here."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from udgcli.datasets.store import Column, Store
from udgcli.modalities import MODALITIES
from udgcli.settings import Settings
from udgcli.settings.resolved import Views
from udgcli.stages.workspace import Run, check_name

if TYPE_CHECKING:
    import numpy as np
    import torch

    from udgcli.augment.policies import Policy
    from udgcli.networks.scaling import TableScaling


def check_method(name: str, settings: Settings, processes: int = 1) -> None:
    check_name(name, settings)


def read_new_samples(
    source: Any,
    kind: str,
    shape: Sequence[int],
    columns: Sequence[Column],
    reading: dict[str, Any],
    skip_unreadable: bool = False,
) -> Iterator[tuple[list[str], "np.ndarray"]]:
    return MODALITIES[kind].read_new(source, shape, columns, reading, skip_unreadable)


def make_policy(settings: Settings, scaling: "TableScaling | None") -> "Policy":
    from udgcli.networks.encoder import EncoderSpec

    views = Views(
        augment=settings.augment,
        augment_exclude=list(settings.augment_exclude),
        flip=settings.flip is True,
        max_rotation=None if settings.max_rotation == "auto" else settings.max_rotation,
    )
    encoder = EncoderSpec(backbone=settings.backbone, shape=[], scaling=scaling)
    return MODALITIES["table" if scaling else "images"].policy(views, encoder)


def __getattr__(name: str) -> type:
    if name != "Model":
        raise AttributeError(name)
    from udgcli.stages.resolve import run_spec
    from udgcli.training.learner import Learner

    class Model(Learner):
        def __init__(
            self, name: str, settings: Settings, store: Store, target: str, seed: int, device: "torch.device"
        ) -> None:
            super().__init__(run_spec(Run(name, target, seed), settings, store, device), store)

    return globals().setdefault("Model", Model)

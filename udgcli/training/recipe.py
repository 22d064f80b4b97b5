"""Resolving every `auto` from the data and the machine."""

import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

from udgcli.augment.policies import IMAGE_POLICIES, TABLE_POLICIES, Policy
from udgcli.common.errors import InputError
from udgcli.common.ranks import world_size
from udgcli.networks.factory import MLP
from udgcli.networks.inputs import TableScaling
from udgcli.networks.small import SMALL_CNNS
from udgcli.settings import Settings
from udgcli.training.devices import choose_precision

SMALL_IMAGE = 40
PRETRAINED_BACKBONE = "resnet18.a1_in1k"
SGD_FACTOR = 30
# Compiling takes up to a minute, which only a long run on CUDA wins back. On the CPU it was slower than eager mode.
COMPILE_FROM_STEPS = 20_000


def resolve(settings: Settings, shape: Sequence[int], rows: int, device: torch.device) -> Settings:
    """The settings as they will run on `rows` training samples of this shape."""
    is_table, is_small = settings.is_table, shape[-1] <= SMALL_IMAGE
    backbone = settings.backbone
    if backbone == "auto":
        backbone = MLP if is_table else "strided_cnn" if is_small else "edge_cnn"
        backbone = PRETRAINED_BACKBONE if settings.pretrained and not is_table else backbone
    is_gentle = settings.pretrained and not _is_imagenet_resnet(settings, backbone)
    rate = 1e-4 if is_gentle else 3e-3 if backbone in (MLP, *SMALL_CNNS) else 1e-3
    photo = "photo-mild" if backbone == "edge_cnn" else "photo"
    batch_size = min(settings.batch_size, rows) // world_size() * world_size()
    steps = settings.epochs * (rows // max(batch_size, 1)) if settings.epochs else settings.steps
    choices: dict[str, Any] = {
        "backbone": backbone,
        "learning_rate": rate * (SGD_FACTOR if settings.optimizer == "sgd" else 1),
        "augment": "table-drift" if is_table else "general" if is_small or settings.is_digits else photo,
        "flip": settings.dataset == "images",
        "device": device.type,
        "precision": choose_precision(settings.precision, device, is_table),
        "compile": device.type == "cuda" and not is_table and steps >= COMPILE_FROM_STEPS and _can_compile(),
    }
    if not is_table:
        choices |= {"image_size": shape[-1], "channels": shape[0]}
    chosen = {key: value for key, value in choices.items() if getattr(settings, key) == "auto"}
    return settings.model_copy(update={**chosen, "batch_size": batch_size, "steps": steps})


def _is_imagenet_resnet(settings: Settings, backbone: str) -> bool:
    """The one pretrained network whose rate has been measured. Others, such as transformers, may not survive it."""
    return settings.pretrained is True and backbone == PRETRAINED_BACKBONE


def first_release_choices(given: Settings, resolved: Settings) -> dict[str, Any]:
    """Where `auto` meant something else in the first release, whose checkpoints must still resume."""
    earlier: dict[str, Any] = {}
    if given.backbone == "auto" and resolved.backbone == "edge_cnn":
        earlier["backbone"] = "strided_cnn4"
    if given.augment == "auto" and resolved.augment in ("photo-mild", "table-drift"):
        earlier["augment"] = resolved.augment.partition("-")[0]
    if given.learning_rate == "auto" and _is_imagenet_resnet(given, resolved.backbone):
        earlier["learning_rate"] = float(resolved.learning_rate) / 10
    return earlier


def _can_compile() -> bool:
    return find_spec("triton") is not None and shutil.which("gcc") is not None


def make_policy(settings: Settings, scaling: TableScaling | None) -> Policy:
    """The views' policy under resolved settings."""
    policies = TABLE_POLICIES if scaling else IMAGE_POLICIES
    if settings.augment not in policies:
        kind = "a table" if scaling else "images"
        raise InputError(
            f"The policy {settings.augment} is not for {kind}. Set `augment` to one of: {', '.join(policies)}."
        )
    if scaling:
        return TABLE_POLICIES[settings.augment].adjusted(settings.augment_exclude, np.array(scaling.column))
    rotation = None if settings.max_rotation == "auto" else settings.max_rotation
    flip = settings.flip is True and settings.augment != "none"
    return IMAGE_POLICIES[settings.augment].adjusted(settings.augment_exclude, flip, rotation)

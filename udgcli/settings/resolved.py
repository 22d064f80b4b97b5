"""The parts of a run's specification that come from the settings. No `auto` is left in them."""

from typing import Literal

from udgcli.settings.base import Group
from udgcli.settings.evaluation import ScalingSettings
from udgcli.settings.schema import DiscoverySettings


class Network(ScalingSettings):
    backbone: str
    pretrained: bool | str
    input_size: int | None
    """None for the samples as they are stored."""
    is_trained: bool
    device: str
    precision: str
    """With the device, of a frozen backbone's features."""


class Views(Group):
    augment: str
    augment_exclude: list[str]
    flip: bool
    max_rotation: float | None
    """None for the policy's own."""


class Training(Views, DiscoverySettings):
    steps: int
    batch_size: int
    optimizer: Literal["adamw", "adam", "sgd"]
    learning_rate: float
    learning_rate_warmup: float
    weight_decay: float
    precision: Literal["float32", "bfloat16", "float16"]
    compile: bool
    checkpoint_seconds: float

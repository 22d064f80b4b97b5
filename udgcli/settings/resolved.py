"""The parts of a run's specification that come from the settings. Nothing is left to choose in them."""

from typing import Literal

from udgcli.settings.base import Group
from udgcli.settings.evaluation import ScalingSettings
from udgcli.settings.schema import DiscoverySettings, Optimizer


class Network(ScalingSettings):
    backbone: str
    pretrained: bool | str
    input_size: int | None
    """None for the samples as they are stored."""
    normalize: Literal["auto", "image", "none"] = "auto"
    """auto is the backbone's own."""
    output_stride: int | None = None
    zero_init_last: bool = True
    test_crop: float = 1.0
    is_trained: bool
    is_frozen: bool = False
    """Whether the backbone is a trunk, on whose cached features a small network is trained."""
    device: str
    precision: str
    """With the device, of a frozen backbone's features."""


class Views(Group):
    augment: str
    augment_exclude: list[str]
    flip: bool
    max_rotation: float | None
    """None for the policy's own."""
    randaugment_operations: int = 5


class Training(Views, DiscoverySettings):
    steps: int
    batch_size: int
    sites_per_batch: int | None = None
    """None for batches from all sites."""
    optimizer: Optimizer
    learning_rate: float
    learning_rate_warmup: float
    learning_rate_hold: float = 0.0
    weight_decay: float
    local_crops: int = 0
    precision: Literal["float32", "bfloat16", "float16"]
    compile: bool | Literal["graphs"]
    checkpoint_seconds: float

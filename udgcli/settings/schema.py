"""The flat set of settings that params.yaml holds."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from udgcli.settings.backbones import is_published
from udgcli.settings.base import Auto, Count, Group, Items, Positive, Share, SomeItems, Weight
from udgcli.settings.data import (
    DataSettings,
    GraphSettings,
    SeriesSettings,
    SourceSettings,
    TableSettings,
    TextSettings,
)
from udgcli.settings.evaluation import ProbeSettings, ScalingSettings
from udgcli.settings.options import MethodSections, SclSettings

NO_TARGET = "none"
DEVICE_NAMES = r"auto|cpu|mps|cuda(:\d+)?"
Optimizer = Literal["adamw", "adam", "sgd", "muon"]
Operation = Literal[
    "crop", "rotate", "shear", "shift", "flip", "brightness", "contrast", "colour", "grey", "light",
    "noise", "blur", "erase", "invert", "solarize", "edges", "posterize", "sharpness", "autocontrast", "equalize",
    "swap", "drift", "neighbours", "dropout", "drop_nodes", "drop_edges", "mask", "subgraph",
    "gain", "offset", "drop_channels",
]  # fmt: skip


def _check_target(target: str) -> str:
    parts = target.split("+")
    if not all(re.fullmatch(r"[A-Za-z0-9_]+", part) for part in parts):
        raise ValueError(
            "a target is a domain's slug (letters, digits and _), or several joined by +. "
            "`udg prepare-data -S targets=none` prints the slugs"
        )
    if len(parts) > 1 and (NO_TARGET in parts or len(set(parts)) < len(parts)):
        raise ValueError("join only different domains with +")
    return target


def _check_device(device: str) -> str:
    if not re.fullmatch(DEVICE_NAMES, device):
        raise ValueError("it should be auto, cpu, mps, cuda or cuda:N")
    return device


def _check_stride(stride: int) -> int:
    if stride not in (8, 16, 32):
        raise ValueError("it should be 8, 16 or 32")
    return stride


class GridSettings(Group):
    title = "Grid"

    methods: SomeItems[str] = ["scl", "domclp", "simclr", "untrained"]
    """Methods (see `udg list`) and variants. The grid has one run for each method, target and seed."""
    variants: dict[str, dict[str, Any]] = {}
    """Named methods with their own network, training or probe settings: {strong: {method: scl, lambda2: 4}}."""
    targets: SomeItems[Annotated[str, AfterValidator(_check_target)]] = ["warped"]
    """Held-out domains. a+b holds two out together; none trains on every domain."""
    seeds: SomeItems[Annotated[int, Field(ge=0)]] = [0]
    """Use three or more to tell a gain from noise."""


class NetworkSettings(Group):
    title = "Network"

    backbone: str = "auto"
    """auto, a small network (edge_cnn, mlp, gin, ...), a timm name, or a Hugging Face id or folder."""
    pretrained: bool | str = False
    """false, true (the backbone's published weights) or a .safetensors file."""
    input_size: Auto | Annotated[int, Field(ge=8, le=1024)] = "auto"
    """The side at which the network sees the stored images. auto: as stored, or a published model's own."""
    freeze: bool = False
    """Train only a small network, on the backbone's cached features. `backbone: auto` is then DINOv2, or E5."""
    normalize: Literal["auto", "image", "none"] = "auto"
    """How images are scaled: auto (the backbone's own way), image (each to mean 0, standard deviation 1) or none."""
    output_stride: Auto | Annotated[int, AfterValidator(_check_stride)] = "auto"
    """How far a timm backbone shrinks the image. 16 keeps a ResNet's last stage at full resolution."""
    zero_init_last: bool = True
    """timm starts each ResNet block's last norm layer at zero. false starts it at one, as torchvision does."""
    test_crop: Annotated[float, Field(ge=0.25, le=1)] = 1.0
    """Outside training, the network sees this central fraction of each side. 0.875 is 224 pixels of 256."""


IMAGE_NETWORK_SETTINGS = ("normalize", "output_stride", "zero_init_last", "test_crop")


class TrainingSettings(Group):
    title = "Training, shared by all methods"

    steps: Count = 500
    """A run's length in batches."""
    epochs: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """A run's length in passes over the training rows. It overrides `steps`, except udg's `-S steps`."""
    batch_size: Annotated[int, Field(ge=2, le=65_536)] = 256
    """Rows in a batch, over all processes; capped at the training rows."""
    sites_per_batch: Literal["auto", "all"] | Count = "auto"
    """How many sites fill a batch, or all. auto: 2 for the methods that use domains, where there are over 10 sites."""
    optimizer: Optimizer = "adamw"
    """adamw, adam, muon (AdamW outside the backbone's matrices) or sgd (momentum 0.9, 30 times the automatic rate)."""
    learning_rate: Auto | Positive = "auto"
    """The peak rate. auto: 3e-3 for the small networks, 1e-3 for others, 1e-4 for pretrained ones but ResNet-18."""
    learning_rate_warmup: Share = 0.1
    """Fraction of the run over which the rate rises. It then falls along a cosine."""
    learning_rate_hold: Share = 0.0
    """Fraction of the run for which the rate stays at its peak before it falls."""
    weight_decay: Weight = 1e-4
    """Applied to weight matrices, not to biases or norm layers."""
    augment: str = "auto"
    """The policy (see `udg list`) that makes views, the augmented copies of a sample. FILE.py:NAME is your own."""
    augment_exclude: Items[Operation] = []
    """Operations to leave out of the policy, such as [solarize]."""
    flip: Auto | bool = "auto"
    """Mirror half of the views. auto: true for `dataset: images`. Turn it off for digits and text."""
    max_rotation: Auto | Annotated[float, Field(ge=0, le=180)] = "auto"
    """The views' largest rotation in degrees. auto: the policy's own."""
    randaugment_operations: Annotated[int, Field(ge=1, le=20)] = 5
    """How many operations the two RandAugment policies draw for a view."""
    local_crops: Annotated[int, Field(ge=0, le=16)] = 0
    """Further views of 8 to 35% of an image at half the size, as positives of the two large ones."""


class DiscoverySettings(Group):
    title = "Domain discovery, for sources without domain labels"

    discover_domains: Annotated[int, Field(ge=0, le=1000)] = 0
    """Cluster this many domains for the domain-aware methods. 0 uses the data's own."""
    discovery_features: Literal["style", "backbone"] = "style"
    """What is clustered: style (channel statistics of the early feature map) or backbone (its output, as in DDM)."""
    discovery_warmup: Share = 0.1
    """Fraction of the run before the first clustering."""
    discovery_interval: Annotated[float, Field(gt=0, le=1)] = 0.05
    """Fraction of the run between clusterings."""
    discovery_margin: Literal["farthest", "second"] = "second"
    """The centre that a row's nearest one must clearly beat: second (nearest) or farthest."""


class MachineSettings(Group):
    title = "Machine"

    device: Annotated[str, AfterValidator(_check_device)] = "auto"
    """auto (CUDA, then MPS, then the CPU), cpu, mps, cuda or cuda:N."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """Of training. auto: half precision for image networks where the hardware has it."""
    compile: Literal["auto", "graphs"] | bool = "auto"
    """true compiles the backbone, and graphs a whole step for CUDA to replay. auto: true on CUDA from 20,000 steps."""
    processes: Annotated[int, Field(ge=1, le=1024)] = 1
    """Above 1, training runs under torchrun, one process for each GPU."""
    checkpoint_seconds: Weight = 60.0
    """The time between saves of the resume state."""
    keep_features: bool = True
    """false: `udg run` drops a run's features once scored. Reports lose two figures, and new probes extract again."""
    track_code: bool = True
    """Rerun a stage when udg's code for it changes. Turn it off to keep results across an upgrade."""


class Settings(
    MethodSections,
    ProbeSettings,
    SclSettings,
    MachineSettings,
    DiscoverySettings,
    TrainingSettings,
    ScalingSettings,
    NetworkSettings,
    SourceSettings,
    GridSettings,
):
    """Every setting. Pydantic orders fields from the last base to the first."""

    def as_dict(self) -> dict[str, Any]:
        """Plain values under the keys of params.yaml."""
        values = self.model_dump(mode="json", by_alias=True)
        return values | {"variants": values["variants"] or None}

    def method_of(self, name: str) -> str:
        """The built-in method or FILE.py:NAME that a name in `methods` stands for."""
        return self.variants[name]["method"] if name in self.variants else name

    def of(self, name: str) -> "Settings":
        """The settings of one name in `methods`: a variant's own values, and these for the rest."""
        own = {key: value for key, value in self.variants.get(name, {}).items() if key not in ("method", "options")}
        if "steps" in own:
            own.setdefault("epochs", None)
        for key in own.keys() & SECTIONS:
            own[key] = self.as_dict()[key] | own[key]
        return Settings.model_validate(self.as_dict() | own) if own else self

    @property
    def largest_auto_size(self) -> int:
        return 224 if self.pretrained or self.freeze or is_published(self.backbone) else 64


GROUPS: tuple[type[Group], ...] = (
    GridSettings, DataSettings, TableSettings, GraphSettings, SeriesSettings, TextSettings, NetworkSettings,
    ScalingSettings, TrainingSettings, DiscoverySettings, MachineSettings, SclSettings, ProbeSettings, MethodSections,
)  # fmt: skip


def flatten(values: dict[str, Any]) -> dict[str, Any]:
    """Turn method sections and variants into dotted keys, as `-S` spells them."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict) and _NESTED.fullmatch(key):
            flat |= flatten({f"{key}.{name}": inner for name, inner in value.items()})
        else:
            flat[key] = value
    return flat


SECTIONS = tuple(field.alias or name for name, field in MethodSections.model_fields.items())
_SECTION = "|".join(SECTIONS)
_NESTED = re.compile(rf"{_SECTION}|variants(\.[^.]+(\.(options|{_SECTION}))?)?")

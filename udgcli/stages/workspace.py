"""Where a project's files lie, and which runs its grid holds."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

from udgcli.common.errors import InputError, unknown
from udgcli.common.files import exclusive, hash_json
from udgcli.common.user_code import is_user_code
from udgcli.evaluation.tasks import TASKS
from udgcli.methods.registry import METHODS, RAW, method_entry
from udgcli.modalities import FROZEN, MODALITIES, Modality
from udgcli.settings import Settings
from udgcli.settings.backbones import is_published

RunStage = Literal["pretrain", "extract", "probe"]
RUN_STAGES: tuple[RunStage, ...] = ("pretrain", "extract", "probe")


def modality_of(settings: Settings, method: str = "scl") -> Modality:
    """What a run under these settings trains on."""
    modality = MODALITIES[settings.dataset]
    # A published model that takes no step is frozen, whether or not that was asked for.
    is_frozen = settings.freeze or (not method_entry(method).trains and is_published(settings.backbone))
    return FROZEN if is_frozen and modality.has_pixels and method != RAW else modality


def check_name(name: str, settings: Settings, images_only: str = "") -> None:
    """Refuse a name in `methods` for what can be seen from the settings alone."""
    if is_user_code(name):
        raise InputError(f"Give {name} a name, as in `variants: {{mine: {{method: '{name}'}}}}`, and list that name.")
    if name not in METHODS and name not in settings.variants:
        raise unknown("method", name, [*METHODS, *settings.variants])
    method, own = settings.method_of(name), settings.of(name)
    modality, stored = modality_of(own, method), MODALITIES[settings.dataset]
    if not modality.has_pixels and (reason := images_only or method_entry(method).images_only):
        raise InputError(f"{name} cannot run on {modality.noun}: {reason}. Take it out of `methods`.")
    if not stored.has_pixels and (own.freeze or own.input_size != "auto"):
        raise InputError(f"`freeze` and `input_size` are for images, and not for {stored.noun}. Leave them out.")
    TASKS[own.task].metric(own.metric)
    if stored.has_pixels and own.features == "joined" and modality is not FROZEN:
        raise InputError(f"`features: joined` would hold every pixel in {name}. It is for tables and `freeze: true`.")


@dataclass(frozen=True)
class Run:
    method: str
    """A built-in method's name, or a variant's."""
    target: str
    seed: int

    @property
    def key(self) -> str:
        key = f"{self.method}-{self.target}-{self.seed}"
        # A folder's name has 255 bytes at most, which a target of dozens of sites would pass.
        return key if len(key) <= 245 else f"{self.method}-{hash_json(self.target)}-{self.seed}"


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    out: Path
    data: Path
    flags: str = ""
    """The user's own --params, -S, --out and --data, quoted, for the commands that messages suggest."""

    def __post_init__(self) -> None:
        for name in self.settings.methods:
            check_name(name, self.settings)

    @property
    def grid(self) -> list[Run]:
        return [Run(*cell) for cell in product(self.settings.methods, self.settings.targets, self.settings.seeds)]

    def folder(self, stage: RunStage, run: Run) -> Path:
        return self.out / stage / run.key

    def command(self, stage: str, run: Run | None = None) -> str:
        cell = f" --method {run.method} --target {run.target} --seed {run.seed}" if run else ""
        return f"`udg {stage}{cell} {self.flags}".rstrip() + "`"

    def lock(self, name: str) -> AbstractContextManager[None]:
        # Outside the stages' folders, which DVC hashes.
        return exclusive(self.out / ".locks" / name, name)

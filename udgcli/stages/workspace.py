"""Where a project's files lie, and which runs its grid holds."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from udgcli.common.errors import InputError, unknown
from udgcli.common.files import exclusive, hash_json
from udgcli.common.user_code import is_user_code
from udgcli.evaluation.tasks import TASKS
from udgcli.kinds import KINDS, Kind, kind_named
from udgcli.records import RunStage
from udgcli.settings import Settings
from udgcli.settings.backbones import is_published
from udgcli.settings.methods import METHODS, RAW, method_entry

RUN_STAGES: tuple[RunStage, ...] = ("pretrain", "extract", "probe")


SHARED_VIEWS = {
    "neighbours": "The sample and one of the ten nearest of its domain, each with dropout (tables, frozen features)",
    "none": "Both views are the sample itself",
}


def view_summaries() -> dict[str, str]:
    """One line on each policy."""
    return {name: line for kind in KINDS.values() for name, line in kind.views.items()} | SHARED_VIEWS


def is_frozen(settings: Settings, method: str) -> bool:
    """Whether a run of this built-in method or FILE.py:NAME sees a trunk's features in place of the samples."""
    if method == RAW or not kind_named(settings.dataset).trunk:
        return False
    # A published model that takes no step is frozen, whether or not that was asked for.
    return settings.freeze or (not method_entry(method).trains and is_published(settings.backbone))


def check_name(name: str, settings: Settings, images_only: str = "") -> None:
    """Refuse a name in `methods` for what can be seen from the settings alone."""
    if is_user_code(name):
        raise InputError(f"Give {name} a name, as in `variants: {{mine: {{method: '{name}'}}}}`, and list that name.")
    if name not in METHODS and name not in settings.variants:
        raise unknown("method", name, [*METHODS, *settings.variants])
    method, own = settings.method_of(name), settings.of(name)
    reason = images_only or method_entry(method).images_only
    kind_named(own.dataset).check(name, own, is_frozen(own, method), reason)
    TASKS[own.task].metric(own.metric)
    if own.augment not in ("auto", *view_summaries()) and not is_user_code(own.augment):
        policies = ", ".join(view_summaries())
        raise InputError(f"The setting augment cannot be '{own.augment}'. Use auto, {policies} or FILE.py:NAME.")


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
    def kind(self) -> Kind:
        return kind_named(self.settings.dataset)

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
        return exclusive(self.out / ".locks" / name, name, remedy="Wait for it, or choose another --out.")

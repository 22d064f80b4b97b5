"""Where a project's files lie, and which runs its grid holds."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Literal

from udgcli.common.files import exclusive
from udgcli.methods.registry import check_method
from udgcli.settings import Settings

RunStage = Literal["pretrain", "extract", "probe"]


@dataclass(frozen=True)
class Run:
    method: str
    target: str
    seed: int

    @property
    def key(self) -> str:
        return f"{self.method}-{self.target}-{self.seed}"


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    out: Path
    data: Path
    flags: str = ""
    """The user's own --params, -S, --out and --data, quoted, for the commands that messages suggest."""

    def __post_init__(self) -> None:
        for method in self.settings.methods:
            check_method(method, self.settings)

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

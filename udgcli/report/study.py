"""What a report is made from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from udgcli.datasets.store import Store
from udgcli.methods.registry import method_entry
from udgcli.settings import Settings
from udgcli.settings.schema import NO_TARGET

SCORE_COLUMNS = [
    "dataset", "method", "target", "seed", "features", "probe", "label_fraction", "fold", "domain", "role",
    "accuracy", "balanced_accuracy", "n",
]  # fmt: skip


@dataclass(frozen=True)
class RunResult:
    key: str
    method: str
    target: str
    seed: int
    trained: dict[str, Any]
    """run.json"""
    probed: dict[str, Any]
    """scores.json"""
    weights: Path
    history: Path
    layers: dict[str, Path]
    probe: Path
    confusion: Path


@dataclass(frozen=True)
class Study:
    """The finished runs of a grid, in the grid's order, and the keys of the others."""

    settings: Settings
    store: Store
    runs: list[RunResult]
    missing: list[str]

    @cached_property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(run.method for run in self.runs))

    @property
    def controls(self) -> list[str]:
        return [method for method in self.methods if not method_entry(method).trains]

    @property
    def headline(self) -> dict[str, Any]:
        """The layer, probe and label fraction of the main score."""
        return self.runs[0].probed["headline"]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of results.csv."""
        rows = [
            {"dataset": self.store.meta.dataset, "method": run.method, "target": run.target, "seed": run.seed, **row}
            for run in self.runs
            for row in run.probed["scores"]
        ]
        return pd.DataFrame(rows, columns=SCORE_COLUMNS).astype({"accuracy": float, "balanced_accuracy": float})

    @cached_property
    def headline_scores(self) -> pd.DataFrame:
        return self.select(**self.headline)

    def select(self, **values: Any) -> pd.DataFrame:
        return self.scores[(self.scores[list(values)] == pd.Series(values)).all(axis=1)]

    def target_name(self, target: str) -> str:
        """The real names behind a target's slugs."""
        return NO_TARGET if target == NO_TARGET else " + ".join(self.store.target_domains(target))

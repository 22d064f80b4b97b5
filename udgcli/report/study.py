"""What a report is made from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from udgcli.datasets.store import Store
from udgcli.methods.registry import method_entry
from udgcli.settings import Settings
from udgcli.settings.schema import NO_TARGET

SCORE_COLUMNS = [
    "dataset", "method", "target", "seed", "features", "probe", "label_fraction", "fold", "domain", "role",
    "accuracy", "balanced_accuracy", "n",
]  # fmt: skip
ROLE_NAMES = {"validation": "Validation", "id": "ID", "ood": "OOD"}
PROBE_NAMES = {"linear": "linear", "knn": "kNN"}


def where(frame: pd.DataFrame, **values: Any) -> pd.DataFrame:
    return frame[np.logical_and.reduce([frame[column] == value for column, value in values.items()])]


def percent(fraction: float) -> str:
    return f"{100 * fraction:.4g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class RunResult:
    key: str
    method: str
    target: str
    seed: int
    trained: dict[str, Any]
    """run.json"""
    probed: dict[str, Any]
    """scores.json, without its scores."""
    scores: pd.DataFrame
    weights: Path
    history: Path
    layers: dict[str, Path]
    probe: Path | None
    confusion: Path | None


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
        frames = [
            run.scores.assign(dataset=self.store.meta.dataset, method=run.method, target=run.target, seed=run.seed)
            for run in self.runs
            if len(run.scores)
        ]
        empty = pd.DataFrame(columns=SCORE_COLUMNS).astype({"accuracy": float, "balanced_accuracy": float})
        return pd.concat(frames, ignore_index=True)[SCORE_COLUMNS] if frames else empty

    @cached_property
    def headline_scores(self) -> pd.DataFrame:
        return self.select(**self.headline)

    def select(self, **values: Any) -> pd.DataFrame:
        return where(self.scores, **values)

    @property
    def headline_words(self) -> str:
        layer, probe, fraction = (self.headline[key] for key in ("features", "probe", "label_fraction"))
        return f"{PROBE_NAMES[probe]} probe on the {layer} layer with {percent(fraction)} of the source labels"

    def target_name(self, target: str) -> str:
        """The real names behind a target's slugs."""
        return NO_TARGET if target == NO_TARGET else " + ".join(self.store.target_domains(target))

"""What a report is made from."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from udgcli.common.text import counted
from udgcli.datasets.store import Store
from udgcli.encoders.spec import EncoderSpec
from udgcli.evaluation.metrics import METRICS
from udgcli.evaluation.tasks import TASKS, Task
from udgcli.kinds import KINDS, Kind
from udgcli.records import Headline, Probed, Trained
from udgcli.report.toolkit.measure import ACCURACY, Measure
from udgcli.settings.evaluation import FINETUNE
from udgcli.settings.methods import RAW, method_entry
from udgcli.settings.schema import NO_TARGET, GridSettings

SCORE_COLUMNS = [
    "dataset", "method", "target", "seed", "features", "probe", "label_fraction", "fold", "domain", "role",
    "accuracy", "balanced_accuracy", "n",
]  # fmt: skip
PER_CLASS = "labels_per_class"
ROLE_NAMES = {"validation": "Validation", "id": "ID", "ood": "OOD"}
ROLES = {"validation": "Validation", "id": "ID", "cv": "CV", "ood": "OOD"}
"""With cross-validation, which few grids have. The last one that a grid has ranks its methods."""
REMEDY = "Run `udg run`."
SUPERVISED = "supervised"


def where(frame: pd.DataFrame, **values: Any) -> pd.DataFrame:
    return frame[np.logical_and.reduce([frame[column] == value for column, value in values.items()])]


def percent(fraction: float) -> str:
    return f"{100 * fraction:.4g}%"


@dataclass(frozen=True)
class RunResult:
    key: str
    method: str
    """A built-in method's name, or a variant's."""
    target: str
    seed: int
    trained: Trained
    probed: Probed
    """Without its scores."""
    scores: pd.DataFrame
    weights: Path
    history: Path
    layers: dict[str, Path]
    probe: Path | None
    confusion: Path | None
    held_out: Path | None = None

    @property
    def base(self) -> str:
        """The built-in method or FILE.py:NAME that ran."""
        return self.trained.base_method

    @property
    def is_control(self) -> bool:
        """Whether it took no training step."""
        return not method_entry(self.base).trains

    @property
    def is_supervised(self) -> bool:
        """Whether its headline is plain supervised training: `untrained`, fine-tuned."""
        return self.base == "untrained" and self.headline["probe"] == FINETUNE

    @property
    def is_pretrained(self) -> bool:
        """Whether its backbone started from weights that other data had shaped."""
        return bool(self.trained.settings.pretrained)

    @property
    def encoder(self) -> EncoderSpec:
        return EncoderSpec.model_validate(self.trained.encoder)

    @property
    def is_frozen(self) -> bool:
        """Whether its encoder takes a backbone's cached features, and no samples."""
        return bool(self.trained.encoder.get("trunk"))

    @property
    def backbone(self) -> str:
        """Without the folders above a local model. Empty where there is no network."""
        name = self.trained.settings.backbone.removeprefix("local-dir:")
        if self.base == RAW:
            return ""
        is_path = Path(name).is_absolute() or name[0] in ".~"
        return Path(name).name if is_path else name

    @property
    def headline(self) -> Headline:
        """The layer, probe and amount of labels of its main score."""
        return self.probed.headline

    @property
    def layer(self) -> str:
        """The headline's."""
        return self.headline["features"]

    @property
    def labels(self) -> str:
        """The headline's amount of labels, in words."""
        if count := self.headline.get("labels_per_class"):
            return f"{counted(count, 'label')} for each class and domain"
        return f"{percent(self.headline['label_fraction'])} of the source labels"


@dataclass(frozen=True)
class Study:
    """The finished runs of a grid, in the grid's order, and the keys of the others."""

    settings: GridSettings
    store: Store
    runs: list[RunResult]
    missing: list[str]
    source: str = ""
    """The name of the user's file or folder."""

    @cached_property
    def first_runs(self) -> dict[str, RunResult]:
        """One run of each method, for what its runs have in common."""
        first: dict[str, RunResult] = {}
        for run in self.runs:
            first.setdefault(run.method, run)
        return first

    @property
    def methods(self) -> list[str]:
        return list(self.first_runs)

    @property
    def controls(self) -> list[str]:
        return [method for method, run in self.first_runs.items() if run.is_control]

    @property
    def task(self) -> Task:
        """What the labels are."""
        return TASKS[self.store.meta.task]

    @property
    def kind(self) -> Kind:
        """What the stored samples are."""
        return KINDS[self.store.meta.dataset]

    @cached_property
    def measure(self) -> Measure:
        """What ranks the methods: the first one's `metric`."""
        return self.measure_of(self.task.metric(self.runs[0].probed.metric).name)

    def measure_of(self, name: str) -> Measure:
        """Any metric that results.csv has."""
        return Measure.of(METRICS[name], self.scores[name])

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of results.csv. A metric has a column where some run was scored by it."""
        frames = [
            run.scores.assign(dataset=self.store.meta.dataset, method=run.method, target=run.target, seed=run.seed)
            for run in self.runs
            if len(run.scores)
        ]
        scores = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
        added = [metric.name for metric in self.task.metrics if scores.empty or metric.name in scores]
        if any(PER_CLASS in run.headline for run in self.runs):
            added.append(PER_CLASS)
        scores = scores.reindex(columns=list(dict.fromkeys(SCORE_COLUMNS + added)))
        types = dict.fromkeys(METRICS, "float64") | {PER_CLASS: "Int64"}
        return scores.astype({name: types[name] for name in scores if name in types})

    @cached_property
    def headline_rows(self) -> pd.DataFrame:
        """Each method's rows under its own headline."""
        return pd.concat(where(self.select(method=name), **run.headline) for name, run in self.first_runs.items())

    @cached_property
    def headline_scores(self) -> pd.DataFrame:
        """The headline's rows on which the metric is defined."""
        return self.headline_rows.dropna(subset=self.measure.name)

    @cached_property
    def floor_scores(self) -> pd.DataFrame:
        """The scores of giving every sample one answer, as if that were a method. Accuracy needs none to be read."""
        cells = {(run.target, run.seed): run.probed.floor for run in self.runs if run.probed.floor}
        rows = [
            {"method": self.task.floor_title, "target": target, "seed": seed, **row}
            for (target, seed), floor in cells.items()
            for row in floor
            if row[self.measure.name] is not None and self.measure != ACCURACY
        ]
        return pd.DataFrame(rows, columns=self.scores.columns).astype(dict.fromkeys(self.metrics, float))

    @property
    def metrics(self) -> list[str]:
        """The task's metrics that results.csv has."""
        return [metric.name for metric in self.task.metrics if metric.name in self.scores]

    @cached_property
    def roles(self) -> list[str]:
        """Those that have a headline score, in the order of ROLES."""
        return [role for role in ROLES if role in set(self.headline_scores.role)]

    @property
    def tested_roles(self) -> list[str]:
        """The roles on which nothing was chosen."""
        return [role for role in self.roles if role != "validation"]

    def select(self, **values: Any) -> pd.DataFrame:
        return where(self.scores, **values)

    @property
    def headline_words(self) -> str:
        def shared(words: list[str], noun: str) -> str:
            return words[0] if len(set(words)) == 1 else f"method's own {noun}"

        runs = self.first_runs.values()
        probe = shared([f"{self.task.probe_title(run.headline['probe'])} probe" for run in runs], "probe")
        labels = shared([run.labels for run in runs], "amount of labels").replace("method's", "its")
        return f"{probe} on the {shared([f'{run.layer} layer' for run in runs], 'layer')} with {labels}"

    def target_name(self, target: str) -> str:
        """The real names behind a target's slugs."""
        return NO_TARGET if target == NO_TARGET else " + ".join(self.store.target_domains(target))

    def name_under(self, probe: str, method: str) -> str:
        """A method's name beside this probe's scores."""
        run = self.first_runs.get(method)
        if run is None or run.base != "untrained" or run.is_supervised == (probe == FINETUNE):
            return method
        if method == SUPERVISED:
            return f"frozen {Path(run.backbone).name}" if run.is_pretrained else run.base
        return f"{SUPERVISED} ({method.removeprefix('frozen ')})" if probe == FINETUNE else method

    def for_readers(self) -> "Study":
        """With the control `untrained` named after its backbone, where that is a pretrained one, or "supervised"."""
        runs = [
            replace(run, method=SUPERVISED if run.is_supervised else f"frozen {Path(run.backbone).name}")
            if run.is_control and (run.is_pretrained or run.is_supervised) and run.method == run.base
            else run
            for run in self.runs
        ]
        return self if all(new is old for new, old in zip(runs, self.runs, strict=True)) else replace(self, runs=runs)

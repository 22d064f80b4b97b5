"""What `udg fit` has to learn from a store, and which rows it holds out to judge that."""

from dataclasses import dataclass, field

import numpy as np

from udgcli.common.errors import InputError, some
from udgcli.common.text import counted
from udgcli.datasets.store import Store
from udgcli.evaluation.metrics import Metric
from udgcli.evaluation.subsets import assign_folds, subsample
from udgcli.evaluation.tasks import TASKS, Task
from udgcli.kinds.features import Features
from udgcli.model.calibration import Calibration
from udgcli.settings import Settings
from udgcli.settings.schema import NO_TARGET

UNEVEN = 2
"""Classes are uneven where the largest has this many times the labels of the smallest."""
FEW_LABELS, STRAY_RATIO = 5, 20
MOST_SCORED_ROWS, MOST_SCORED_VALUES, MOST_UNLABELLED_ROWS = 10_000, 2**19, 4000
"""Of one fold."""


@dataclass(frozen=True)
class Fold:
    """One way to part the rows."""

    target: str
    """The sites that an encoder must not see, as in `targets`."""
    training: np.ndarray
    labelled: np.ndarray
    """The training rows whose labels may be used."""
    held_out: np.ndarray
    """With labels or without. Very many are sampled."""


@dataclass(frozen=True)
class Problem:
    store: Store
    task: Task
    metric: Metric
    classes: list[str]
    """Those that the model will predict. Empty for numbers."""
    truth: np.ndarray
    """For each row, its position among the classes or its value. It means nothing without a label."""
    is_labelled: np.ndarray
    seed: int
    notes: list[str]
    shared_features: dict[str, tuple[Features, np.ndarray | None]] = field(default_factory=dict, init=False)
    """By candidate, the features that are fitted once for all folds, and their values."""

    @classmethod
    def of(cls, store: Store, settings: Settings) -> "Problem":
        task, label, notes = TASKS[store.meta.task], store.index.label, []
        truth, is_labelled, classes = task.truth(store.index), label >= 0, []
        metric = task.metric(settings.metric)
        if store.meta.classes:
            counts = np.bincount(label[is_labelled], minlength=len(store.meta.classes))
            is_kept = ~_are_stray(counts)
            classes = [name for name, kept in zip(store.meta.classes, is_kept, strict=True) if kept]
            if len(classes) == 1:
                raise InputError(
                    f"Every label is '{classes[0]}', so there is nothing to tell apart. Label samples of another "
                    "class, or check `label_column` or `layout`."
                )
            if strays := [f"'{name}'" for name in store.meta.classes if name not in classes]:
                notes.append(
                    f"Left out {counted(counts[~is_kept].sum(), 'stray label')}, too few to learn a class from: "
                    f"{some(strays)}. Correct them if they are mistyped."
                )
            is_labelled &= is_kept[label]
            truth = (is_kept.cumsum() - 1)[label]
            common = counts[is_kept][~_are_rare(counts[is_kept])]
            if settings.metric == "auto" and len(common) and common.max() >= UNEVEN * common.min():
                metric = task.metric("balanced_accuracy")
                notes.append("The classes are uneven, so each counts the same. `-S metric=accuracy` changes that.")
        return cls(store, task, metric, classes, truth, is_labelled, settings.seeds[0], notes)

    @property
    def rates(self) -> np.ndarray:
        """Each class's share of the labels."""
        return np.bincount(self.truth[self.is_labelled], minlength=len(self.classes)) / self.is_labelled.sum()

    def uncalibrated(self, settings: Settings) -> Calibration:
        """What the labels alone say about the answers: how to choose a class, or that no value is negative."""
        truth = self.truth[self.is_labelled]
        if not self.classes:
            return Calibration(floor=0 if len(truth) and truth.min() >= 0 else None)
        if self.metric.name not in ("balanced_accuracy", "f1") and settings.class_weight != "balanced":
            return Calibration()
        counts = np.bincount(truth)
        # A handful of labels cannot carry the weight of a whole class.
        return Calibration(shift=np.where(_are_rare(counts), 0, np.log(counts.max() / counts)).tolist())

    def everything(self) -> Fold:
        rows = np.arange(len(self.truth))
        return Fold(NO_TARGET, rows, rows[self.is_labelled], rows[:0])

    def site_folds(self, count: int) -> list[Fold]:
        """Each labelled site is held out once, in `count` groups of about equal size where there are more."""
        domain, meta = self.store.index.domain, self.store.meta
        sizes = np.bincount(domain[self.is_labelled], minlength=len(meta.domains))
        labelled = [code for code in np.argsort(-sizes, kind="stable") if sizes[code]]
        groups: list[list[int]] = [[] for _ in range(min(count, len(labelled)))]
        for code in labelled:
            min(groups, key=lambda group: sizes[group].sum()).append(code)
        targets = {"+".join(meta.slugs[meta.domains[code]] for code in sorted(group)): group for group in groups}
        return self._usable([self._fold(target, np.isin(domain, targets[target])) for target in sorted(targets)])

    def row_folds(self, count: int) -> list[Fold]:
        """Cross-validation, for data in which no site can be held out."""
        strata = np.where(self.is_labelled, self.truth if self.classes else 0, -1)
        parts = assign_folds(self.store.groups, strata, count, self.seed)
        return self._usable([self._fold(NO_TARGET, parts == part) for part in np.unique(parts)])

    def _fold(self, target: str, is_held_out: np.ndarray) -> Fold:
        # A copy of a held-out row, or another row of the same person, would give its label away.
        is_related = np.isin(self.store.groups, self.store.groups[is_held_out])
        most = min(MOST_SCORED_ROWS, MOST_SCORED_VALUES // max(1, len(self.classes)))
        held_out = np.union1d(
            subsample(np.flatnonzero(is_held_out & self.is_labelled), most, "scored"),
            subsample(np.flatnonzero(is_held_out & ~self.is_labelled), MOST_UNLABELLED_ROWS, "unscored"),
        )
        return Fold(target, np.flatnonzero(~is_related), np.flatnonzero(~is_related & self.is_labelled), held_out)

    def _usable(self, folds: list[Fold]) -> list[Fold]:
        return [
            fold
            for fold in folds
            if len(fold.labelled) > 1
            and not self.task.shortfall(self.truth[fold.labelled])
            and self.is_labelled[fold.held_out].any()
        ]


def _are_stray(counts: np.ndarray) -> np.ndarray:
    """A few labels beside classes that have many times more are most likely mistyped."""
    second_largest = np.sort(counts)[-2:][0]
    return (counts < FEW_LABELS) & (STRAY_RATIO * counts <= second_largest)


def _are_rare(counts: np.ndarray) -> np.ndarray:
    return (counts < FEW_LABELS) | ((counts < 4 * FEW_LABELS) & (counts < 0.01 * counts.sum()))

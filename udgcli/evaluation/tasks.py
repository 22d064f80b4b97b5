"""What the labels are: classes or numbers. Callers use `TASKS[store.meta.task]` and need not ask which it is.

A task's *truth* is (n,) positions among the classes, or values. Its *outputs* are (n, classes) log-probabilities, or
(n,) values. A bundle imports this module, so the fitting is imported only when it is asked for.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.store import Index
from udgcli.evaluation.calibration import fit_temperature, residual_margin
from udgcli.evaluation.metrics import METRICS, Metric, Shift

if TYPE_CHECKING:
    from udgcli.evaluation.fitting import ProbeFitter

PROBE_TITLES = {"knn": "kNN"}


class Task(ABC):
    """The probes, scores and predictions of one kind of label."""

    name: str
    metrics: tuple[Metric, ...]
    """The first is the default headline."""
    floor_title: str
    probe_titles = PROBE_TITLES

    def metric(self, name: str = "auto") -> Metric:
        """The metric that the setting `metric` names."""
        for metric in self.metrics:
            if name in ("auto", metric.name):
                return metric
        choices = ", ".join(metric.name for metric in self.metrics)
        raise InputError(f"`metric` cannot be {name} where `task` is {self.name}. Choose from: auto, {choices}.")

    def scores(self, truth: np.ndarray, outputs: np.ndarray, shift: Shift = None) -> dict[str, float | None]:
        """Every metric by name. Those that are undefined on these rows are None."""
        return {metric.name: metric(truth, outputs, shift) for metric in self.metrics}

    def probe_title(self, name: str) -> str:
        """A probe's name in a sentence."""
        return " + ".join(self.probe_titles.get(part, part) for part in name.split("+"))

    @abstractmethod
    def truth(self, index: Index) -> np.ndarray:
        """Of every row of a store. It means nothing where `index.label` is -1."""

    @abstractmethod
    def fitter(self) -> "type[ProbeFitter]":
        """The class that fits this task's probes."""

    @abstractmethod
    def classes(self, truth: np.ndarray) -> np.ndarray:
        """The classes of a probe that is fitted on `truth`, in the order of its outputs. Numbers have none."""

    @abstractmethod
    def shortfall(self, truth: np.ndarray) -> str | None:
        """Why no probe can be fitted on these labels, if so."""

    @abstractmethod
    def floor(self, truth: np.ndarray) -> float:
        """The one answer that `truth` suggests for every row, with no features."""

    @abstractmethod
    def calibrate(self, truth: np.ndarray, outputs: np.ndarray) -> dict[str, float | None]:
        """The `temperature` and the `margin`, from the outputs of rows that the probe was not fitted on."""


class Classification(Task):
    """Labels are classes."""

    name, floor_title = "classification", "the sources' commonest class"
    metrics = tuple(METRICS[name] for name in ("accuracy", "balanced_accuracy", "auroc", "f1", "calibration_error"))

    def truth(self, index: Index) -> np.ndarray:
        return index.label

    def fitter(self) -> "type[ProbeFitter]":
        from udgcli.evaluation.fitting import ClassifierFitter

        return ClassifierFitter

    def classes(self, truth: np.ndarray) -> np.ndarray:
        return np.unique(truth)

    def shortfall(self, truth: np.ndarray) -> str | None:
        return {0: "no labels", 1: "labels of one class only"}.get(len(self.classes(truth)))

    def floor(self, truth: np.ndarray) -> float:
        return int(np.bincount(truth).argmax())

    def calibrate(self, truth: np.ndarray, outputs: np.ndarray) -> dict[str, float | None]:
        return {"temperature": fit_temperature(truth, outputs), "margin": None}


class Regression(Task):
    """Labels are numbers."""

    name, floor_title = "regression", "the sources' mean"
    metrics = tuple(METRICS[name] for name in ("mae", "rmse", "r2"))
    probe_titles = PROBE_TITLES | {"linear": "ridge"}

    def truth(self, index: Index) -> np.ndarray:
        assert index.value is not None
        return index.value

    def fitter(self) -> "type[ProbeFitter]":
        from udgcli.evaluation.fitting import RegressorFitter

        return RegressorFitter

    def classes(self, truth: np.ndarray) -> np.ndarray:
        return np.empty(0, np.int64)

    def shortfall(self, truth: np.ndarray) -> str | None:
        return None if len(truth) else "no labels"

    def floor(self, truth: np.ndarray) -> float:
        return float(truth.mean())

    def calibrate(self, truth: np.ndarray, outputs: np.ndarray) -> dict[str, float | None]:
        return {"temperature": 1.0, "margin": residual_margin(truth, outputs)}


def widen(outputs: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """Log-probabilities (n, len(classes)) as (n, count), with -inf for the other classes. Values pass through."""
    if outputs.ndim == 1:
        return outputs
    wide = np.full((len(outputs), count), -np.inf, outputs.dtype)
    wide[:, classes] = outputs
    return wide


TASKS: dict[str, Task] = {task.name: task for task in (Classification(), Regression())}

"""Fitting a candidate's members on one fold."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from udgcli.datasets.store import Store
from udgcli.evaluation.fitting import ProbeFitter, Sources
from udgcli.evaluation.probes import Probe
from udgcli.evaluation.subsets import subsample
from udgcli.evaluation.tasks import widen
from udgcli.kinds import kind_named
from udgcli.kinds.candidates import Candidate
from udgcli.kinds.features import Features
from udgcli.model.extractors import Extractor, FixedExtractor
from udgcli.model.model import LogScale, Member
from udgcli.model.problem import Fold, Problem

# Weights and calibration settle long before the members do, so a fold needs only a sample of a large table.
MOST_FOLD_ROWS, MOST_FOLD_VALUES, MOST_FINAL_VALUES = 50_000, 2**25, 2**26
MOST_SHARED_VALUES = 2**28
ROWS_IN_A_CHUNK = 4096
LONG_TAIL = 1.0
"""The skewness from which a label is also learnt by its logarithm."""
PLAIN_SCALE_PROBES = ("linear", "boosting")
"""Under a long tail, these are also fitted on the label as it is."""


@dataclass(frozen=True)
class Recipe:
    """One member, before it is fitted."""

    candidate: Candidate
    probe: str
    log_scale: LogScale | None = None

    @property
    def name(self) -> str:
        return f"{self.candidate.name}, {self.probe}{' (log)' if self.log_scale else ''}"


def recipes_of(candidate: Candidate, problem: Problem) -> list[Recipe]:
    probes = candidate.settings.stored_probes
    log_scale = None if problem.classes else _log_scale(problem.truth[problem.is_labelled])
    if log_scale is None:
        return [Recipe(candidate, probe) for probe in probes]
    logarithmic = [Recipe(candidate, probe, log_scale) for probe in probes]
    return logarithmic + [Recipe(candidate, probe) for probe in probes if probe in PLAIN_SCALE_PROBES]


def _log_scale(values: np.ndarray) -> LogScale | None:
    """For labels that are never negative, and whose long tail the logarithm draws in."""
    if len(values) < 20 or values.min() < 0 or _skewness(values) < LONG_TAIL:
        return None
    # Rounded, so that neither number is one row's label.
    offset = 0.0 if values.min() > 0 else float(f"{np.median(values[values > 0]) / 4:.0e}")
    logarithms = np.log(values + offset)
    if abs(_skewness(logarithms)) >= _skewness(values):
        return None
    return LogScale(offset=offset, ceiling=float(np.ceil(logarithms.max() + 0.5)))


def _skewness(values: np.ndarray) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))


class Prepared(ABC):
    """A candidate's features, from an extractor that was fitted on one fold's training rows."""

    rows: np.ndarray
    """The store's rows that `features` holds, in order."""
    features: np.ndarray
    layer: str

    def __init__(self, candidate: Candidate, problem: Problem, fold: Fold) -> None:
        self.candidate, self.problem, self.fold = candidate, problem, fold
        self._fitters: dict[bool, ProbeFitter] = {}

    @abstractmethod
    def extractors(self) -> dict[str, Extractor]:
        """Its extractor under the candidate's name, after any that it reads."""

    def at(self, rows: np.ndarray, layer: str | None = None) -> np.ndarray:
        """The features of some of its `rows`."""
        return np.asarray(self.features[self.rows.searchsorted(rows)])

    @cached_property
    def training(self) -> np.ndarray:
        return np.intersect1d(self.fold.training, self.rows, assume_unique=True)

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.intersect1d(self.fold.labelled, self.rows, assume_unique=True)

    def fit(self, recipe: Recipe) -> "Fitted":
        fitter = self.fitter(recipe.log_scale)
        rows = fitter.sources.labelled
        return self.fitted(recipe, fitter.fit([recipe.probe], rows, rows[:0])[recipe.probe])

    def fitted(self, recipe: Recipe, probe: Probe) -> "Fitted":
        return Fitted(Member(recipe.name, self.candidate.name, self.layer, probe, log_scale=recipe.log_scale), self)

    def fitter(self, log_scale: LogScale | None) -> ProbeFitter:
        """One for each scale of the label, so that its probes share the work that needs no labels."""
        problem, is_log = self.problem, log_scale is not None
        if is_log not in self._fitters:
            truth = problem.truth[self.rows]
            sources = Sources(
                rows=self.rows.searchsorted(self.training),
                labelled=self.rows.searchsorted(self.labelled),
                domain=problem.store.index.domain[self.rows],
                group=problem.store.groups[self.rows],
                truth=np.log(truth + log_scale.offset) if log_scale else truth,
                seed=problem.seed,
            )
            # The probabilities follow the true rates. A balanced metric shifts the decision instead.
            settings = self.candidate.settings.model_copy(update={"class_weight": "none"})
            self._fitters[is_log] = problem.task.fitter()(self.features, sources, settings, keeps_rates=True)
        return self._fitters[is_log]


class PreparedFeatures(Prepared):
    """Of a candidate without an encoder."""

    layer = "backbone"

    def __init__(self, candidate: Candidate, problem: Problem, fold: Fold) -> None:
        super().__init__(candidate, problem, fold)
        store, kind = problem.store, kind_named(problem.store.meta.kind).features(candidate.reads)
        if kind.is_fitted_once:
            self._features, shared = _shared_features(kind, candidate, problem)
        else:
            self._features = kind.fit(store, subsample(fold.training, MOST_FOLD_ROWS, "scaling"), candidate.settings)
            shared = None
        width = _width(self._features, store)
        most = min(MOST_FOLD_ROWS, MOST_FOLD_VALUES // width) if len(fold.held_out) else MOST_FINAL_VALUES // width
        labelled = subsample(fold.labelled, most, "labelled")
        if problem.classes:
            # Every class stays.
            labelled = np.union1d(labelled, fold.labelled[np.unique(problem.truth[fold.labelled], True)[1]])
        others = np.setdiff1d(fold.training, fold.labelled, assume_unique=True)
        others = subsample(others, max(0, min(MOST_FOLD_ROWS, most - len(labelled))), "unlabelled")
        self.labelled, self.training = labelled, np.union1d(labelled, others)
        if shared is None:
            self.rows = np.union1d(self.training, fold.held_out)
            self.features = _computed(self._features, store, self.rows)
        else:
            self.rows, self.features = np.arange(len(shared)), shared

    def extractors(self) -> dict[str, Extractor]:
        return {self.candidate.name: FixedExtractor(self.candidate.reads, self._features)}


def _shared_features(
    kind: type[Features], candidate: Candidate, problem: Problem
) -> tuple[Features, np.ndarray | None]:
    """One fit for all the folds, with the features of every row where those fit in memory."""
    if candidate.name not in problem.shared_features:
        store, rows = problem.store, np.arange(len(problem.truth))
        features = kind.fit(store, subsample(rows, MOST_FOLD_ROWS, "scaling"), candidate.settings)
        is_small = len(rows) * _width(features, store) <= MOST_SHARED_VALUES
        problem.shared_features[candidate.name] = features, _computed(features, store, rows) if is_small else None
    return problem.shared_features[candidate.name]


def _width(features: Features, store: Store) -> int:
    return features(store.samples[np.arange(1)]).shape[1]


def _computed(features: Features, store: Store, rows: np.ndarray) -> np.ndarray:
    values = np.empty((len(rows), _width(features, store)), np.float32)
    for start in range(0, len(rows), ROWS_IN_A_CHUNK):
        chunk = slice(start, start + ROWS_IN_A_CHUNK)
        values[chunk] = features(store.samples[rows[chunk]])
    return values


@dataclass(frozen=True)
class Fitted:
    """A member, beside the features that it was fitted on."""

    member: Member
    prepared: Prepared

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """For some of the prepared rows. A class that its training rows lacked has the log-probability -inf."""
        prepared, member = self.prepared, self.member
        outputs = member.probe.outputs_at(prepared.features, prepared.rows.searchsorted(rows))
        return self.widen(member.log_scale.values(outputs) if member.log_scale else outputs)

    def widen(self, outputs: np.ndarray) -> np.ndarray:
        problem = self.prepared.problem
        return widen(outputs, problem.task.classes(problem.truth[self.prepared.labelled]), len(problem.classes))

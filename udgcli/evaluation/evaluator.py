"""Scoring a run: fit on the sources' training split, choose on their validation split, score everywhere."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from udgcli.common.console import progress
from udgcli.common.errors import some
from udgcli.datasets.store import TEST, TRAIN, VALIDATION, Store
from udgcli.evaluation.chunks import is_same
from udgcli.evaluation.diagnostics import diagnose
from udgcli.evaluation.fitting import ProbeFitter, Sources
from udgcli.evaluation.metrics import predicted
from udgcli.evaluation.probes import Probe
from udgcli.evaluation.results import CONFUSION_ROLES, Evaluation, HeldOut
from udgcli.evaluation.scores import confusion
from udgcli.evaluation.subsets import LabelSubsets, assign_folds, subsample
from udgcli.evaluation.tasks import TASKS, widen
from udgcli.settings.evaluation import FINETUNE, ProbeSettings

MOST_CONFUSION_CLASSES = 1000
FEWEST_TEST_ROWS, FEWEST_CALIBRATION_ROWS = 20, 9
MOST_KEPT_ROWS, MOST_KEPT_VALUES = 50_000, 2**21

Budget = dict[str, Any]
"""An amount of labels: `label_fraction`, and `labels_per_class` where that is set."""
Outputs = dict[tuple[str, str], np.ndarray]
"""By domain and role."""
Finetune = Callable[[ProbeFitter, np.ndarray, np.ndarray], Probe]
"""The probe of that name, from the fitter of the `features` layer and the labelled training and validation rows."""


class Evaluator:
    """Scores the features of one target and seed. No label or row of the target reaches a probe."""

    def __init__(
        self, store: Store, target: str, seed: int, settings: ProbeSettings, finetune: Finetune | None = None
    ) -> None:
        self.finetune = finetune
        self.settings, self.seed, self.meta, self.index = settings, seed, store.meta, store.index
        self.task = TASKS[store.meta.task]
        self.metric, self.truth = self.task.metric(settings.metric), self.task.truth(store.index)
        sources, targets = store.source_domains(target), store.target_domains(target)
        self.train, self.validation = store.source_rows(target, TRAIN), store.source_rows(target, VALIDATION)
        self.related_rows = len(store.rows(sources, TRAIN)) - len(self.train)
        self.has_splits = store.meta.settings.get("splits", True)
        labelled = self._labelled(self.train)
        self.sources = Sources(self.train, labelled, self.index.domain, store.groups, self.truth, seed)
        self.train_subsets, self.validation_subsets = self._subsets(labelled), self._subsets(self.validation)
        self.classes = self.task.classes(self.truth[labelled])

        groups = {(name, "validation"): store.source_rows(target, VALIDATION, [name]) for name in sources}
        groups |= {(name, "id"): store.rows([name], TEST) for name in sources}
        groups |= {(name, "ood"): store.rows([name]) for name in targets}
        self.groups = {key: self._labelled(rows) for key, rows in groups.items()}
        self.is_crossed = bool(settings.cv_folds) and not targets and len(self._rows("id")) < FEWEST_TEST_ROWS
        self.crossings = list(self._crossings()) if self.is_crossed else []
        if self.crossings:
            crossed = np.sort(np.concatenate([scored for scored, _, _ in self.crossings]))
            self.groups |= {(name, "cv"): np.intersect1d(crossed, store.rows([name])) for name in sources}
        self.scored = {key: rows for key, rows in self.groups.items() if len(rows)}

        # A count's share is of the whole store, so that every target's scores carry the same one.
        whole = self._subsets(store.rows(self.meta.domains, TRAIN))
        self.budgets: list[Budget] = [
            {"label_fraction": whole.share(count), "labels_per_class": count} for count in settings.labels_per_class
        ] or [{"label_fraction": fraction} for fraction in settings.label_fractions]

    def evaluate(self, layers: Mapping[str, np.ndarray], title: str) -> Evaluation:
        """Score each layer (store's rows, width) but `domain`, with each probe and amount of labels."""
        settings = self.settings
        headline = {"features": settings.features, "probe": settings.headline_probe, **self.budgets[-1]}
        result = Evaluation(headline, task=self.task.name, metric=self.metric.name, budgets=self.budgets)
        result.notes, draws = list(self._notes()), list(self._draws())
        if draws:
            floor = self.task.floor(self.truth[self.sources.labelled])
            result.floor = self._scores({key: np.full(len(rows), floor) for key, rows in self.scored.items()})
        layers = {name: layers[name] for name in layers if settings.score_all_layers or name == settings.features}
        twins = self._twins(layers)
        with progress(title, len(twins.keys() - {"domain"}) * len(draws) or 1) as advance:
            done = 0
            for layer, names in twins.items():
                fitter = self.task.fitter()(layers[layer], self.sources, settings)
                if settings.score_all_layers:
                    found = diagnose(fitter.standard, self.train, self.validation, self.index.domain)
                    result.diagnostics |= dict.fromkeys(names, found)
                for budget, fold in draws if layer != "domain" else []:
                    self._score(result, fitter, names, budget, fold)
                    advance(done := done + 1)
        for rows in (result.scores, result.regularisation):
            rows.sort(key=lambda row: list(layers).index(row["features"]))
        return result

    @staticmethod
    def _twins(layers: Mapping[str, np.ndarray]) -> dict[str, list[str]]:
        """The names that each distinct layer goes by. A control's projection is its backbone."""
        twins = {name: [name] for name in layers}
        if {"backbone", "projection"} <= twins.keys() and is_same(layers["backbone"], layers["projection"]):
            twins["backbone"] += twins.pop("projection")
        return twins

    def _score(self, result: Evaluation, fitter: ProbeFitter, layers: list[str], budget: Budget, fold: int) -> None:
        # Fine-tuning is costly, so only the headline's layer gets it.
        names = [name for name in self.settings.scored_probes if name != FINETUNE or self.settings.features in layers]
        crossed = self._cross_validate(fitter, names, budget, fold)
        fixed = {key: rows for key, rows in self.scored.items() if key[1] != "cv"}
        rows, validation = (_draw(subsets, budget, fold) for subsets in (self.train_subsets, self.validation_subsets))
        probes = self._fit(fitter, names, rows, validation)
        is_kept = self.settings.features in layers and budget == self.budgets[-1] and fold == 0
        for name in names:
            found = self._outputs(fitter, probes.get(name), rows, list(fixed.values()))
            outputs = dict(zip(fixed, found, strict=True)) | crossed.get(name, {})
            scores = self._scores(outputs)
            for layer in layers:
                what = {"features": layer, "probe": name, **budget, "fold": fold}
                result.scores += [what | row for row in scores]
                if name == "linear" and fitter.strength is not None:
                    result.regularisation.append(what | {"C": fitter.strength})
            if is_kept and name in probes:
                result.probes[name] = probes[name]
                self._keep_outputs(result, name, outputs)
            if is_kept and name == result.headline["probe"]:
                self._keep_headline(result, probes.get(name), outputs)

    def _fit(self, fitter: ProbeFitter, names: list[str], rows: np.ndarray, validation: np.ndarray) -> dict[str, Probe]:
        probes = fitter.fit([name for name in names if name not in ("knn", FINETUNE)], rows, validation)
        if FINETUNE in names:
            assert self.finetune, "the finetune probe needs the run's encoder"
            probes[FINETUNE] = self.finetune(fitter, rows, validation)
        return probes

    def _outputs(
        self, fitter: ProbeFitter, probe: Probe | None, fitted: np.ndarray, scored: list[np.ndarray]
    ) -> list[np.ndarray]:
        """Over the store's classes. Without a probe, kNN's."""
        if probe is None:
            return fitter.knn(fitted, scored)
        classes, count = self.task.classes(self.truth[fitted]), len(self.meta.classes)
        return [widen(probe.outputs_at(fitter.features, rows), classes, count) for rows in scored]

    def _scores(self, outputs: Outputs) -> list[dict[str, Any]]:
        return [
            {
                "domain": domain,
                "role": role,
                **self.task.scores(self.truth[rows], outputs[domain, role]),
                "n": len(rows),
            }
            for (domain, role), rows in self.scored.items()
        ]

    def _keep_outputs(self, result: Evaluation, name: str, outputs: Outputs) -> None:
        role = next((role for role in ("ood", "cv", "id") if len(self._rows(role))), None)
        if role is None:
            return
        keys = [key for key in self.scored if key[1] == role]
        most = max(1, min(MOST_KEPT_ROWS, MOST_KEPT_VALUES // max(1, len(self.meta.classes))) // len(keys))
        kept = {key: subsample(np.arange(len(self.scored[key])), most, "held out") for key in keys}
        rows = np.concatenate([self.scored[key][places] for key, places in kept.items()])
        result.held_out = result.held_out or HeldOut(role, rows, self.index.domain[rows], self.truth[rows], {})
        result.held_out.outputs[name] = np.concatenate([outputs[key][places] for key, places in kept.items()])

    def _keep_headline(self, result: Evaluation, probe: Probe | None, outputs: Outputs) -> None:
        count = len(self.meta.classes)
        if 0 < count <= MOST_CONFUSION_CLASSES:
            result.confusion = np.zeros((len(CONFUSION_ROLES), count, count), np.int32)
            for key, rows in self.scored.items():
                if key[1] in CONFUSION_ROLES:
                    counts = confusion(self.truth[rows], predicted(outputs[key]), count)
                    result.confusion[CONFUSION_ROLES.index(key[1])] += counts
        if probe is None:
            return
        result.probe, result.probe_classes = probe, [self.meta.classes[code] for code in self.classes]
        role = "cv" if self.crossings and len(self._rows("validation")) < FEWEST_CALIBRATION_ROWS else "validation"
        if len(rows := self._rows(role)):
            pooled = np.concatenate([outputs[key] for key in self.scored if key[1] == role])
            result.calibration = self.task.calibrate(self.truth[rows], pooled) | {"role": role, "n": len(rows)}

    def _crossings(self) -> Iterator[tuple[np.ndarray, LabelSubsets, LabelSubsets]]:
        """For each part of a cross-validation: its rows, and the training and validation labels outside it."""
        label, labelled = self.index.label, self._labelled(np.arange(len(self.truth)))
        parts = assign_folds(self.sources.group[labelled], label[labelled], self.settings.cv_folds, self.seed)
        for part in np.unique(parts):
            held = labelled[parts == part]
            train, validation = np.setdiff1d(self.sources.labelled, held), np.setdiff1d(self.validation, held)
            # A class with no label outside the part could only count as wrong, which the whole probe need not be.
            scored = held[np.isin(label[held], label[train])]
            if len(scored) and not self.task.shortfall(self.truth[train]):
                yield scored, self._subsets(train), self._subsets(validation)

    def _cross_validate(self, fitter: ProbeFitter, names: list[str], budget: Budget, fold: int) -> dict[str, Outputs]:
        """Each probe's out-of-fold outputs."""
        parts: dict[str, list[np.ndarray]] = {}
        for scored, train, validation in self.crossings:
            rows = _draw(train, budget, fold)
            probes = self._fit(fitter, names, rows, _draw(validation, budget, fold))
            for name in names:
                parts.setdefault(name, []).extend(self._outputs(fitter, probes.get(name), rows, [scored]))
        place = np.zeros(len(self.truth), np.int64)
        order = [row for scored, _, _ in self.crossings for row in scored]
        place[order] = np.arange(len(order))
        pooled = {name: np.concatenate(outputs) for name, outputs in parts.items()}
        crossed = {key: place[rows] for key, rows in self.scored.items() if key[1] == "cv"}
        return {name: {key: outputs[places] for key, places in crossed.items()} for name, outputs in pooled.items()}

    def _draws(self) -> Iterator[tuple[Budget, int]]:
        for budget in [] if self.task.shortfall(self.truth[self.sources.labelled]) else self.budgets:
            is_all = budget["label_fraction"] == 1
            yield from ((budget, fold) for fold in range(1 if is_all else self.settings.folds))

    def _labelled(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.index.label[rows] >= 0]

    def _rows(self, role: str) -> np.ndarray:
        return np.concatenate([np.empty(0, np.int64), *(rows for key, rows in self.groups.items() if key[1] == role)])

    def _subsets(self, rows: np.ndarray) -> LabelSubsets:
        index, meta = self.index, self.meta
        return LabelSubsets(rows, index.domain, index.label, meta.domains, meta.classes, self.seed, index.value)

    def _notes(self) -> Iterator[str]:
        labelled, label = self.sources.labelled, self.index.label
        if self.related_rows:
            yield f"Left out {self.related_rows:,} source rows, whose people or copies also occur in the target."
        if found := self.task.shortfall(self.truth[labelled]):
            yield f"No probe was fitted: the sources' training split has {found}. The encoder can still embed."
            return
        if np.ptp(self.truth[labelled]) == 0:
            yield f"Every label in the sources' training split is {self.truth[labelled[0]]:g}, so probes predict that."
        for role, what in (("id", "ID score: no labelled test rows"), ("ood", "OOD score: no labels")):
            empty = [name for (name, kind), rows in self.groups.items() if kind == role and len(rows) == 0]
            if empty and (self.has_splits or role == "ood"):
                yield f"No {what} in {some(empty)}."
        if self.is_crossed and (unscored := (label >= 0).sum() - len(self._rows("cv"))):
            yield f"Cross-validation cannot score {unscored:,} labelled rows: each class needs labels in two groups."
        if len(unseen := np.setdiff1d(label[np.concatenate(list(self.groups.values()))], label[labelled])):
            names = some(self.meta.classes[code] for code in unseen)
            yield f"The sources' training split has no {names}, so those rows all count as errors."
        most_labels = len(_draw(self.train_subsets, self.budgets[-1], 0))
        if "knn" in self.settings.probes and most_labels > self.settings.knn_exact_rows:
            yield f"kNN is approximate above {self.settings.knn_exact_rows:,} labelled rows (`knn_exact_rows`)."


def _draw(subsets: LabelSubsets, budget: Budget, fold: int) -> np.ndarray:
    count = budget.get("labels_per_class")
    return subsets.first(count, fold) if count else subsets.rows(budget["label_fraction"], fold)

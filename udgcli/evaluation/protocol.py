"""Scoring a run: fit on the sources' training split, choose on their validation split, score everywhere."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from udgcli.common.console import progress
from udgcli.common.errors import some
from udgcli.datasets.store import TEST, TRAIN, VALIDATION, Store
from udgcli.evaluation.classifier import LinearProbe
from udgcli.evaluation.diagnostics import diagnose
from udgcli.evaluation.knn import knn_predict
from udgcli.evaluation.linear import LinearFitter
from udgcli.evaluation.scores import accuracy, balanced_accuracy, confusion
from udgcli.evaluation.subsets import LabelSubsets
from udgcli.settings import Settings

SCORED_LAYERS = ("backbone", "projection")
CONFUSION_ROLES = ("id", "ood")
MOST_CONFUSION_CLASSES = 1000


@dataclass
class Evaluation:
    headline: dict[str, Any]
    scores: list[dict[str, Any]] = field(default_factory=list)
    regularisation: list[dict[str, Any]] = field(default_factory=list)
    diagnostics: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    probe: LinearProbe | None = None
    probe_classes: list[str] = field(default_factory=list)
    confusion: np.ndarray | None = None
    """Of the headline probe's first fold: (CONFUSION_ROLES, true, predicted), over the store's classes."""


class Protocol:
    def __init__(self, store: Store, target: str, seed: int, settings: Settings) -> None:
        self.settings, self.meta, self.index = settings, store.meta, store.index
        sources, label = store.source_domains(target), store.index.label
        self.train, self.validation = store.rows(sources, TRAIN), store.rows(sources, VALIDATION)
        self.train_subsets, self.validation_subsets = (
            LabelSubsets(rows, self.index.domain, label, self.meta.domains, self.meta.classes, seed)
            for rows in (self.train, self.validation)
        )
        groups = {(name, "validation"): store.rows([name], VALIDATION) for name in sources}
        groups |= {(name, "id"): store.rows([name], TEST) for name in sources}
        groups |= {(name, "ood"): store.rows([name]) for name in store.target_domains(target)}
        self.groups = {key: rows[label[rows] >= 0] for key, rows in groups.items()}
        self.classes = np.setdiff1d(label[self.train], [-1])

    def evaluate(self, layers: Mapping[str, np.ndarray], title: str) -> Evaluation:
        settings = self.settings
        probe = "linear" if "linear" in settings.probes else "knn"
        result = Evaluation(
            {"features": settings.features, "probe": probe, "label_fraction": settings.label_fractions[-1]}
        )
        result.notes = list(self._notes())
        draws = [
            (fraction, fold)
            for fraction in (settings.label_fractions if len(self.classes) > 1 else [])
            for fold in range(settings.folds if fraction < 1 else 1)
        ]
        with progress(title, len(SCORED_LAYERS) * len(draws) or 1) as advance:
            for position, (layer, features) in enumerate(layers.items()):
                fitter = LinearFitter(features, self.train)
                result.diagnostics[layer] = diagnose(fitter, self.train, self.validation, self.index.domain)
                for done, (fraction, fold) in enumerate(draws if layer in SCORED_LAYERS else [], start=1):
                    for probe in settings.probes:
                        self._score(
                            result, fitter, {"features": layer, "probe": probe, "label_fraction": fraction}, fold
                        )
                    advance(position * len(draws) + done)
        return result

    def _score(self, result: Evaluation, fitter: LinearFitter, what: dict[str, Any], fold: int) -> None:
        label, features = self.index.label, fitter.features
        rows = self.train_subsets.rows(what["label_fraction"], fold)
        is_headline = what == result.headline and fold == 0
        groups = {key: members for key, members in self.groups.items() if len(members)}
        if what["probe"] == "linear":
            held = self.validation_subsets.rows(what["label_fraction"], fold)
            held = held[np.isin(label[held], self.classes)]
            probe, strength = fitter.fit(
                rows, np.searchsorted(self.classes, label[rows]), held, np.searchsorted(self.classes, label[held])
            )
            result.regularisation.append({**what, "fold": fold, "C": strength})
            if is_headline:
                result.probe, result.probe_classes = probe, [self.meta.classes[code] for code in self.classes]
            predicted = [self.classes[probe.predict(features, members)] for members in groups.values()]
        else:
            k, exact_rows = self.settings.knn_neighbours, self.settings.knn_exact_rows
            predicted = knn_predict(features, rows, label[rows], list(groups.values()), k, exact_rows)

        count = len(self.meta.classes)
        if is_headline and count <= MOST_CONFUSION_CLASSES:
            result.confusion = np.zeros((len(CONFUSION_ROLES), count, count), np.int32)
        for ((domain, role), members), guesses in zip(groups.items(), predicted, strict=True):
            truth = label[members]
            scored = {"accuracy": accuracy(truth, guesses), "balanced_accuracy": balanced_accuracy(truth, guesses)}
            result.scores.append({**what, "fold": fold, "domain": domain, "role": role, **scored, "n": len(members)})
            if is_headline and result.confusion is not None and role in CONFUSION_ROLES:
                result.confusion[CONFUSION_ROLES.index(role)] += confusion(truth, guesses, count)

    def _notes(self) -> Iterator[str]:
        if len(self.classes) < 2:
            found = "no labels" if len(self.classes) == 0 else "labels of one class only"
            yield f"No probe was fitted: the sources' training split has {found}. The encoder can still embed."
            return
        for role, what in (("id", "ID score: no labelled test rows"), ("ood", "OOD score: no labels")):
            if empty := [name for (name, kind), rows in self.groups.items() if kind == role and len(rows) == 0]:
                yield f"No {what} in {some(empty)}."
        scored = self.index.label[np.concatenate(list(self.groups.values()))]
        if len(unseen := np.setdiff1d(scored, self.classes)):
            names = some(self.meta.classes[code] for code in unseen)
            yield f"The sources' training split has no {names}, so those rows all count as errors."
        if (
            len(self.train_subsets.rows(self.settings.label_fractions[-1], 0)) > self.settings.knn_exact_rows
            and "knn" in self.settings.probes
        ):
            yield f"kNN is approximate above {self.settings.knn_exact_rows:,} labelled rows (`knn_exact_rows`)."

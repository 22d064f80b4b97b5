"""Which columns help at held-out sites: how far the error rises when one is shuffled within a site."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from udgcli.evaluation.subsets import positions_by_value, subsample
from udgcli.kinds import kind_named
from udgcli.model.held_out import HeldOut
from udgcli.model.search import assemble
from udgcli.model.what_if import WhatIf

MOST_MEASURED, MOST_SCREENED, MOST_SITES = 8, 100, 20
FEWEST_SCREENING_ROWS, FEWEST_SITE_ROWS, MOST_SITE_ROWS, MOST_SHUFFLES = 10, 10, 1000, 4
SCREENING_SHARE = 0.25
MOST_ASSOCIATED_CELLS = 2**21
# In standard errors. They are high because many columns and sites are judged at once.
CLEAR, AT_ANY_SITE = 2.5, 1.5
CHANCE = 0.005


@dataclass(frozen=True)
class Importance:
    """The arrays have one entry for each site."""

    column: int
    sites: list[str]
    rises: np.ndarray
    """Of the error, as a share of the model's mean error."""
    noise: np.ndarray
    """Their standard errors."""
    width: int
    """The number of columns from which it was picked."""

    @property
    def mean(self) -> float:
        return float(self.rises.mean())

    @property
    def mean_noise(self) -> float:
        return float(np.linalg.norm(self.noise) / len(self.sites))

    @property
    def helps(self) -> bool:
        """On average, or else beyond doubt at one site."""
        # The luckiest of many useless columns lies about this many standard errors above zero.
        clear = max(CLEAR, math.sqrt(2 * math.log(2 * self.width)))
        return self.mean > clear * self.mean_noise or bool((self.rises > (clear + AT_ANY_SITE) * self.noise).any())

    @property
    def fails_at(self) -> list[str]:
        """Where the sites differ by more than their noise (Cochran's Q), those at which it does next to nothing."""
        from scipy.special import chdtrc

        if len(self.sites) < 2 or not self.noise.any():
            return []
        # A few rows can all rise little by chance, so their own spread understates their noise.
        weights = np.maximum(self.noise, self.noise.mean()) ** -2.0
        spread = weights @ np.square(self.rises - np.average(self.rises, weights=weights))
        if chdtrc(len(self.sites) - 1, spread) > CHANCE:
            return []
        others = (self.rises.sum() - self.rises) / (len(self.sites) - 1)
        is_small = self.rises <= np.minimum(CLEAR * self.noise, others / 4).clip(min=0)
        return [site for site, fails in zip(self.sites, is_small, strict=True) if fails]


class FoldModels:
    """Answers for held-out rows, each from the model that never saw its site."""

    def __init__(self, held_out: HeldOut) -> None:
        self.held_out, self.store = held_out, held_out.problem.store
        self.kind = kind_named(self.store.meta.kind)
        self.what_ifs = [self._what_if(number) for number in range(len(held_out.folds))]

    def _what_if(self, number: int) -> WhatIf:
        weights, calibration = self.held_out.fold_weights[number], self.held_out.calibration
        fitted = [own[number] for own in self.held_out.members.values()]
        heaviest = fitted[weights.argmax()]
        model = assemble(fitted, weights.tolist(), heaviest.prepared)

        def outputs(samples: Any) -> np.ndarray:
            return calibration.outputs(calibration.logits(heaviest.widen(model.outputs(model.encode(samples)))))

        return WhatIf(self.kind, outputs)

    def cells(self, positions: np.ndarray) -> np.ndarray:
        """`positions` are among the held-out rows."""
        return self.what_ifs[0].cells(self.store.samples[self.held_out.rows[positions]])

    def as_they_are(self, positions: np.ndarray) -> np.ndarray:
        answers = self.held_out.answers[positions]
        return np.exp(answers) if answers.ndim == 2 else answers[:, None]

    def changed(self, positions: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Answers (n, columns, outputs), with each of the columns in turn set to its `values` (n, columns)."""
        found = np.empty((*values.shape, self.as_they_are(positions[:1]).shape[1]))
        for number, own in positions_by_value(self.held_out.fold[positions]).items():
            samples = self.store.samples[self.held_out.rows[positions[own]]]
            rows, places = np.indices(values[own].shape).reshape(2, -1)
            answers = self.what_ifs[number](samples, rows, columns[places], values[own].ravel())
            found[own] = answers.reshape(len(own), len(columns), -1)
        return found


def importances(held_out: HeldOut, budget: int) -> list[Importance]:
    """Of the columns that move the predictions most, from the most helpful. About `budget` rows are predicted."""
    models, random = FoldModels(held_out), np.random.default_rng(0)
    sites = held_out.sites or {"": np.arange(len(held_out.rows))}
    names = sorted(sites, key=lambda name: -len(sites[name]))[:MOST_SITES]
    columns = _screen(models, [sites[name] for name in names], int(SCREENING_SHARE * budget), random)
    for_each_site = int((1 - SCREENING_SHARE) * budget) // len(columns) // len(names)
    for_each_site = int(np.clip(for_each_site, FEWEST_SITE_ROWS, MOST_SITE_ROWS))
    kept = [subsample(sites[name], for_each_site, "importance") for name in names]
    rises = [_rises(models, rows, columns, min(MOST_SHUFFLES, for_each_site // len(rows)), random) for rows in kept]
    usual = np.mean([_errors(models, sites[name], models.as_they_are(sites[name])[:, None]).mean() for name in names])
    # An error of nearly nothing would make any rise look vast.
    spread = 0.5 if held_out.problem.classes else held_out.truth.std()
    usual = max(usual, 0.01 * spread)
    means = np.array([own.mean(0) for own in rises]) / usual
    noise = np.array([own.std(0, ddof=1) / np.sqrt(len(own)) for own in rises]) / usual
    width = models.cells(kept[0][:1]).shape[1]
    found = [Importance(int(column), names, means[:, at], noise[:, at], width) for at, column in enumerate(columns)]
    return sorted(found, key=lambda importance: -importance.mean)


def _screen(models: FoldModels, sites: list[np.ndarray], budget: int, random: np.random.Generator) -> np.ndarray:
    """The columns that move the predictions most. That takes no labels, and so far fewer rows than their errors do."""
    columns = np.arange(models.cells(sites[0][:1]).shape[1])
    if len(columns) <= MOST_MEASURED:
        return columns
    most = int(np.clip(budget // FEWEST_SCREENING_ROWS, 3 * MOST_MEASURED, MOST_SCREENED))
    if len(columns) > most:
        positions = subsample(np.concatenate(sites), max(200, MOST_ASSOCIATED_CELLS // len(columns)), "associations")
        columns = np.argsort(-_associations(models.cells(positions), models.as_they_are(positions)))[:most]
    count = int(np.clip(budget // len(columns), FEWEST_SCREENING_ROWS, MOST_SITE_ROWS))
    positions, donors = np.array([random.choice(sites[at % len(sites)], 2) for at in range(count)]).T
    moves = models.changed(positions, columns, models.cells(donors)[:, columns])
    moves -= models.as_they_are(positions)[:, None]
    return columns[np.argsort(-np.abs(moves).mean((0, 2)), kind="stable")[:MOST_MEASURED]]


def _associations(cells: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Each column's largest correlation with an answer. Their sizes count too, which shows bends and interactions."""

    def standard(values: np.ndarray) -> np.ndarray:
        is_known = np.isfinite(values)
        values = np.where(is_known, values, 0)
        centred = np.where(is_known, values - values.sum(0) / is_known.sum(0).clip(min=1), 0)
        return centred / np.linalg.norm(centred, axis=0).clip(min=1e-12)

    scores, targets = standard(cells), standard(answers)
    targets = np.hstack([targets, standard(np.abs(targets))])
    return np.max([np.abs(targets.T @ each).max(0) for each in (scores, standard(np.abs(scores)))], axis=0)


def _rises(
    models: FoldModels, positions: np.ndarray, columns: np.ndarray, shuffles: int, random: np.random.Generator
) -> np.ndarray:
    """How far each row's error rises when it takes a column's value from another of these rows, (n, columns)."""
    repeated, cells = np.tile(positions, shuffles), models.cells(positions)[:, columns]
    values = np.concatenate([random.permuted(cells, axis=0) for _ in range(shuffles)])
    errors = _errors(models, repeated, models.changed(repeated, columns, values))
    before = _errors(models, positions, models.as_they_are(positions)[:, None])
    return errors.reshape(shuffles, len(positions), -1).mean(0) - before


def _errors(models: FoldModels, positions: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Brier's loss or the absolute error, (n, columns), of answers (n, columns, outputs)."""
    truth = models.held_out.truth[positions, None]
    if answers.shape[2] == 1:
        return np.abs(answers[:, :, 0] - truth)
    return np.square(answers - (truth == np.arange(answers.shape[2]))[:, None]).sum(2)

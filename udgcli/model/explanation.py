"""What a model makes of a table's columns. Every figure here sums up ten rows or more."""

from dataclasses import dataclass

import numpy as np

from udgcli.datasets.store import Column
from udgcli.evaluation.subsets import positions_by_value, subsample
from udgcli.kinds import kind_named
from udgcli.model.expectation import FEWEST_SAMPLES
from udgcli.model.importance import Importance, importances
from udgcli.model.search import Outcome
from udgcli.model.what_if import WhatIf, seconds_per_row

MOST_CURVES, MOST_POINTS, MOST_CATEGORIES = 4, 7, 5
CURVES_SHARE, FEWEST_CURVE_ROWS, MOST_CURVE_ROWS = 0.15, 10, 200
MOST_ROWS, MOST_CELLS = 5000, 2**21
MOSTLY = 0.5


@dataclass(frozen=True)
class Curve:
    """The mean prediction when every row is given the same value in one column: its partial dependence."""

    column: int
    values: np.ndarray
    answers: np.ndarray
    """Probabilities (values, classes), or numbers (values, 1)."""


@dataclass(frozen=True)
class Explanation:
    """A column goes by its place among the schema's."""

    width: int
    importances: list[Importance]
    curves: list[Curve]
    site_columns: list[int]
    """Those that vary more between the sites than within them, from the most."""
    site_gaps: list[int]
    """The same for whether a column is empty."""


def explain(outcome: Outcome, seconds: float) -> Explanation | None:
    """In about so many seconds of predicting. None without columns, or without enough held-out rows."""
    store, held_out = outcome.main.problem.store, outcome.held_out
    kind = kind_named(store.meta.kind)
    if held_out is None or len(held_out.rows) < 2 * FEWEST_SAMPLES or kind.cells(store.samples[:1]) is None:
        return None
    what_if = WhatIf.of(kind, outcome.model)
    width = what_if.cells(store.samples[:1]).shape[1]
    budget = int(seconds / seconds_per_row(outcome.model, outcome.main.features.shape[1]))
    found = importances(held_out, int((1 - CURVES_SHARE) * budget))

    rows = subsample(np.arange(len(store.samples)), int(np.clip(MOST_CELLS // width, 200, MOST_ROWS)), "explanation")
    samples, sites = store.samples[rows], store.index.domain[rows]
    cells, curves = what_if.cells(samples), []
    count = int(np.clip(CURVES_SHARE * budget / MOST_CURVES / MOST_POINTS, FEWEST_CURVE_ROWS, MOST_CURVE_ROWS))
    asked = subsample(np.arange(len(rows)), count, "curves")
    for place in [importance.column for importance in found if importance.helps][:MOST_CURVES]:
        values = _usual_values(store.meta.columns[place], cells[:, place])
        if len(values) > 1:
            repeated = np.tile(asked, len(values))
            answers = what_if(samples, repeated, np.full(len(repeated), place), values.repeat(len(asked)))
            curves.append(Curve(place, values, answers.reshape(len(values), len(asked), -1).mean(1)))

    shares = _shares_between_sites(cells, sites)
    for place, column in enumerate(store.meta.columns[:width]):
        if column.kind == "category":
            shares[place] = _category_share(cells[:, place], sites)
    gaps = _shares_between_sites(np.isnan(cells).astype(np.float32), sites)
    return Explanation(width, found, curves, _mostly(shares), _mostly(gaps))


def _usual_values(column: Column, cells: np.ndarray) -> np.ndarray:
    """Values that many rows share, or else the means of equal parts of the rows."""
    known = np.sort(cells[np.isfinite(cells)])
    values, counts = np.unique(known, return_counts=True)
    if column.kind == "category" or len(values) <= MOST_POINTS:
        most = MOST_CATEGORIES if column.kind == "category" else MOST_POINTS
        commonest = np.argsort(-counts, kind="stable")[:most]
        return np.sort(values[commonest[counts[commonest] >= FEWEST_SAMPLES]])
    parts = np.array_split(known, int(np.clip(len(known) // FEWEST_SAMPLES, 1, MOST_POINTS)))
    return np.unique([part.mean(dtype=np.float64) for part in parts])


def _variances(cells: np.ndarray, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's variance within the sites, and over all the rows. Missing cells are left out."""

    def squares(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_known = np.isfinite(values)
        counts = is_known.sum(0)
        mean = values.sum(0, dtype=np.float64, where=is_known) / counts.clip(min=1)
        return np.square(values - mean).sum(0, where=is_known), (counts - 1).clip(min=0)

    within, freedom = np.sum([squares(cells[rows]) for rows in positions_by_value(sites).values()], axis=0)
    total, total_freedom = squares(cells)
    overall = total / total_freedom.clip(min=1)
    return np.where(freedom >= FEWEST_SAMPLES, within / freedom.clip(min=1), overall), overall


def _shares_between_sites(cells: np.ndarray, sites: np.ndarray) -> np.ndarray:
    within, overall = _variances(cells, sites)
    return np.divide(overall - within, overall, out=np.zeros(len(overall)), where=overall > 0)


def _category_share(codes: np.ndarray, sites: np.ndarray) -> float:
    is_known = np.isfinite(codes)
    if not is_known.any():
        return 0.0
    indicators = (codes[is_known, None] == np.unique(codes[is_known])).astype(np.float32)
    within, overall = _variances(indicators, sites[is_known])
    return float(1 - within.sum() / overall.sum()) if overall.any() else 0.0


def _mostly(shares: np.ndarray) -> list[int]:
    return [int(place) for place in np.argsort(-shares, kind="stable") if shares[place] > MOSTLY]

"""A table's imputation and scaling, which each run fits on its own training rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from udgcli.common.errors import InputError
from udgcli.datasets.store import Column, Store
from udgcli.kinds.features import Features
from udgcli.kinds.tables.codes import IS_MISSING, LARGEST_VALUE, NUMBER
from udgcli.settings import Settings
from udgcli.settings.evaluation import ScalingSettings

if TYPE_CHECKING:
    from torch import nn

MOST_CATEGORIES = 200
CELLS_IN_MEMORY = 2**22
HEAVIEST_INPUT = 0.3
# Squashing is nearly linear within two standard deviations, which for normal data are this many quartile ranges.
SQUASH_REACH = 2 / 1.349


class TableScaling(Features):
    """Parallel lists with one entry for each network input: a scaled number, or an indicator."""

    width: int
    """The number of stored columns."""
    column: list[int] = []
    code: list[int] = []
    """The category that the input stands for, or else NUMBER or IS_MISSING."""
    fill: list[float] = []
    centre: list[float] = []
    scale: list[float] = []
    squashed_centre: list[float] = []
    squashed_scale: list[float] = []
    """Empty, unless each score goes through asinh and is then standardised again by these two."""

    @classmethod
    def fit(cls, store: Store, rows: np.ndarray, settings: Settings) -> "TableScaling":
        return fit_scaling(store.samples, rows, store.meta.columns, settings)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        cells = np.asarray(samples)[:, self.column]
        code = np.array(self.code)
        fill, centre, scale = np.array([self.fill, self.centre, self.scale], np.float32)
        is_known = np.isfinite(cells)
        with np.errstate(over="ignore"):
            scores = (np.where(is_known, cells, fill) - centre) / scale
        if self.squashed_scale:
            centre, scale = np.array([self.squashed_centre, self.squashed_scale], np.float32)
            scores = (np.arcsinh(scores) - centre) / scale
        indicators = np.where(code == IS_MISSING, ~is_known, cells == code)
        return np.where(code == NUMBER, scores.clip(-LARGEST_VALUE, LARGEST_VALUE), indicators)

    @property
    def beside_unit_vector(self) -> float:
        """A factor for the inputs, under which together they weigh no more than a vector of unit length does."""
        return min(HEAVIEST_INPUT, len(self.column) ** -0.5)

    def module(self) -> "nn.Module":
        from udgcli.kinds.tables.scaling_layer import ScalingLayer

        return ScalingLayer(self.model_dump(exclude={"width"}))

    def example(self, count: int) -> np.ndarray:
        random, rows = np.random.default_rng(count), np.zeros((count, self.width), np.float32)
        numbers = random.normal(self.centre, self.scale, (count, len(self.column)))
        rows[:, self.column] = np.where(np.array(self.code) < 0, numbers, self.code)
        rows[random.random(rows.shape) < 0.1] = np.nan
        return rows

    def add(self, column: int, code: int = NUMBER, fill: float = 0, centre: float = 0, scale: float = 1) -> None:
        """Append an input."""
        self.column.append(column)
        self.code.append(code)
        self.fill.append(fill)
        self.centre.append(centre)
        self.scale.append(scale)


def fit_scaling(
    samples: np.ndarray, rows: np.ndarray, columns: Sequence[Column], settings: ScalingSettings | None = None
) -> TableScaling:
    """Imputation, standard scores and indicators. A number that is constant in these rows is left out."""
    scaling, settings, squashed = TableScaling(width=len(columns)), settings or ScalingSettings(), {}
    block = max(1, CELLS_IN_MEMORY // len(rows))
    for start in range(0, len(columns), block):
        cells = np.ascontiguousarray(samples[rows, start : start + block].T, np.float64)
        is_known, numbers = np.isfinite(cells), dict(_fit_numbers(cells, settings))
        for place, column in enumerate(columns[start : start + block]):
            if column.kind == "category":
                codes, counts = np.unique(cells[place, is_known[place]], return_counts=True)
                for code in np.sort(codes[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]]):
                    scaling.add(start + place, int(code))
                continue
            if place in numbers:
                squashed[len(scaling.column)] = numbers[place][3:]
                scaling.add(start + place, NUMBER, *numbers[place][:3])
            if settings.missing_indicators and 0 < is_known[place].sum() < len(rows):
                scaling.add(start + place, IS_MISSING)
    if not scaling.column:
        raise InputError("Every feature is empty or constant in the sources' training rows. Check `feature_columns`.")
    if settings.outliers == "squash":
        pairs = [squashed.get(place, [0.0, 1.0]) for place in range(len(scaling.column))]
        scaling.squashed_centre, scaling.squashed_scale = map(list, zip(*pairs, strict=True))
    return scaling


def fit_other_columns(
    cells: np.ndarray, rows: np.ndarray, columns: Sequence[Column], settings: ScalingSettings
) -> TableScaling | None:
    """Of the cells that come with another kind of sample. None where there are none, or none varies in these rows."""
    with suppress(InputError):
        return fit_scaling(cells, rows, columns, settings)
    return None


def _fit_numbers(cells: np.ndarray, settings: ScalingSettings) -> Iterator[tuple[int, list[float]]]:
    """For each column of (columns, n) that varies: its fill, centre and scale, and the two that squashing adds."""
    is_known = np.isfinite(cells)
    varies = cells.min(1, where=is_known, initial=np.inf) < cells.max(1, where=is_known, initial=-np.inf)
    typical, counts = np.mean if settings.imputation == "mean" else np.median, is_known.sum(1)
    # Columns with as many known cells form one rectangle.
    for count in np.unique(counts[varies]):
        places = np.flatnonzero(varies & (counts == count))
        known = cells[places][is_known[places]].reshape(len(places), count)
        if settings.outliers == "clip":
            found = [typical(known, axis=1), known.mean(1), known.std(1)]
        else:
            low, centre, high = np.quantile(known, [0.25, 0.5, 0.75], axis=1)
            scale = np.where(high > low, SQUASH_REACH * (high - low), 2 * known.std(1))
            scores = np.arcsinh((known - centre[:, None]) / scale[:, None])
            found = [centre + scale * np.sinh(typical(scores, axis=1)), centre, scale, scores.mean(1), scores.std(1)]
        yield from zip(places.tolist(), np.transpose(found).tolist(), strict=True)

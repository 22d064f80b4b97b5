"""A mean and its spread as one cell, and rows of such cells."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from udgcli.report.pages.grid.cautions import match_notes, matches
from udgcli.report.pages.grid.means import mean_name
from udgcli.report.pages.grid.study import Study
from udgcli.report.toolkit.blocks import MATCH_MARK, NOTHING, Row
from udgcli.report.toolkit.measure import ACCURACY, Measure


@dataclass(frozen=True)
class Cell:
    text: str = NOTHING
    value: float | None = None
    """Where it may be ranked against the other cells of its column. Higher is better."""


def mean_and_spread(mean: float, deviation: float, measure: Measure = ACCURACY) -> str:
    """One draw has no spread to show, and neither have identical draws."""
    least = 10.0**-measure.decimals
    if pd.isna(deviation) or deviation < 1e-8 * least:
        return measure.number(mean)
    spread = f"<{measure.number(least)}" if deviation < least / 2 else measure.number(deviation)
    return f"{measure.number(mean)} ± {spread}"


class Cells:
    """Cells by method, target, role and the further `keys`, from rows that each hold one draw of a score."""

    def __init__(self, study: Study, draws: pd.DataFrame, keys: Sequence[str] = (), measure: str = "") -> None:
        self._measure = study.measure_of(measure) if measure else study.measure
        grouped = draws.dropna(subset=self._measure.name).groupby(["method", "target", "role", *keys], sort=False)
        found = grouped[self._measure.name].agg(["mean", "std"]).assign(seeds=grouped.seed.nunique())
        self._found = dict(zip(found.index, found.itertuples(index=False), strict=True))
        self._seeds = len(study.settings.seeds)
        matched = {(run.method, run.target) for run in study.runs if matches(study, run)}
        self._matched = matched | {(method, mean_name(study)) for method, _ in matched}

    def __call__(self, method: str, target: str, role: str, *keys: object) -> Cell:
        if (method, target, role, *keys) not in self._found:
            return Cell()
        mean, deviation, seeds = self._found[method, target, role, *keys]
        text = mean_and_spread(mean, deviation, self._measure)
        if role == "ood" and (method, target) in self._matched:
            text += MATCH_MARK
        if seeds < self._seeds:
            return Cell(f"{text} ({seeds} of {self._seeds} seeds)")
        return Cell(text, self._measure.sign * mean)


def ranked_rows(lines: Sequence[tuple[list[str], list[Cell]]]) -> list[Row]:
    """Rows of labels and cells, with each column's best marked. A row of empty cells is left out."""
    lines = [(labels, cells) for labels, cells in lines if any(cell.text != NOTHING for cell in cells)]
    columns = zip(*(cells for _, cells in lines), strict=True)
    values = [[cell.value for cell in column if cell.value is not None] for column in columns]
    tops = [max(column) if len(column) > 1 else None for column in values]
    return [
        Row(
            [*labels, *(cell.text for cell in cells)],
            frozenset(len(labels) + at for at, top in enumerate(tops) if top is not None and cells[at].value == top),
        )
        for labels, cells in lines
    ]


def score_notes(study: Study) -> list[str]:
    notes = [f"{MATCH_MARK} {note}" for note in match_notes(study)]
    if study.missing:
        notes.append("Runs are missing. A mean over targets counts only the seeds that have every target.")
    return notes

"""What the model makes of a table's columns."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from udgcli.common.errors import some
from udgcli.datasets.store import Column
from udgcli.evaluation.metrics import plain_number
from udgcli.model.explanation import Curve, Explanation
from udgcli.model.importance import Importance
from udgcli.report.toolkit.blocks import Section, Statements
from udgcli.report.toolkit.charts import Axis, Estimate, Forest, Line, Panel, Plots

MOST_LINES, MOST_NAMED_SITES, MOST_PRINTED = 4, 4, 3
LEAST_PRINTED_RISE = 0.01


@dataclass(frozen=True)
class ColumnFindings:
    explanation: Explanation
    columns: list[Column]
    classes: list[str]
    label: str

    def sections(self) -> list[Section]:
        return [
            Section.of("columns", "Columns", self._forest(), self._statements(), has_two_columns=True),
            Section.of("effects", "Effects", self._curves()),
        ]

    def sentences(self) -> list[str]:
        """For the terminal."""
        helpful = [
            each.column for each in self.explanation.importances if each.helps and each.mean >= LEAST_PRINTED_RISE
        ]
        return [f"The columns that help most: {self._named(helpful[:MOST_PRINTED])}."] if helpful else []

    def _named(self, places: Iterable[int]) -> str:
        return some(f"'{self.columns[place].name}'" for place in places)

    def _forest(self) -> Forest:
        importances, rows = self.explanation.importances, []
        has_sites = len(importances[0].sites) > 1
        for each in importances:
            mean, reach = 100 * each.mean, 196 * each.mean_noise
            sites = (100 * each.rises).tolist() if has_sites else []
            name, text = self.columns[each.column].name, f"{mean:+z,.1f}%"
            rows.append(Estimate(name, mean, text, (mean - reach, mean + reach), sites))
        values = [value for row in rows for value in (0, *row.others, *(row.interval or ()))]
        error = "the squared error of the probabilities" if self.classes else "the average error"
        caption = (
            f"How far {error} rises on held-out samples when a column is shuffled within each site, with the 95% "
            "interval. Columns that say the same thing share the credit."
        )
        if len(importances) < self.explanation.width:
            caption += f" Of {self.explanation.width:,} columns, these were found to move the predictions most."
        axis = Axis.around("Rise in error without the column (%)", values)
        return Forest("Which columns matter", caption, axis, rows, "The mean", "One site" if has_sites else "")

    def _statements(self) -> Statements:
        explanation = self.explanation
        found = [self._where_it_helps(each) for each in explanation.importances if each.helps]
        if not found:
            found.append("No single column clearly helps on held-out samples. Others may stand in for each one.")
        elif doubtful := [each.column for each in explanation.importances if not each.helps]:
            found.append(f"No clear help comes from {self._named(doubtful)}.")
        if explanation.site_columns:
            found.append(
                f"Columns that mostly identify the site: {self._named(explanation.site_columns)}. They differ more "
                "between sites than within one, so they may mean something else at the next."
            )
        if explanation.site_gaps:
            found.append(f"Columns whose empty cells mostly identify the site: {self._named(explanation.site_gaps)}.")
        return Statements("Where each one helps", found)

    def _where_it_helps(self, importance: Importance) -> str:
        name, sites = self._named([importance.column]), len(importance.sites)
        helped = int((importance.rises > 0).sum())
        if sites == 1:
            return f"{name} helps."
        if importance.fails_at:
            return f"{name} helps only at some sites, and not at {some(importance.fails_at, MOST_NAMED_SITES)}."
        if helped == sites:
            return f"{name} helps at every site."
        return f"{name} helps at {helped} of {sites} sites, and noise could explain the rest."

    def _curves(self) -> Plots | None:
        curves = self.explanation.curves
        if not curves:
            return None
        lines = [self._lines(curve) for curve in curves]
        heights = [height for own in lines for line in own for _, height in line.points]
        if not self.classes:
            up = Axis.around(f"Predicted {self.label}", heights)
        elif len(self.classes) == 2:
            up = Axis.around(f"Probability of '{self.classes[1]}'", heights, "%")
        else:
            up = Axis.around("Probability", heights, "%")
        panels = [Panel(self._across(curve), up, own) for curve, own in zip(curves, lines, strict=True)]
        caption = (
            "The mean prediction when samples are all given the same value in one column, and keep their others. This "
            "shows what the model does, and not what would happen if that value were really changed."
        )
        return Plots("How the prediction moves", caption, panels)

    def _across(self, curve: Curve) -> Axis:
        column = self.columns[curve.column]
        if column.kind == "category":
            return Axis.of_names(column.name, [column.categories[int(code)] for code in curve.values])
        if len(curve.values) == 2:
            return Axis.of_names(column.name, [plain_number(value) for value in self._numbers(curve)])
        return Axis.around(column.name, self._numbers(curve))

    def _numbers(self, curve: Curve) -> list[float]:
        return (curve.values.astype(float) + self.columns[curve.column].offset).tolist()

    def _lines(self, curve: Curve) -> list[Line]:
        is_number = self.columns[curve.column].kind == "number"
        places = self._numbers(curve) if is_number and len(curve.values) > 2 else range(len(curve.values))
        if not self.classes:
            heights = {"": curve.answers[:, 0]}
        elif len(self.classes) == 2:
            heights = {"": 100 * curve.answers[:, 1]}
        else:
            # The same classes in every panel, so that a colour keeps its meaning.
            moves = sum(np.ptp(each.answers, axis=0) for each in self.explanation.curves)
            most_moved = np.argsort(-moves)[:MOST_LINES]
            heights = {self.classes[code]: 100 * curve.answers[:, code] for code in sorted(most_moved)}
        return [Line(name, list(zip(places, own, strict=True)), is_joined=is_number) for name, own in heights.items()]

"""Each row's main columns: how far its answer would move if one cell held a usual value instead."""

from typing import Any

import numpy as np

from udgcli.common.errors import InputError
from udgcli.deploy.saved import SavedModel
from udgcli.evaluation.probes import log_softmax
from udgcli.kinds import kind_named
from udgcli.model.what_if import WhatIf

MOST_COLUMNS, SCREENING_ROWS = 50, 12


class Reasons:
    """The columns `reason_1`, `effect_1` and so on. A row's do not depend on the rows that come with it."""

    def __init__(self, bundle: SavedModel, count: int) -> None:
        if count < 0:
            raise InputError(f"The number of reasons cannot be {count}. Give 1 or more.")
        histograms = bundle.require_summary().histograms
        if histograms is None:
            raise InputError("Reasons name a table's columns, and this model reads none. Leave them out.")
        self.columns, self.classes = bundle.description.columns, bundle.classes
        self.what_if = WhatIf.of(kind_named(bundle.description.kind), bundle.require_members())
        self.usual = [self._usual_values(place, cuts) for place, cuts in enumerate(histograms.cuts)]
        self.count = min(count, len(self.usual))
        self._tried: list[int] | None = None

    def __call__(self, samples: Any, answers: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """An effect is on the value, or on the probability of the row's `label` among the `answers`."""
        if self._tried is None:
            self._tried = self._screen(samples)
        rows, chosen = np.arange(len(samples)), np.zeros(len(samples), int)
        if self.classes:
            chosen = np.array([self.classes.index(label) for label in answers["label"]])
        before = self.what_if.as_they_are(samples)
        effects = np.column_stack([self._effects(samples, before, place)[rows, chosen] for place in self._tried])
        names, found = np.array([self.columns[place].name for place in self._tried], object), {}
        order = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, : self.count]
        for number, places in enumerate(order.T, 1):
            effect = effects[rows, places]
            found[f"reason_{number}"] = np.where(effect == 0, "", names[places])
            found[f"effect_{number}"] = np.where(effect == 0, np.nan, effect)
        return found

    def _usual_values(self, place: int, cuts: np.ndarray) -> np.ndarray:
        """The training sites' quantiles. For a number, every other one will do."""
        cuts = cuts[np.isfinite(cuts)]
        if self.columns[place].kind == "category":
            return cuts.round()
        return cuts[::2] if len(cuts) % 2 else cuts

    def _effects(self, samples: Any, before: np.ndarray, place: int) -> np.ndarray:
        """The answers (n, outputs) less their mean over this column's usual values."""
        values, counts = np.unique(self.usual[place], return_counts=True)
        if not len(values):
            return np.zeros_like(before)
        rows, shares = np.arange(len(samples)), counts / counts.sum()
        answers = [self.what_if(samples, rows, np.full(len(rows), place), np.full(len(rows), each)) for each in values]
        if self.classes:
            # Near certainty, a plain mean of probabilities would lie below the row's own whatever its cell holds.
            usual = np.exp(log_softmax(np.tensordot(shares, np.log(np.maximum(answers, 1e-300)), 1)))
        else:
            usual = np.tensordot(shares, answers, 1)
        # Rounding alone must not pass for a reason.
        return np.where(np.isclose(before, usual, rtol=1e-9, atol=0), 0, before - usual)

    def _screen(self, samples: Any) -> list[int]:
        """Of a wide table, the columns that move the answers most on made-up rows."""
        most = max(MOST_COLUMNS, self.count)
        if len(self.usual) <= most:
            return list(range(len(self.usual)))
        random = np.random.default_rng(0)
        draws = [random.choice(values if len(values) else [np.nan], (2, SCREENING_ROWS)) for values in self.usual]
        cells, others = np.stack(draws, axis=2).astype(np.float32)
        made_up = self.what_if.kind.with_cells(samples[np.zeros(SCREENING_ROWS, int)], cells)
        rows, places = np.indices(cells.shape).reshape(2, -1)
        moves = self.what_if(made_up, rows, places, others.ravel()) - self.what_if.as_they_are(made_up)[rows]
        return sorted(np.argsort(-np.bincount(places, np.abs(moves).sum(1)), kind="stable")[:most].tolist())

"""Every member's predictions at the sites that it never saw, and what they say about the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from udgcli.common.errors import some
from udgcli.evaluation.subsets import positions_by_value, subsample
from udgcli.model.calibration import Calibration, Novelty, with_interval, with_temperature
from udgcli.model.constant import Constant, constants_for
from udgcli.model.expectation import FEWEST_SAMPLES, OTHER_SITES, Expectation
from udgcli.model.members import Fitted, Prepared
from udgcli.model.model import mix
from udgcli.model.problem import Fold, Problem
from udgcli.model.weights import weigh
from udgcli.settings.schema import NO_TARGET

MOST_NOVELTY_ROWS = 5000
NEGLIGIBLE_SHARE = 0.05


@dataclass(frozen=True)
class HeldOut:
    """The arrays have one entry for each of `rows`."""

    problem: Problem
    folds: list[Fold]
    members: dict[str, list[Fitted]]
    """By name, the member as each fold fitted it."""
    start: Calibration
    """What the labels alone say about the answers."""

    @property
    def is_by_site(self) -> bool:
        return self.folds[0].target != NO_TARGET

    @cached_property
    def rows_by_fold(self) -> list[np.ndarray]:
        return [scorable_rows(self.problem, fold) for fold in self.folds]

    @cached_property
    def rows(self) -> np.ndarray:
        """The labelled rows of the store that were held out and can be scored."""
        return np.concatenate(self.rows_by_fold)

    @cached_property
    def fold(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.folds)), [len(rows) for rows in self.rows_by_fold])

    @property
    def truth(self) -> np.ndarray:
        return self.problem.truth[self.rows]

    @property
    def domain(self) -> np.ndarray:
        return self.problem.store.index.domain[self.rows]

    @cached_property
    def outputs(self) -> np.ndarray:
        """(members, n, classes) or (members, n)"""
        return np.array(
            [
                np.concatenate([fitted.outputs(rows) for fitted, rows in zip(own, self.rows_by_fold, strict=True)])
                for own in self.members.values()
            ]
        )

    @cached_property
    def weights(self) -> np.ndarray:
        return weigh(self.outputs, self.truth, self.domain)

    @cached_property
    def fold_weights(self) -> list[np.ndarray]:
        """For each fold, the weights that the other folds choose. A site thus has no say in those that score it."""
        if len(self.folds) == 1:
            return [np.full(len(self.members), 1 / len(self.members))]
        others = [self.fold != number for number in range(len(self.folds))]
        return [weigh(self.outputs[:, rows], self.truth[rows], self.domain[rows]) for rows in others]

    @cached_property
    def mixed(self) -> np.ndarray:
        """The members' mean for each row, under its fold's weights."""
        parts = [mix(self.outputs[:, self.fold == at], weights) for at, weights in enumerate(self.fold_weights)]
        return np.concatenate(parts)

    def fold_outputs(self, number: int, rows: np.ndarray) -> np.ndarray:
        """The members' mean for any of the held-out rows of one fold, with labels or without."""
        weights, fitted = self.fold_weights[number], [own[number] for own in self.members.values()]
        outputs = [each.outputs(rows) for each, weight in zip(fitted, weights, strict=True) if weight]
        return mix(outputs, weights[weights > 0])

    @cached_property
    def main(self) -> str:
        """The heaviest member of the candidate that has the most weight."""
        candidates = np.array([own[0].prepared.candidate.name for own in self.members.values()])
        totals = [self.weights[candidates == name].sum() for name in candidates]
        return list(self.members)[int(np.argmax(np.round(totals, 9) + 1e-3 * self.weights))]

    @cached_property
    def calibration(self) -> Calibration:
        start = self.start.model_copy(update={"origin": "held-out sites" if self.is_by_site else "cross-validation"})
        if self.problem.classes:
            return with_temperature(start, self.truth, self.mixed, self.problem.rates)
        novelty = [
            novelty_of(fitted.prepared)(fitted.prepared.at(rows))
            for fitted, rows in zip(self.members[self.main], self.rows_by_fold, strict=True)
        ]
        values, sites = start.floored(self.mixed), self.domain if self.is_by_site else None
        return with_interval(start, self.truth, values, np.concatenate(novelty), sites)

    @cached_property
    def answers(self) -> np.ndarray:
        """The model's calibrated outputs."""
        return self.calibration.outputs(self.calibration.logits(self.mixed))

    @cached_property
    def constant(self) -> Constant:
        """The guess that scores best on these rows."""

        def merit(constant: Constant) -> float:
            return self.problem.metric.sign * (self.score(constant.answers(len(self.rows))) or 0)

        labels_by_site = [self.truth[rows] for rows in self.sites.values()] or [self.truth]
        return max(constants_for(self.problem, labels_by_site), key=merit)

    @cached_property
    def sites(self) -> dict[str, np.ndarray]:
        """The positions of each held-out site's rows. Sites of too few labels for a score of their own are pooled."""
        names, every = self.problem.store.meta.domains, np.arange(len(self.rows))
        if not self.is_by_site:
            return {}
        by_site = positions_by_value(self.domain)
        sites = {names[code]: rows for code, rows in by_site.items() if len(rows) >= FEWEST_SAMPLES}
        rest = np.setdiff1d(every, np.concatenate([every[:0], *sites.values()]))
        if sites and NEGLIGIBLE_SHARE * len(every) < len(rest) < FEWEST_SAMPLES:
            # Too few for a score, and too many to leave out of it.
            rest = np.union1d(rest, sites.pop(min(sites, key=lambda name: len(sites[name]))))
        return sites | {OTHER_SITES: rest} if len(rest) >= FEWEST_SAMPLES else sites

    def score(self, outputs: np.ndarray) -> float | None:
        """The metric's mean over the sites, or else its value on all the rows."""
        metric, shift, truth = self.problem.metric, self.start.shift, self.truth
        scores = [metric(truth[rows], outputs[rows], shift) for rows in self.sites.values()]
        known = [score for score in scores if score is not None]
        return float(np.mean(known)) if known else metric(truth, outputs, shift)

    def expectation(self) -> Expectation:
        problem, truth, shift = self.problem, self.truth, self.start.shift
        unscored = [f"'{name}'" for code, name in enumerate(problem.classes) if code not in truth]
        reason = None
        if unscored:
            where = "at one site, or in one group of sites" if self.is_by_site else "in one part of the data"
            reason = f"No score covers {some(unscored)}, whose labels all lie {where}."
        return Expectation(
            metric=problem.metric.name,
            score=None if reason else self.score(self.answers),
            reason=reason,
            constant=self.score(self.constant.answers(len(self.rows))),
            is_by_site=self.is_by_site,
            sites={name: problem.task.scores(truth[own], self.answers[own], shift) for name, own in self.sites.items()},
        )


def scorable_rows(problem: Problem, fold: Fold) -> np.ndarray:
    """The final model knows every class, so a class that the fold's training rows lack says nothing of it."""
    rows = fold.held_out[problem.is_labelled[fold.held_out]]
    return rows[np.isin(problem.truth[rows], problem.truth[fold.labelled])] if problem.classes else rows


def novelty_of(prepared: Prepared) -> Novelty:
    return Novelty.fit(prepared.at(subsample(prepared.training, MOST_NOVELTY_ROWS, "novelty")))

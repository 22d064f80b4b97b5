"""From candidates to a model: try each at held-out sites, weight them, and fit them again on everything."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from udgcli.common.console import notice, progress
from udgcli.common.cores import usable_cores
from udgcli.common.errors import Interrupted, UdgError
from udgcli.kinds.candidates import Candidate
from udgcli.model.backbones import without_idle_backbones
from udgcli.model.held_out import HeldOut, novelty_of, scorable_rows
from udgcli.model.members import Fitted, Prepared, PreparedFeatures, Recipe, recipes_of
from udgcli.model.model import Model
from udgcli.model.names import NameRecipe
from udgcli.model.problem import Fold, Problem
from udgcli.settings.backbones import DownloadFailed

T = TypeVar("T")
Prepare = Callable[[Candidate, Problem, Fold], Prepared]
FOLDS = 5


@dataclass(frozen=True)
class Guesses:
    """What a model makes of its own training samples, where names have stood in for labels."""

    rows: np.ndarray
    outputs: np.ndarray
    """Log-probabilities (rows, classes)."""
    votes: dict[str, np.ndarray]
    """By member, the class that it would give each row."""
    by_name_alone: list[str]
    """The classes of which no member learnt anything."""

    @property
    def answers(self) -> np.ndarray:
        return self.outputs.argmax(1)


@dataclass(frozen=True)
class Outcome:
    model: Model
    main: Prepared
    """The model's main features."""
    held_out: HeldOut | None
    """None where no labelled row could be held out."""
    warnings: list[str]
    fitted: Sequence[Fitted] = ()
    """The model's members, beside their features."""
    guesses: Guesses | None = None


@dataclass
class Search:
    problem: Problem
    candidates: Sequence[Candidate]
    prepare: Prepare = PreparedFeatures
    """Fits a candidate's extractor on a fold. The default serves those without an encoder."""
    fold_count: int = FOLDS
    deadline: float = math.inf
    """On the clock of `time.monotonic`. The first member is fitted however late that makes it."""
    warnings: list[str] = field(default_factory=list)
    first_recipes: Sequence[Recipe] = ()
    """Members that are preferred to those that the candidates list."""

    def run(self) -> Outcome:
        problem, first = self.problem, self.candidates[0]
        if not problem.is_labelled.any():
            main = self.prepare(first, problem, problem.everything())
            return Outcome(Model(main.extractors(), (first.name, main.layer)), main, None, self.warnings)
        recipes = [recipe for candidate in self.candidates for recipe in recipes_of(candidate, problem)]
        recipes = [*self.first_recipes, *recipes]
        calibration, held_out = problem.uncalibrated(first.settings), None
        if folds := self._folds():
            held_out = HeldOut(problem, folds, self._hold_out(recipes, folds), calibration)
            held_out, idle = without_idle_backbones(held_out)
            for backbone in idle:
                notice(f"{backbone} added nothing at held-out sites, so the bundle leaves it out.")
            weights = dict(zip(held_out.members, held_out.weights.tolist(), strict=True))
            calibration, main_name = held_out.calibration, held_out.main
        else:
            # With nothing to judge by, the most preferred member serves alone.
            weights, main_name = {recipes[0].name: 1.0}, recipes[0].name
        final = self._fit_on_everything([recipe for recipe in recipes if weights.get(recipe.name)])
        main = final[main_name].prepared
        if calibration.margin is not None:
            calibration = calibration.model_copy(update={"novelty": novelty_of(main)})
        model = assemble(list(final.values()), [weights[name] for name in final], main)
        model = replace(model, classes=problem.classes, calibration=calibration)
        return Outcome(model, main, held_out, self.warnings, list(final.values()))

    def fit_in_time(self, recipes: list[Recipe]) -> list[Fitted]:
        """On all the data with nothing held out, one candidate after another for as long as the time lasts."""
        fitted: list[Fitted] = []
        for candidate in self.candidates:
            if time.monotonic() > self.deadline:
                self.warnings.append(f"The time limit left out {candidate.name}.")
            else:
                fitted += self._fit_on_everything([each for each in recipes if each.candidate is candidate]).values()
        return fitted

    def _folds(self) -> list[Fold]:
        """By site where that leaves something to score, and else by row."""
        problem = self.problem
        for make_folds in (problem.site_folds, problem.row_folds):
            folds = [fold for fold in make_folds(self.fold_count) if len(scorable_rows(problem, fold))]
            if folds:
                return folds
        return []

    def _hold_out(self, recipes: list[Recipe], folds: list[Fold]) -> dict[str, list[Fitted]]:
        """Each member on each fold, from the most preferred, for as long as the time lasts."""
        members: dict[str, list[Fitted]] = {}
        failures, late, began = [], [], time.monotonic()

        def is_late(more_seconds: float) -> bool:
            """Fitting on all the data will take about as long as two of the folds did."""
            now = time.monotonic()
            return bool(members) and now + more_seconds + 2 * (now - began) / len(folds) > self.deadline

        with progress("Trying members at held-out sites", len(recipes)) as advance:
            for candidate in self.candidates:
                own = [recipe for recipe in recipes if recipe.candidate is candidate]
                prepared: list[Prepared] = []
                try:
                    while len(prepared) < len(folds) and not is_late(0):
                        prepared.append(self.prepare(candidate, self.problem, folds[len(prepared)]))
                    for recipe in own:
                        # A member is expected to take as long as those before it did, on average.
                        if len(prepared) < len(folds) or is_late((time.monotonic() - began) / max(1, len(members))):
                            late.append(recipe.name)
                            continue
                        members[recipe.name] = _fit_all([(each, recipe) for each in prepared])
                        advance(len(members))
                except (Interrupted, DownloadFailed):
                    raise
                except UdgError as error:
                    failures.append(error)
                    self.warnings.append(f"{candidate.name} was left out: {error}")
        if not members:
            raise failures[0]
        if late:
            self.warnings.append(f"The time limit left out {'; '.join(late)}.")
        return members

    def _fit_on_everything(self, recipes: list[Recipe]) -> dict[str, Fitted]:
        everything, candidates = self.problem.everything(), {each.candidate.name: each.candidate for each in recipes}
        prepared = {name: self.prepare(each, self.problem, everything) for name, each in candidates.items()}
        fitted = _fit_all([(prepared[recipe.candidate.name], recipe) for recipe in recipes])
        return {each.member.name: each for each in fitted}


def assemble(fitted: Sequence[Fitted], weights: Sequence[float], main: Prepared) -> Model:
    """An uncalibrated model of the members that have any weight."""
    extractors, members = main.extractors(), []
    for each, weight in zip(fitted, weights, strict=True):
        if weight:
            members.append(replace(each.member, weight=weight))
            if each.member.extractor not in extractors:
                extractors |= each.prepared.extractors()
    return Model(extractors, (main.candidate.name, main.layer), tuple(members))


def _fit_all(jobs: list[tuple[Prepared, Recipe]]) -> list[Fitted]:
    """Side by side, on one thread each. Fine-tuning uses all the cores by itself, and torch's random stream."""
    if any(recipe.probe == "finetune" for _, recipe in jobs):
        return [_fit(*job) for job in jobs]
    with threadpool_limits(1), ThreadPoolExecutor(usable_cores()) as pool:
        return list(pool.map(lambda job: _fit(*job), jobs))


def _fit(prepared: Prepared, recipe: Recipe) -> Fitted:
    return recipe.fit(prepared) if isinstance(recipe, NameRecipe) else prepared.fit(recipe)

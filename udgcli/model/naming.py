"""The search for a model whose classes have meaningful names: beside labels, or in their place."""

from dataclasses import replace

import numpy as np
from scipy.stats import binom

from udgcli.evaluation.probes import CosineProbe
from udgcli.evaluation.subsets import subsample
from udgcli.kinds.candidates import Candidate
from udgcli.model.expectation import FEWEST_SAMPLES
from udgcli.model.members import Fitted, Prepared, recipes_of
from udgcli.model.model import Member, Model, mix, with_unlabelled_classes
from udgcli.model.names import MOST_ROWS, NAMES, TAUGHT, NameRecipe, Names, guess_labels
from udgcli.model.search import Guesses, Outcome, Search, assemble

# A class without labels may take this share of the samples that are labelled as another.
MOST_TAKEN = 0.02
CHANCE = 0.05
NAMES_WEIGHT = 0.25
"""Of the names alone where there are no labels. The members that learnt from them share the rest."""


def search_with_names(search: Search, reader: Candidate, names: Names, are_given: bool) -> Outcome:
    """`reader` has the features that `names` lie among. Names that the user did not give must first beat chance."""
    problem = search.problem
    prepared = search.prepare(reader, problem, problem.everything())
    if not problem.is_labelled.any():
        return _without_labels(search, prepared, names)
    labelled = names.among(problem.classes)
    if are_given or _beats_chance(labelled, prepared):
        # Never both: the bare names are surer, so a few labels would prefer them to the better probe that they taught.
        can_teach = (~problem.is_labelled).sum() >= FEWEST_SAMPLES * len(problem.classes)
        search.first_recipes = [NameRecipe(reader, TAUGHT if can_teach else NAMES, names=labelled)]
    outcome = search.run()
    unlabelled = [name for name in names.classes if name not in problem.classes]
    if not unlabelled:
        return outcome
    probe = _with_handicap(names.among([*problem.classes, *unlabelled]).probe, len(problem.classes), prepared)
    return _finished(outcome, prepared, unlabelled, probe)


def _without_labels(search: Search, prepared: Prepared, names: Names) -> Outcome:
    """The names label the sources, and every member learns from that."""
    problem, rows = search.problem, subsample(prepared.training, MOST_ROWS, "names")
    labels, _ = guess_labels(names, prepared, rows)
    # A class that is absent or rare is left to its name, so that nothing forces it on the data.
    is_taught = np.bincount(labels, minlength=len(names.classes)) >= FEWEST_SAMPLES
    if is_taught.sum() < 2:
        is_taught[:], recipes = True, []
    else:
        recipes = [recipe for candidate in search.candidates for recipe in recipes_of(candidate, problem)]
        # The guesses are spread already, and the probes that spread would make the classes even.
        recipes = [recipe for recipe in recipes if "spread" not in recipe.probe] or recipes
    taught = [name for name, is_own in zip(names.classes, is_taught, strict=True) if is_own]
    truth, is_labelled = np.zeros_like(problem.truth), np.zeros_like(problem.is_labelled)
    truth[rows], is_labelled[rows] = (is_taught.cumsum() - 1)[labels], is_taught[labels]
    guessed = replace(problem, classes=taught, truth=truth, is_labelled=is_labelled)
    recipe = NameRecipe(prepared.candidate, NAMES, names=names.among(taught))
    fitted = [prepared.fitted(recipe, names.among(taught).probe)]
    fitted += replace(search, problem=guessed).fit_in_time(recipes)
    learners = fitted[1:]
    weights = [NAMES_WEIGHT, *((1 - NAMES_WEIGHT) / len(learners) for _ in learners)] if learners else [1.0]
    model = assemble(fitted, weights, prepared)
    outcome = Outcome(replace(model, classes=taught), prepared, None, search.warnings, fitted)
    rest = [name for name in names.classes if name not in taught]
    return _finished(outcome, prepared, rest, names.among([*taught, *rest]).probe)


def _beats_chance(names: Names, prepared: Prepared) -> bool:
    """No label has shaped the names, so all the labels can test them."""
    truth = prepared.problem.truth[prepared.labelled]
    answers = names.probe.outputs(prepared.at(prepared.labelled)).argmax(1)
    by_chance = np.mean(np.bincount(truth, minlength=len(names.classes))[answers] / len(truth))
    return bool(binom.sf((answers == truth).sum() - 1, len(truth), by_chance) < CHANCE)


def _with_handicap(probe: CosineProbe, labelled_classes: int, prepared: Prepared) -> CosineProbe:
    """Lower the classes without labels until they take few samples that are known to be of another."""
    logits = probe.logits(prepared.at(subsample(prepared.labelled, MOST_ROWS, "names")))
    leads = logits[:, labelled_classes:].max(1) - logits[:, :labelled_classes].max(1)
    bias = probe.bias.copy()
    bias[labelled_classes:] -= max(0, np.ceil(10 * np.quantile(leads, 1 - MOST_TAKEN, method="higher")) / 10)
    return replace(probe, bias=bias)


def _finished(outcome: Outcome, prepared: Prepared, unlabelled: list[str], probe: CosineProbe) -> Outcome:
    """With the `unlabelled` classes added, and with what the model makes of its own training samples."""
    model = outcome.model
    if unlabelled:
        model = _with_classes(model, prepared, unlabelled, probe)
    rows = subsample(prepared.training, MOST_ROWS, "names")

    def completed(logits: np.ndarray) -> np.ndarray:
        return with_unlabelled_classes(logits, probe.logits(prepared.at(rows))) if unlabelled else logits

    outputs = [_outputs(each, rows) for each in outcome.fitted]
    mixed = model.calibration.logits(mix(outputs, np.array([member.weight for member in model.members])))
    votes = {each.name: completed(own).argmax(1) for each, own in zip(model.members, outputs, strict=True)}
    guesses = Guesses(rows, model.calibration.outputs(completed(mixed)), votes, unlabelled)
    return replace(outcome, model=model, guesses=guesses)


def _outputs(fitted: Fitted, rows: np.ndarray) -> np.ndarray:
    return fitted.member.outputs(fitted.prepared.at(rows))


def _with_classes(model: Model, prepared: Prepared, unlabelled: list[str], probe: CosineProbe) -> Model:
    calibration = model.calibration
    if calibration.shift:
        calibration = calibration.model_copy(update={"shift": calibration.shift + [0.0] * len(unlabelled)})
    extractors = model.extractors
    if prepared.candidate.name not in extractors:
        extractors = extractors | prepared.extractors()
    return replace(
        model,
        extractors=extractors,
        classes=model.classes + unlabelled,
        calibration=calibration,
        names=Member(NAMES, prepared.candidate.name, prepared.layer, probe),
    )

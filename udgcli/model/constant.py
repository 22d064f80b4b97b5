"""The best constant guess, which a model must beat to be of any use."""

import math
from dataclasses import dataclass

import numpy as np

from udgcli.evaluation.metrics import plain_number
from udgcli.model.problem import Problem

MOST_CLASSES_TRIED = 10


@dataclass(frozen=True)
class Constant:
    title: str
    """As it follows "always answering"."""
    answer: np.ndarray | float
    """A class, a value, or log-probabilities."""

    def answers(self, count: int) -> np.ndarray:
        return np.repeat(np.array([self.answer]), count, axis=0)


def constants_for(problem: Problem, labels_by_site: list[np.ndarray]) -> list[Constant]:
    """The guesses among which is the best one for the problem's metric, where each site counts the same.

    One guess serves all the sites. A guess from the other sites alone would be easier to beat, since it leans away from
    the site that is held out.
    """
    if not problem.classes:
        return [Constant(plain_number(value), value) for value in _central_values(labels_by_site)]
    if problem.metric.reads == "probabilities":
        return [Constant("the classes' usual rates", np.log(problem.rates))]
    commonest = np.argsort(-problem.rates, kind="stable")[:MOST_CLASSES_TRIED]
    return [Constant(f"'{problem.classes[code]}'", code) for code in commonest]


def _central_values(labels_by_site: list[np.ndarray]) -> list[float]:
    """The median and two means, rounded so that none is one sample's label."""
    labels = np.concatenate(labels_by_site)
    weights = np.concatenate([np.full(len(own), 1 / len(own)) for own in labels_by_site])
    order = np.argsort(labels)
    median = labels[order][weights[order].cumsum().searchsorted(weights.sum() / 2)]
    # R² weighs each site's errors by how little its own labels vary.
    precisions = np.concatenate([np.full(len(own), 1 / (own.var() or 1)) for own in labels_by_site])
    means = np.average(labels, weights=weights), np.average(labels, weights=weights * precisions)
    decimals = 1 - math.floor(math.log10(np.abs(labels - median).mean() or 1))
    # Adding zero turns -0 into 0.
    return [round(float(value), decimals) + 0.0 for value in (median, *means)]

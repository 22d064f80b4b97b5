"""From the outcome of `udg fit`'s search to a bundle."""

import platform
from importlib.metadata import version

import numpy as np

from udgcli.common.version import __version__
from udgcli.datasets.store import Schema, Store
from udgcli.deploy.adaptation import ADAPTERS
from udgcli.deploy.bundle import Bundle
from udgcli.deploy.manifest import Description, Provenance
from udgcli.deploy.summary import SiteSummary, site_members, summary_layer
from udgcli.deploy.trials import try_adaptations
from udgcli.model.expectation import FEWEST_SAMPLES
from udgcli.model.search import Outcome

LIBRARIES = ("torch", "numpy", "scikit-learn", "lightgbm")


def bundle_from(outcome: Outcome, trial_sites: int) -> Bundle:
    """The unsaved bundle. Adapting is tried at the `trial_sites` largest held-out sites."""
    problem, main, held_out = outcome.main.problem, outcome.main, outcome.held_out
    store, truth = problem.store, problem.truth[problem.is_labelled]
    versions = {"udg": __version__, "python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    description = Description(
        **schema_of(store),
        task=problem.task.name,
        origin=Provenance(sources=list(site_members(store, main.training)), seed=problem.seed, versions=versions),
        expected=held_out.expectation() if held_out else None,
        trials=try_adaptations(held_out, trial_sites) if held_out and trial_sites else {},
        disclosures=disclosures(truth, problem.classes) if len(truth) else [],
    )
    mix = ADAPTERS[problem.task.name].mix(truth, len(problem.classes)) if len(truth) else []
    if outcome.guesses:
        mix = ADAPTERS[problem.task.name].mix(outcome.guesses.answers, len(outcome.model.classes))
    layer = summary_layer(main.layer)
    summary = SiteSummary.fit(store, main.training, lambda rows: main.at(rows, layer), layer, mix)
    return Bundle(description, outcome.model, summary)


def schema_of(store: Store) -> dict:
    return {name: getattr(store.meta, name) for name in Schema.model_fields}


def disclosures(truth: np.ndarray, classes: list[str], fraction: float = 1) -> list[str]:
    """Where the model rests on very few labels. It saw a `fraction` of these."""
    fewest = np.bincount(truth, minlength=len(classes)).min() if classes else len(truth)
    if fraction * fewest >= FEWEST_SAMPLES:
        return []
    which = "labels of some class" if classes else "labels"
    return [f"The model rests on fewer than {FEWEST_SAMPLES} {which}, so its weights say something of those samples."]

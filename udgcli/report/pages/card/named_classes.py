"""What the card says of a model that learnt from the names of its classes. It gives shares, and names no sample."""

import numpy as np

from udgcli.datasets.names import quoted
from udgcli.deploy.summary import site_members
from udgcli.model.expectation import FEWEST_SAMPLES
from udgcli.model.search import Outcome
from udgcli.report.toolkit.blocks import Row, Section, Table

MOST_SITE_COLUMNS = 8


def is_unscored(outcome: Outcome) -> bool:
    """Whether names took the place of all the labels."""
    return outcome.guesses is not None and not outcome.main.problem.is_labelled.any()


def finding(outcome: Outcome) -> list[str]:
    """For a model that `is_unscored`."""
    sentences = ["This model learnt from the names of its classes. With no labels, there is no score."]
    if len(outcome.model.members) > 1:
        sentences.append(
            f"Its {len(outcome.model.members)} members all agree on {_is_agreed(outcome).mean():.0%} of the samples, "
            "but they learnt from the same names, and can be wrong together."
        )
    return [*sentences, "To score it, label the samples that `udg suggest` lists, and fit again with `--labels`."]


def warnings(outcome: Outcome) -> list[str]:
    if outcome.guesses is None:
        return []
    alone, found = outcome.guesses.by_name_alone, []
    if is_unscored(outcome):
        found.append("The confidences are not calibrated, and a sample of an unnamed class gets one of the names.")
        if alone:
            found.append(f"Under {FEWEST_SAMPLES} samples look like {quoted(alone)}, so the name alone decides there.")
    elif alone:
        found.append(f"No sample is labelled {quoted(alone)}. The name alone decides there, and no score covers that.")
    return found


def section(outcome: Outcome) -> Section:
    tables = [] if outcome.guesses is None else [_mix(outcome), _agreement(outcome)]
    return Section.of("names", "Predictions for the training samples", *tables)


def _mix(outcome: Outcome) -> Table:
    assert outcome.guesses is not None
    answers, classes = outcome.guesses.answers, outcome.model.classes
    sites = _sites(outcome)
    shares = {site: np.bincount(answers[own], minlength=len(classes)) / len(own) for site, own in sites.items()}
    caption = "These are predictions and not labels. A share that you did not expect may mean that a name misleads."
    if len(sites) <= MOST_SITE_COLUMNS and len(sites) < len(classes):
        header = ["Class", *sites]
        rows = [Row([name, *(f"{own[code]:.0%}" for own in shares.values())]) for code, name in enumerate(classes)]
    else:
        header = ["Site", *classes]
        rows = [Row([site, *(f"{share:.0%}" for share in own)]) for site, own in shares.items()]
    return Table("mix", "The predicted mix at each site", caption, header, rows if sites else [])


def _agreement(outcome: Outcome) -> Table | None:
    assert outcome.guesses is not None
    votes, answers, is_agreed = outcome.guesses.votes, outcome.guesses.answers, _is_agreed(outcome)
    if len(votes) < 2:
        return None
    rows = [Row([site, f"{len(own):,}", f"{is_agreed[own].mean():.0%}"]) for site, own in _sites(outcome).items()]
    by_member = "; ".join(f"{name} {(own == answers).mean():.0%}" for name, own in votes.items())
    caption = "Where they often disagree, the model is likely to be worse. Agreement is no score."
    notes = [f"How often each member gives the model's answer: {by_member}."]
    return Table("agreement", "How far the members agree", caption, ["Site", "Samples", "All agree"], rows, 1, notes)


def _sites(outcome: Outcome) -> dict[str, np.ndarray]:
    """The positions of each site's samples among the guesses."""
    assert outcome.guesses is not None
    rows = outcome.guesses.rows
    return {site: rows.searchsorted(own) for site, own in site_members(outcome.main.problem.store, rows).items()}


def _is_agreed(outcome: Outcome) -> np.ndarray:
    assert outcome.guesses is not None
    votes = np.array(list(outcome.guesses.votes.values()))
    return (votes == votes[0]).all(0)

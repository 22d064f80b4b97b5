"""With labels: a bundle's scores at one site, beside what its card expected."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from udgcli.common.errors import InputError, some
from udgcli.common.text import counted
from udgcli.datasets.names import quoted
from udgcli.datasets.spellings import rename_advice
from udgcli.deploy.answers import ENOUGH_SAMPLES, MOST_LISTED, NO_RECORD, TOO_FEW, Answer
from udgcli.deploy.samples import NewSamples
from udgcli.deploy.saved import SavedModel
from udgcli.deploy.streams import placed_chunks
from udgcli.evaluation.metrics import METRICS, plain_number, predicted
from udgcli.evaluation.scores import confusion
from udgcli.evaluation.subsets import subsample
from udgcli.evaluation.tasks import widen
from udgcli.model.expectation import Expectation

MOST_UNKNOWN_CLASSES, MOST_POINTS = 200, 2000


@dataclass(frozen=True)
class Scores(Answer):
    """Each score is also an attribute and a key, under its name in results.csv. One that is undefined is None."""

    scores: dict[str, float | None]
    intervals: dict[str, tuple[float, float] | None]
    """At 95%, over the samples."""
    metric: str
    """The one that the card goes by."""
    n: int
    expected: dict[str, Any] | None
    """The card's `score` in that metric, and the `ranges` of every score over its held-out sites."""
    classes: list[str]
    """The model's, and then those that it lacks."""
    confusion: list[list[int]]
    """Counts, with the true class down and the predicted one across."""
    unknown_classes: dict[str, int]
    """The samples of each class that the model lacks. They count as errors."""
    coverage: float | None
    """For numbers, the percentage that lies between `low` and `high`."""
    mistakes: list[dict[str, Any]]
    """The most confident, or the largest."""
    notes: list[str]
    points: list[tuple[float, float]]
    """For numbers, a sample of true and predicted values."""
    mismatches: list[str]
    """What would stop `predict`, each with its remedy."""

    def __getattr__(self, name: str) -> float | None:
        if name in METRICS and name in self.scores:
            return self.scores[name]
        raise AttributeError(name)

    def as_dict(self) -> dict[str, Any]:
        return self.scores | {key: each for key, each in super().as_dict().items() if key not in ("scores", "points")}

    def interval(self, name: str) -> str:
        """In words, or empty."""
        return " to ".join(map(METRICS[name].format, self.intervals[name] or ()))

    def sentences(self) -> list[str]:
        lead = self.metric if self.scores[self.metric] is not None else next(iter(self.scores))
        said = {name: f"{METRICS[name].title} {METRICS[name].format(score)}" for name, score in self.scores.items()}
        first = f"{said[lead]} on {counted(self.n, 'labelled sample')}"
        if self.n < ENOUGH_SAMPLES:
            first += f", which are {TOO_FEW}"
        found = [f"{first[0].upper()}{first[1:]}."]
        found += [f"`udg predict` would stop: {each}" for each in self.mismatches]
        others = ", ".join(text for name, text in said.items() if name != lead and self.scores[name] is not None)
        interval = f"Its 95% interval is {self.interval(lead)}. " if self.intervals[lead] else ""
        found.append(f"{interval}Other scores: {others}.")
        if self.coverage is not None:
            found.append(f"The intervals hold {self.coverage:.0f}% of the true values.")
        if self.unknown_classes:
            listed = some(f"'{name}' ({count:,})" for name, count in self.unknown_classes.items())
            total = sum(self.unknown_classes.values())
            found.append(f"{total:,} samples are of a class that the model lacks, and count as errors: {listed}.")
        if self.mistakes:
            listed = some(
                f"{each['id']} ({_text(each['label'])} taken for {_text(each['predicted'])})"
                for each in self.mistakes[:3]
            )
            found.append(f"The {'most confident' if self.classes else 'largest'} mistakes: {listed}.")
        return found + self.notes


def evaluate(bundle: SavedModel, samples: NewSamples, label_column: str | None = None) -> Scores:
    """Only the labelled samples pass through the encoder."""
    model, expected = bundle.require_members(), bundle.description.expected
    samples.on_mismatch = "record"
    labels, classes = _labels(bundle, samples, label_column)
    is_labelled = labels >= 0 if classes else np.isfinite(labels)
    if not is_labelled.any():
        raise InputError(
            f"Found no labels in {samples.name}. Give class folders, or a table or manifest with a column of labels. "
            "`udg check` needs none."
        )
    parts = []
    for places, chunk in placed_chunks(bundle, samples, is_labelled):
        outputs, is_kept = model.outputs(chunk.encoded), ~chunk.is_blank
        ends = () if classes else model.calibration.interval(outputs, model.features(chunk.encoded))
        if is_kept.any():
            parts.append([each[is_kept] for each in (places, outputs, *ends)])
    if not parts:
        raise InputError(f"No labelled sample of {samples.name} holds anything that the model reads. Check the input.")
    places, outputs, *interval = map(np.concatenate, zip(*parts, strict=True))
    truth, known = labels[places], len(bundle.classes)
    outputs = widen(outputs, np.arange(known), len(classes))
    shift = model.calibration.shift and [*model.calibration.shift, *[0.0] * (len(classes) - known)]
    scores, answers = bundle.task.scores(truth, outputs, shift), predicted(outputs, shift)
    intervals = {metric.name: metric.interval(truth, outputs, shift) for metric in bundle.task.metrics}
    coverage = None
    if model.calibration.margin is not None:
        coverage = 100 * float(((interval[0] <= truth) & (truth <= interval[1])).mean())
    metric = expected.metric if expected else bundle.task.metric().name
    notes = [_against_card(bundle, intervals[metric])]
    if left_out := len(labels) - len(truth):
        notes.append(f"Left out for lack of a label or of anything to read: {left_out:,} of {len(labels):,} samples.")
    shown = subsample(np.arange(0 if classes else len(truth)), MOST_POINTS, "points")
    return Scores(
        scores,
        intervals,
        metric,
        len(truth),
        {"score": expected.score, "ranges": {name: expected.range(name) for name in scores}} if expected else None,
        classes,
        confusion(truth, answers, len(classes)).tolist() if classes else [],
        dict(Counter(classes[code] for code in truth[truth >= known]).most_common()) if classes else {},
        coverage,
        [
            {"id": samples.listing.ids[places[row]], **found}
            for row, found in _mistakes(truth, outputs, answers, classes)
        ],
        notes,
        list(zip(truth[shown].tolist(), outputs[shown].tolist(), strict=True)),
        samples.mismatches,
    )


def _label_name(samples: NewSamples, column: str | None) -> str:
    return samples.listing.rows.label_column(column) if samples.listing.rows else "label"


def _labels(bundle: SavedModel, samples: NewSamples, column: str | None) -> tuple[np.ndarray, list[str]]:
    """By place: positions among the classes with -1 for none, or values with NaN. Then the classes."""
    listing, known = samples.listing, bundle.classes
    if not listing.rows and (column or not known):
        raise InputError(f"{samples.name} comes with no column of labels. List the files in a manifest that has one.")
    if listing.rows and not known:
        return listing.rows.values(column), []
    names = listing.rows.classes(known, column) if listing.rows else listing.labels
    others = sorted(set(names) - {"", *known})
    if len(others) > MOST_UNKNOWN_CLASSES or (others and set(names).isdisjoint(known)):
        raise InputError(
            f"The labels of {samples.name} are {quoted(others, 5)}, and the model's classes are {quoted(known, 5)}. "
            f"Map them with {rename_advice(_label_name(samples, column), others)}. `udg check` needs no labels."
        )
    codes = {name: code for code, name in enumerate(["", *known, *others], -1)}
    return np.array([codes[name] for name in names], np.int64), [*known, *others]


def _mistakes(
    truth: np.ndarray, outputs: np.ndarray, answers: np.ndarray, classes: list[str]
) -> list[tuple[int, dict[str, Any]]]:
    if not classes:
        rows = np.argsort(-abs(truth - outputs), kind="stable")[:MOST_LISTED]
        return [(row, {"label": float(truth[row]), "predicted": float(outputs[row])}) for row in rows]
    confidence = np.exp(outputs[np.arange(len(answers)), answers])
    rows = np.flatnonzero(answers != truth)
    return [
        (row, {"label": classes[truth[row]], "predicted": classes[answers[row]], "confidence": float(confidence[row])})
        for row in rows[np.argsort(-confidence[rows], kind="stable")[:MOST_LISTED]]
    ]


def _against_card(bundle: SavedModel, interval: tuple[float, float] | None) -> str:
    expected: Expectation | None = bundle.description.expected
    if expected and expected.reason:
        return f"The model card gives no expected score. {expected.reason}"
    if expected is None or expected.score is None:
        return f"{NO_RECORD}, so there is no expected score to set beside this one."
    metric, found = METRICS[expected.metric], expected.range(expected.metric)
    sentence = f"The model card expected {metric.format(expected.score)}"
    if bundle.description.adaptations:
        sentence += " before adapting"
    if found is None:
        return sentence + ("." if expected.is_by_site else ", from cross-validation within its training data.")
    sentence += f", and this model scored {metric.format(found[0])} to {metric.format(found[1])} at held-out sites."
    if interval and max(metric.sign * end for end in interval) < min(metric.sign * end for end in found):
        sentence += " This site is clearly worse than all of them."
    if any(each.labels for each in bundle.description.adaptations):
        sentence += " Samples whose labels it was adapted on flatter the score."
    return sentence


def _text(label: str | float) -> str:
    return label if isinstance(label, str) else plain_number(label)

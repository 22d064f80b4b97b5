"""With no labels: how far new samples lie from the training sites, against how far those lie from each other."""

from dataclasses import dataclass
from heapq import nlargest
from typing import Any

import numpy as np
from scipy.special import bdtrc, chdtri, stdtrit

from udgcli.common.errors import some
from udgcli.deploy.answers import ENOUGH_SAMPLES, MOST_LISTED, NO_RECORD, TOO_FEW, Answer
from udgcli.deploy.columns import Change
from udgcli.deploy.samples import NewSamples
from udgcli.deploy.saved import SavedModel
from udgcli.deploy.streams import placed_chunks
from udgcli.deploy.summary import SiteSummary
from udgcli.evaluation.metrics import METRICS, plain_number, predicted
from udgcli.evaluation.subsets import subsample
from udgcli.model.expectation import FEWEST_SAMPLES

# The site as a whole is judged on a sample of this size. Every sample gets its novelty.
MOST_COMPARED = 5000
# How often each test may take chance for a change.
FALSE_ALARMS = 0.002
# A familiar site is within this share of the training sites' median distance, or within the least distance.
FAMILIAR_SHARE, LEAST_DISTANCE = 0.5, 0.25
LEAST_NOVEL_SHARE, FOREIGN_NOVEL_SHARE = 0.05, 0.5
# A foreign site's mean is as far out as a single sample usually is, and this many times the farthest training site.
FOREIGN_TIMES = 2

HEADLINES = {
    "familiar": "Familiar: this data is like that of the training sites.",
    "shifted": "Shifted: this data differs from every training site.",
    "foreign": "Foreign: this data is unlike what the model was trained on.",
    TOO_FEW: f"There are too few to tell: a verdict needs {ENOUGH_SAMPLES} samples.",
}


@dataclass(frozen=True)
class Check(Answer):
    """Distances are between means, in standard deviations within a training site, less what chance adds."""

    verdict: str
    """familiar, shifted or foreign, or else 'too few to tell'."""
    n: int
    distance: float | None
    training_distances: dict[str, float]
    """Of each training site from the others."""
    novel_share: float
    """Of the samples, from 0 to 1, whose novelty is above 1."""
    strangest: list[dict[str, Any]]
    """`id` and `novelty`, from the highest."""
    class_mix: dict[str, float]
    """Of the predictions, from 0 to 1."""
    training_mix: dict[str, float]
    mean_value: float | None
    """Of the predictions, where they are numbers."""
    training_mean: float | None
    columns: list[Change]
    held_out_range: dict[str, Any] | None
    """The `low` and `high` score of the `metric` at the sites that `udg fit` held out. It is not this site's."""
    notes: list[str]
    mismatches: list[str]
    """What would stop `predict`, each with its remedy."""

    def sentences(self) -> list[str]:
        found = [HEADLINES[self.verdict], *(f"`udg predict` would stop: {each}" for each in self.mismatches)]
        if self.distance is not None:
            between = sorted(self.training_distances.values())
            found.append(
                f"It lies {self.distance:.1f} standard deviations from the training sites, which lie "
                f"{_between(f'{between[0]:.1f}', f'{between[-1]:.1f}')} from each other."
                if between
                else f"It lies {self.distance:.1f} standard deviations from the one training site."
            )
        novel = [each["id"] for each in self.strangest[:3] if each["novelty"] > 1]
        strangest = f" The strangest, by id: {some(novel)}." if novel else ""
        found.append(
            f"Unlike anything seen: {round(self.novel_share * self.n):,} of {self.n:,} samples "
            f"({self.novel_share:.1%}, against 1% in training).{strangest}"
        )
        for kind in ("went blank", "moved"):
            listed = [
                f"'{each.column}' ({each.here}; {each.in_training} in training)"
                for each in self.columns
                if each.kind == kind
            ]
            if listed:
                found.append(f"Columns that {kind}: {some(listed, 4)}.")
        if self.class_mix:
            mix = sorted(self.class_mix.items(), key=lambda item: -item[1])
            listed = [f"{name} {share:.0%} ({self.training_mix[name]:.0%})" for name, share in mix]
            found.append(f"Predicted classes, with their fraction of the training labels: {some(listed)}.")
        if self.mean_value is not None and self.training_mean is not None:
            found.append(
                f"The predictions average {plain_number(self.mean_value)}, "
                f"and the training labels {plain_number(self.training_mean)}."
            )
        return found + self.notes


def check(bundle: SavedModel, samples: NewSamples) -> Check:
    """Stream the samples once."""
    summary, model, count = bundle.require_summary(), bundle.model, len(samples.listing.ids)
    samples.on_mismatch = "record"
    is_compared = np.isin(np.arange(count), subsample(np.arange(count), MOST_COMPARED, "check"))
    strangest: list[tuple[float, str]] = []
    n, novel, vectors, cells, answers = 0, 0, [], [], []
    for places, chunk in placed_chunks(bundle, samples):
        features, kept = model.features(chunk.encoded, summary.layer), is_compared[places]
        novelty = summary.novelty(features)
        n, novel = n + len(novelty), novel + int((novelty > 1).sum())
        strangest = nlargest(MOST_LISTED, [*strangest, *zip(novelty.tolist(), chunk.ids, strict=True)])
        vectors.append(features[kept])
        cells += [] if chunk.cells is None else [chunk.cells[kept]]
        if model.members:
            answers.append(predicted(model.outputs(chunk.encoded), model.calibration.shift)[~chunk.is_blank])
    changes = []
    if summary.histograms:
        columns = bundle.description.columns[: cells[0].shape[1]]
        changes = summary.histograms.changes(np.concatenate(cells), columns, summary.sizes)
    verdict, distance = judge(summary, np.concatenate(vectors), novel, n, bool(changes))
    if samples.mismatches:
        verdict = "foreign"
    found, classes = np.concatenate(answers) if answers else np.empty(0), bundle.classes
    is_value = bool(len(found)) and not classes
    shares = np.bincount(found, minlength=len(classes)) / len(found) if len(found) and classes else np.empty(0)
    between = summary.distances_between()
    is_beyond = (distance or 0) > max(between.values(), default=0)
    held_out_range, notes = _what_to_expect(bundle, verdict, is_beyond)
    return Check(
        verdict,
        n,
        distance,
        between,
        novel / n,
        [{"id": name, "novelty": novelty} for novelty, name in strangest],
        dict(zip(classes, shares.tolist(), strict=False)),
        dict(zip(classes, summary.mix.tolist(), strict=False)),
        float(found.mean()) if is_value else None,
        float(summary.mix[0]) if is_value else None,
        changes,
        held_out_range,
        notes,
        samples.mismatches,
    )


def judge(
    summary: SiteSummary, features: np.ndarray, novel: int, n: int, has_changes: bool = False
) -> tuple[str, float | None]:
    """The verdict and the distance. `features` are of some of the `n` samples, of which `novel` are novel."""
    if len(features) < ENOUGH_SAMPLES:
        return "foreign" if novel == n >= FEWEST_SAMPLES else TOO_FEW, None
    whitened = summary.whitening.apply(features).astype(np.float64)
    gap, noise = summary.gap(whitened.mean(0))
    noises = whitened.var(0, ddof=1) / len(whitened) + noise / len(gap)
    distance = float(np.sqrt(max(0, gap @ gap - noises.sum())))
    between = list(summary.distances_between().values()) or [0.0]
    if novel > FOREIGN_NOVEL_SHARE * n or distance > max(np.median(summary.radii), FOREIGN_TIMES * max(between)):
        return "foreign", distance
    is_far = distance > max(LEAST_DISTANCE, FAMILIAR_SHARE * np.median(between)) and _beats_chance(
        gap, noises, whitened
    )
    is_novel = bdtrc(novel - 1, n, min(1, LEAST_NOVEL_SHARE + summary.novel_shares.max())) < FALSE_ALARMS
    return "shifted" if is_far or is_novel or has_changes else "familiar", distance


def _beats_chance(gap: np.ndarray, noises: np.ndarray, whitened: np.ndarray) -> bool:
    """In its length, or in any one feature. `noises` are the variances that chance gives the `gap`."""
    rows = whitened[subsample(np.arange(len(whitened)), 500, "freedom")] - whitened.mean(0)
    products = rows @ rows.T
    # The squared length is a sum of chi-squares, which Satterthwaite's degrees of freedom approximate.
    freedom = max(1.0, np.trace(products) ** 2 / (np.square(products).sum() or 1))
    most_t = stdtrit(len(whitened) - 1, FALSE_ALARMS / 2 / len(gap))
    return gap @ gap > noises.sum() * chdtri(freedom, FALSE_ALARMS) / freedom or any(gap**2 > noises * most_t**2)


def _what_to_expect(bundle: SavedModel, verdict: str, is_beyond: bool) -> tuple[dict[str, Any] | None, list[str]]:
    expected, advice = bundle.description.expected, "label some samples and run `udg evaluate`."
    notes = [
        f"The bundle was adapted to {each.site}, but this check compares with the sites that it was trained on."
        for each in bundle.description.adaptations[-1:]
    ]
    if not bundle.model.members:
        return None, notes
    if expected is None or not (found := expected.range(expected.metric)):
        cause = "`udg fit` could hold out no site with enough labels" if expected else NO_RECORD
        return None, [*notes, f"{cause}, so it gives no range of scores. To learn the score here, {advice}"]
    metric, (low, high) = METRICS[expected.metric], found
    doubt = ""
    if is_beyond and verdict in ("shifted", "foreign"):
        doubt = " This data lies further out, and may well do worse."
    elif verdict == "foreign":
        doubt = " This data may well do worse."
    notes.append(
        f"At the sites that `udg fit` held out, the {metric.title} ran from {metric.format(low)} to "
        f"{metric.format(high)}.{doubt} The score here cannot be told without labels: {advice}"
    )
    return {"metric": metric.name, "low": low, "high": high}, notes


def _between(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"

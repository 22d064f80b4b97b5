"""Trying each kind of adaptation at held-out sites, so that `udg adapt` can decline one that does harm."""

import numpy as np

from udgcli.deploy.adaptation import ADAPTERS
from udgcli.deploy.manifest import Mode, Trial
from udgcli.evaluation.metrics import Metric
from udgcli.evaluation.subsets import assign_folds, positions_by_value, subsample
from udgcli.evaluation.tasks import widen
from udgcli.model.expectation import FEWEST_SAMPLES
from udgcli.model.held_out import HeldOut

MODES: tuple[Mode, ...] = ("labels", "same-mix")
LABELS = 20
MOST_ROWS = 1000
# A mean loss within this share of the score's scale is noise: half a point of accuracy.
TOLERANCE = 0.005


def try_adaptations(held_out: HeldOut, most_sites: int) -> dict[Mode, Trial]:
    """Adapt on each half of each held-out site, with 20 suggested labels or with none, and score the other half."""
    problem, metric, shift = held_out.problem, held_out.problem.metric, held_out.calibration.shift
    store = problem.store
    sites = [
        (number, store.meta.domains[code], fold.held_out[own])
        for number, fold in enumerate(held_out.folds if held_out.is_by_site else [])
        for code, own in positions_by_value(store.index.domain[fold.held_out]).items()
    ]
    sites.sort(key=lambda site: -int(problem.is_labelled[site[2]].sum()))
    scores: dict[Mode, dict[str, tuple[float, float]]] = {mode: {} for mode in MODES}
    for number, name, rows in sites[:most_sites]:
        half = assign_folds(store.groups[rows], store.index.label[rows], 2, 0) == 0
        splits = (rows[half], rows[~half]), (rows[~half], rows[half])
        if not (found := [both for split in splits if (both := _adapt_and_score(held_out, number, *split))]):
            continue
        truth = np.concatenate([truth for truth, _ in found])
        before, *after = (metric(truth, outputs, shift) for outputs in np.concatenate([each for _, each in found], 1))
        for mode, score in zip(MODES, after, strict=True):
            if before is not None and score is not None:
                scores[mode][name] = before, score
    return {
        mode: Trial(
            metric=metric.name,
            sites=dict(sorted(found.items())),
            labels=LABELS if mode == "labels" else 0,
            is_harmful=_does_harm(mode, found, metric),
        )
        for mode, found in scores.items()
    }


def _adapt_and_score(
    held_out: HeldOut, number: int, seen: np.ndarray, scored: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The truth of the `scored` rows, and their outputs before and after each of MODES. None if labels are few."""
    problem, calibration, main = (
        held_out.problem,
        held_out.calibration,
        held_out.members[held_out.main][number].prepared,
    )
    classes = problem.task.classes(problem.truth[main.labelled])
    # Adapting knows only the classes of the fold's own model.
    truth = classes.searchsorted(problem.truth) if problem.classes else problem.truth
    is_usable = problem.is_labelled & np.isin(problem.truth, classes) if problem.classes else problem.is_labelled
    seen = np.union1d(subsample(seen, MOST_ROWS, "trials"), subsample(seen[is_usable[seen]], 5 * LABELS, "trials"))
    scored = subsample(scored[problem.is_labelled[scored]], MOST_ROWS, "trials")
    if min(is_usable[seen].sum(), len(scored)) < FEWEST_SAMPLES:
        return None

    def logits(rows: np.ndarray) -> np.ndarray:
        found = calibration.logits(held_out.fold_outputs(number, rows))
        return found[:, classes] if problem.classes else found

    adapter = ADAPTERS[problem.task.name](logits(seen), main.at(seen))
    asked = adapter.suggest(LABELS, np.flatnonzero(is_usable[seen]))
    training_mix = np.array(adapter.mix(truth[main.labelled], len(classes)))
    corrections = adapter.with_labels(asked, truth[seen[asked]]), adapter.with_same_mix(training_mix)
    before = logits(scored)
    versions = [before, *(correction.apply(before, main.at(scored)) for correction in corrections)]
    outputs = [widen(calibration.outputs(each), classes, len(problem.classes)) for each in versions]
    return problem.truth[scored], np.array(outputs)


def _does_harm(mode: Mode, sites: dict[str, tuple[float, float]], metric: Metric) -> bool:
    if not sites:
        return False
    before, after = np.transpose(list(sites.values()))
    scale = 100 if metric.unit == "%" else 1 if metric.higher_is_better else before.mean()
    gains, noise = metric.sign * (after - before), TOLERANCE * scale
    # One site that loses much shows that mixes differ. Only a clear gain elsewhere outweighs that.
    is_gamble = mode == "same-mix" and gains.min() < -10 * noise and gains.mean() < gains.std() / len(gains) ** 0.5
    return bool(gains.mean() < -noise or is_gamble)

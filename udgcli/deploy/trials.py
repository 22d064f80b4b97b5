"""Trying each kind of adaptation at held-out sites, so that `udg adapt` can decline one that does harm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from udgcli.datasets.store import Store
from udgcli.deploy.adaptation import ADAPTERS
from udgcli.deploy.manifest import FEWEST_SAMPLES, Mode, Trial
from udgcli.evaluation.metrics import Metric
from udgcli.evaluation.probes import Probe
from udgcli.evaluation.subsets import deal, thin
from udgcli.evaluation.tasks import TASKS, widen

MODES: tuple[Mode, ...] = ("labels", "same-mix")
LABELS = 20
MOST_SITES, MOST_ROWS = 20, 1000
# A mean loss within this share of the score's scale is noise: half a point of accuracy.
TOLERANCE = 0.005


@dataclass(frozen=True)
class HeldOutRun:
    """A probe, and the sites that it never saw."""

    features: np.ndarray
    """(the store's rows, width)"""
    probe: Probe
    classes: Sequence[str]
    """The probe's."""
    source_rows: np.ndarray
    targets: Sequence[str]


def try_adaptations(store: Store, runs: Sequence[HeldOutRun], metric: Metric) -> dict[Mode, Trial]:
    """Adapt on each half of each held-out site, with 20 suggested labels or with none, and score the other half."""
    sites = [(run, name, store.rows([name])) for run in runs for name in run.targets]
    sites.sort(key=lambda site: -int((store.index.label[site[2]] >= 0).sum()))
    scores: dict[Mode, dict[str, tuple[float, float]]] = {mode: {} for mode in MODES}
    for run, name, rows in sites[:MOST_SITES]:
        half = deal(store.groups[rows], store.index.label[rows], 2, 0) == 0
        splits = (rows[half], rows[~half]), (rows[~half], rows[half])
        if not (found := [both for split in splits for both in adapt_and_score(store, run, *split)]):
            continue
        truth = np.concatenate([truth for truth, _ in found])
        before, *after = (metric(truth, np.concatenate(parts)) for parts in zip(*(o for _, o in found), strict=True))
        for mode, score in zip(MODES, after, strict=True):
            if before is not None and score is not None:
                scores[mode][name] = before, score
    return {
        mode: Trial(
            metric=metric.name,
            sites=dict(sorted(found.items())),
            labels=LABELS * (mode == "labels"),
            is_harmful=_does_harm(mode, found, metric),
        )
        for mode, found in scores.items()
    }


def adapt_and_score(
    store: Store, run: HeldOutRun, seen: np.ndarray, scored: np.ndarray
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """The truth of the `scored` rows, and their outputs before and after each of MODES. Nothing if labels are few."""
    task, label = TASKS[store.meta.task], store.index.label
    truth, codes = task.truth(store.index), np.array([store.meta.classes.index(name) for name in run.classes], int)
    own_truth, is_usable = truth_among(store, run.classes)
    seen = np.union1d(thin(seen, MOST_ROWS, "trials"), thin(seen[is_usable[seen]], 5 * LABELS, "trials"))
    scored = thin(scored[label[scored] >= 0], 5 * MOST_ROWS, "trials")
    if min(is_usable[seen].sum(), len(scored)) < FEWEST_SAMPLES:
        return
    adapter = ADAPTERS[task.name](run.probe, np.asarray(run.features[seen]))
    asked = adapter.suggest(LABELS, np.flatnonzero(is_usable[seen]))
    mix = adapter.mix(own_truth[run.source_rows[is_usable[run.source_rows]]], len(codes))
    probes = run.probe, adapter.with_labels(asked, own_truth[seen[asked]]), adapter.with_same_mix(np.array(mix))
    count = len(store.meta.classes)
    yield truth[scored], [widen(probe.outputs_at(run.features, scored), codes, count) for probe in probes]


def truth_among(store: Store, classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's position among a probe's `classes`, or with none its value, and whether it has one."""
    if not classes:
        return TASKS[store.meta.task].truth(store.index), store.index.label >= 0
    own = {name: place for place, name in enumerate(classes)}
    truth = np.array([*(own.get(name, -1) for name in store.meta.classes), -1])[store.index.label]
    return truth, truth >= 0


def _does_harm(mode: Mode, sites: dict[str, tuple[float, float]], metric: Metric) -> bool:
    if not sites:
        return False
    before, after = np.transpose(list(sites.values()))
    scale = 100 if metric.unit == "%" else 1 if metric.higher_is_better else before.mean()
    gains, noise = metric.sign * (after - before), TOLERANCE * scale
    # One site that loses much shows that mixes differ. Only a clear gain elsewhere outweighs that.
    is_gamble = mode == "same-mix" and gains.min() < -10 * noise and gains.mean() < gains.std() / len(gains) ** 0.5
    return bool(gains.mean() < -noise or is_gamble)

"""The few domains, classes and runs that figures show, so that their cost does not grow with the grid."""

import numpy as np

from udgcli.datasets.store import Store
from udgcli.report.pages.grid.ranking import Ranking
from udgcli.report.pages.grid.study import RunResult, Study

MOST_DOMAINS, MOST_CLASSES, MOST_FEATURED = 6, 10, 4
VALUE_RANGES = 5


def shown_domains(store: Store, held_out: list[str]) -> dict[int, str]:
    """Labels by domain code: the largest sources, and then the held-out domains."""
    names, sizes = store.meta.domains, np.bincount(store.index.domain, minlength=len(store.meta.domains))
    targets = [names.index(name) for name in held_out][: MOST_DOMAINS // 2]
    largest = [int(code) for code in np.argsort(-sizes, kind="stable") if names[code] not in held_out]
    sources = sorted(largest[: MOST_DOMAINS - len(targets)])
    return {code: names[code] for code in sources} | {code: f"{names[code]} (held out)" for code in targets}


def label_groups(store: Store) -> tuple[np.ndarray, list[str]]:
    """Each sample's class, or -1 for no label, and the classes' names. Numbers fall into ranges of equal count."""
    label, value = store.index.label, store.index.value
    if value is None or (label < 0).all():
        return label, store.meta.classes
    edges = np.unique(np.quantile(value[label >= 0], np.arange(VALUE_RANGES) / VALUE_RANGES, method="lower"))
    codes = np.where(label < 0, -1, edges.searchsorted(value, "right") - 1)
    ends = [(value[codes == code].min(), value[codes == code].max()) for code in range(len(edges))]
    return codes, [" to ".join(dict.fromkeys(f"{end:.4g}" for end in pair)) for pair in ends]


def shown_classes(store: Store, domains: list[int]) -> list[int]:
    """The codes of the commonest classes in these domains."""
    labels = label_groups(store)[0][np.isin(store.index.domain, domains)]
    codes, counts = np.unique(labels[labels >= 0], return_counts=True)
    return sorted(codes[np.argsort(-counts, kind="stable")[:MOST_CLASSES]].tolist())


def shown_runs(study: Study, ranking: Ranking | None) -> list[RunResult]:
    """Every method's run of one target and seed, best first. It is the target on which the leader does worst."""
    target, seed, order = study.runs[0].target, study.runs[0].seed, study.methods
    if ranking:
        leader, order = ranking.cells[ranking.role][ranking.methods[0]], ranking.methods
        target = (ranking.measure.sign * leader.groupby("target", sort=False).mean()).idxmin()
        seed = leader[target].index.min()
    runs = {run.method: run for run in study.runs if (run.target, run.seed) == (target, seed)}
    return [runs[method] for method in order if method in runs]


def featured_runs(study: Study, runs: list[RunResult]) -> list[RunResult]:
    """The leaders, with a place kept for a control and for a method with a domain layer."""
    controls = [run.key for run in runs if run.method in study.controls]
    with_domain_layer = [run.key for run in runs if "domain" in run.layers]
    wanted = dict.fromkeys([runs[0].key, *controls[:1], *with_domain_layer[:1], *(run.key for run in runs)])
    return [run for run in runs if run.key in list(wanted)[:MOST_FEATURED]]

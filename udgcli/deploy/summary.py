"""What a bundle keeps of its training sites: means, a covariance and quantiles, each over ten samples or more."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from udgcli.datasets.store import Store
from udgcli.deploy.columns import Histograms
from udgcli.deploy.whitening import Whitening, blend
from udgcli.evaluation.subsets import assign_folds, positions_by_value, subsample
from udgcli.kinds import kind_named
from udgcli.model.expectation import FEWEST_SAMPLES, OTHER_SITES

MOST_SITES, MOST_ROWS, MOST_VALUES = 40, 8000, 2**25
FOLDS = 4
# A novelty of 1 leaves this share of the training samples below it.
USUAL = 0.99


@dataclass(frozen=True)
class SiteSummary:
    """Distances are Mahalanobis's, in standard deviations within a training site."""

    layer: str
    sites: list[str]
    sizes: np.ndarray
    radii: np.ndarray
    """(sites,): the root mean square distance of a site's unseen samples."""
    limit: np.ndarray
    """The distance at which a sample's novelty is 1."""
    novel_shares: np.ndarray
    """(sites,): of a site's unseen samples, those beyond the limit."""
    mix: np.ndarray
    """The share of each of the probe's classes among the training labels, or their mean. Empty without a probe."""
    whitening: Whitening
    histograms: Histograms | None

    @classmethod
    def fit(
        cls,
        store: Store,
        rows: np.ndarray,
        features_of: Callable[[np.ndarray], np.ndarray],
        layer: str,
        mix: list[float],
    ) -> "SiteSummary | None":
        """Of some `rows` of a store. None where they are too few."""
        if not (members := site_members(store, rows)):
            return None
        most = max(FEWEST_SAMPLES, min(MOST_ROWS, MOST_VALUES // features_of(rows[:1]).shape[1]) // len(members))
        kept = [subsample(own, most, "summary") for own in members.values()]
        rows, sizes = np.concatenate(kept), np.array([len(own) for own in kept])
        vectors, site = features_of(rows), np.arange(len(kept)).repeat(sizes)
        # A sample lies too close to a summary that it, or another visit of its patient, is part of.
        groups = store.groups[rows] if len(np.unique(store.groups[rows])) >= 2 * FOLDS else rows
        distances = np.zeros(len(rows))
        for own in positions_by_value(assign_folds(groups, site, FOLDS, 0)).values():
            others = Whitening.fit(np.delete(vectors, own, 0), np.delete(site, own))
            distances[own] = others.distances(others.apply(vectors[own]))
        cells = kind_named(store.meta.kind).cells(store.samples[rows])
        limit = np.array(max(np.quantile(distances, USUAL), 1e-3))
        return cls(
            layer,
            list(members),
            sizes,
            np.sqrt(np.bincount(site, np.square(distances)) / sizes),
            limit,
            np.bincount(site, distances > limit) / sizes,
            np.array(mix, float),
            Whitening.fit(vectors, site),
            None if cells is None else Histograms.fit(cells, site),
        )

    def novelty(self, features: np.ndarray) -> np.ndarray:
        """Each sample's distance from the nearest training site, (n,). Above 1 is unlike anything seen."""
        return self.whitening.distances(self.whitening.apply(features)) / self.limit

    def gap(self, mean: np.ndarray, among: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, float]:
        """A whitened mean less the nearest mixture of sites, and what their sampling adds to its squared length."""
        means = self.whitening.means[among]
        weights = blend(means, mean)
        noise = np.square(weights * self.radii[among]) / self.sizes[among]
        return mean - weights @ means, float(noise.sum())

    def distances_between(self) -> dict[str, float]:
        """How far each training site lies from the others. Empty where there is one."""
        found = {}
        for at, name in enumerate(self.sites if len(self.sites) > 1 else ()):
            gap, noise = self.gap(self.whitening.means[at], np.arange(len(self.sites)) != at)
            found[name] = float(np.sqrt(max(0, gap @ gap - noise - self.radii[at] ** 2 / self.sizes[at])))
        return found

    def save(self, path: Path) -> None:
        """Write a safetensors file."""
        arrays = {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}
        for part in ("whitening", "histograms"):
            arrays |= {f"{part}.{name}": each for name, each in getattr(getattr(self, part), "__dict__", {}).items()}
        names = json.dumps({"layer": self.layer, "sites": self.sites})
        path.write_bytes(save({name: np.asarray(each, order="C") for name, each in arrays.items()}, {"names": names}))

    @classmethod
    def load(cls, path: Path) -> "SiteSummary":
        """Of a file whose hash has been checked."""
        parts: dict[str, dict[str, np.ndarray]] = {}
        with safe_open(path, "numpy") as file:
            for key in file.keys():  # noqa: SIM118
                part, _, name = key.rpartition(".")
                parts.setdefault(part, {})[name] = file.get_tensor(key)
            values = json.loads(file.metadata()["names"]) | parts[""]
        histograms = Histograms(**parts["histograms"]) if "histograms" in parts else None
        return cls(**values, whitening=Whitening(**parts["whitening"]), histograms=histograms)


def summary_layer(main_layer: str) -> str:
    """A head discards what tells sites apart, so its input serves better."""
    return "joined" if main_layer == "joined" else "backbone"


def site_members(store: Store, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The rows of each site. Those too small to stand alone are pooled, or else left out."""
    sites = {store.meta.domains[code]: rows[own] for code, own in positions_by_value(store.index.domain[rows]).items()}
    largest = sorted(sites, key=lambda name: -len(sites[name]))[:MOST_SITES]
    found = {name: own for name, own in sites.items() if name in largest and len(own) >= FEWEST_SAMPLES}
    rest = np.setdiff1d(rows, np.concatenate([rows[:0], *found.values()]))
    return found | ({OTHER_SITES: rest} if len(rest) >= FEWEST_SAMPLES else {})

"""Figures of the feature space."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from udgcli.evaluation.subsets import subsample
from udgcli.report.figures.style import FAINT, Look, group_look, label, legend, method_looks, panels, picture
from udgcli.report.pages.grid.figures.sampling import label_groups, shown_classes, shown_domains
from udgcli.report.pages.grid.study import RunResult, Study
from udgcli.report.toolkit.blocks import Picture

MOST_POINTS, FEWEST_POINTS = 400, 10
MOST_IN_A_GROUP = 50
# Up to here the exact method is the faster one.
MOST_FOR_EXACT_TSNE = 200
UNLABELLED: Look = {"color": FAINT, "marker": "o", "linestyle": ""}


@dataclass(frozen=True)
class FeatureFigures:
    """Of a few runs that share their target and seed."""

    study: Study
    runs: list[RunResult]
    which: str

    @cached_property
    def _domains(self) -> dict[int, str]:
        return shown_domains(self.study.store, self.runs[0].trained.held_out)

    @cached_property
    def _classes(self) -> list[int]:
        return shown_classes(self.study.store, list(self._domains))

    @property
    def _noun(self) -> str:
        return "class" if self.study.store.meta.classes else "label range"

    def _class_look(self, place: int) -> Look:
        if self.study.store.meta.classes:
            return group_look(place)
        return group_look(0) | {"color": colormaps["viridis"](0.95 * place / max(len(self._classes) - 1, 1))}

    def _vectors(self, run: RunResult, layer: str, rows: np.ndarray) -> np.ndarray:
        return np.load(run.layers[layer], mmap_mode="r")[rows]

    def tsne(self) -> Picture | None:
        index, (labels, names) = self.study.store.index, label_groups(self.study.store)
        is_shown, share = np.isin(labels, [*self._classes, -1]), MOST_POINTS // len(self._domains)
        rows = np.concatenate(
            [subsample(np.flatnonzero(is_shown & (index.domain == code)), share, "t-SNE") for code in self._domains]
        )
        if len(rows) < FEWEST_POINTS:
            return None
        columns = [(label(run.method), run, run.layer) for run in self.runs]
        columns += [
            (f"{label(run.method, 12)}, domain layer", run, "domain") for run in self.runs if "domain" in run.layers
        ][:1]
        domains = {code: (name, group_look(sorted(self._domains).index(code))) for code, name in self._domains.items()}
        colourings = {"Domain": (index.domain, domains)}
        if self._classes:
            groups = {-1: ("(no label)", UNLABELLED)} if (labels[rows] < 0).any() else {}
            groups |= {code: (names[code], self._class_look(place)) for place, code in enumerate(self._classes)}
            colourings[self._noun.capitalize()] = labels, groups

        side = 2.0 if len(columns) > 3 else 2.6
        figure, all_axes = panels(len(columns) * len(colourings), side, side + 0.25, len(columns), margin=1.6)
        for place, (title, run, name) in enumerate(columns):
            points = _embed(self._vectors(run, name, rows))
            all_axes[place].set_title(title)
            for axes, (kind, (codes, groups)) in zip(all_axes[place :: len(columns)], colourings.items(), strict=True):
                for code, (_, look) in groups.items():
                    axes.plot(*points[codes[rows] == code].T, markersize=3.2, markeredgewidth=0, alpha=0.9, **look)
                axes.set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="" if place else "t-SNE 2")
                if place == len(columns) - 1:
                    legend(axes, dict(groups.values()), title=kind, alignment="left", fontsize=8, handletextpad=0)
        caption = (
            f"{self.which}, {len(rows)} samples, in each method's headline layer. A good one mixes the domains and "
            f"sets each {self._noun} apart."
        )
        if len(columns) > len(self.runs):
            caption += " A domain layer should do the opposite."
        return picture(figure, "tsne", "t-SNE of the features", caption)

    def group_similarity(self) -> Picture | None:
        index, labels, noun = self.study.store.index, label_groups(self.study.store)[0], self._noun
        if len(self._classes) < 2:
            return None
        groups = [
            subsample(np.flatnonzero((index.domain == domain) & (labels == code)), MOST_IN_A_GROUP, "similarity")
            for domain in self._domains
            for code in self._classes
        ]
        width, names = len(self._classes), [label(name, 14) for name in self.study.store.meta.domains]
        centres, names = (np.arange(len(self._domains)) + 0.5) * width - 0.5, [names[code] for code in self._domains]
        side = 2.2 if len(self.runs) > 2 else 2.8
        figure, all_axes = panels(len(self.runs), side, side + 1, margin=1.9)
        for axes, run in zip(all_axes, self.runs, strict=True):
            vectors = self._vectors(run, run.layer, np.concatenate(groups))
            similarity = mean_cosines(vectors - vectors.mean(0), [len(rows) for rows in groups])
            image = axes.imshow(similarity, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
            edges = centres[1:] - width / 2
            axes.hlines(edges, -0.5, len(groups) - 0.5, "white", linewidth=1.2)
            axes.vlines(edges, -0.5, len(groups) - 0.5, "white", linewidth=1.2)
            axes.set(title=label(run.method), xlabel=f"Domain, then {noun}", yticks=[], facecolor=FAINT)
            axes.set_xticks(centres, names, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
        all_axes[0].set_yticks(centres, names, fontsize=8)
        all_axes[0].set_ylabel(f"Domain, then {noun}")
        figure.colorbar(image, ax=all_axes, label="Mean cosine (centred features)")
        caption = (
            f"{self.which}: a red diagonal in every block means that a {noun} looks alike in all domains, and a "
            "solid block that the features follow the domain."
        )
        return picture(figure, "group-similarity", f"Similarity of (domain, {noun}) groups", caption)


def mean_cosines(vectors: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Over all pairs of different rows, between consecutive groups of these sizes. NaN where there is no pair."""
    units, counts = np.split(normalize(vectors), np.cumsum(sizes)[:-1]), np.array(sizes)
    sums = np.stack([group.sum(0) for group in units])
    totals = sums @ sums.T - np.diag([np.square(group).sum() for group in units])
    pairs = np.outer(counts, counts) - np.diag(counts)
    return np.where(pairs > 0, totals / np.maximum(pairs, 1), np.nan)


def _embed(vectors: np.ndarray) -> np.ndarray:
    units = normalize(vectors)
    # Identical rows would divide by zero.
    if units.shape[1] < 2 or units.std(0).max() < 1e-6:
        return np.column_stack([units[:, 0].round(4), np.zeros(len(units))])
    method = "exact" if len(units) <= MOST_FOR_EXACT_TSNE else "barnes_hut"
    tsne = TSNE(perplexity=min(25, (len(units) - 1) / 3), max_iter=400, method=method, angle=0.7, random_state=0)
    # So few points gain nothing from threads, and their number would change the picture.
    with threadpool_limits(1):
        return tsne.fit_transform(units)


def spectra(runs: list[RunResult], layer: str | None, which: str) -> Picture | None:
    """Of one layer, or of each run's headline layer."""
    diagnosed = [run for run in runs if run.probed.diagnostics]
    if not (found := {run.method: run.probed.diagnostics[layer or run.layer] for run in diagnosed}):
        return None
    looks = method_looks([run.method for run in runs])
    figure, (curves, bars) = panels(2, 4, 3.4, margin=1.3)
    for place, (method, each) in enumerate(found.items()):
        look, shares = looks[method], [share for share in each.spectrum if share > 1e-10]
        curves.plot(range(1, len(shares) + 1), np.log10(shares), markevery=8, markersize=4, **look)
        drawn = bars.barh(place, each.condition_number or 0, color=look["color"], height=0.6)
        text = f"{each.condition_number:,.1f}" if each.condition_number else "fewer than 10 directions"
        bars.bar_label(drawn, [text], padding=3, fontsize=8)
    curves.set(title="Eigenvalue spectrum", xlabel="Principal direction", ylabel="Fraction of the variance (log10)")
    curves.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    curves.grid()
    longest = max(each.condition_number or 1 for each in found.values())
    bars.set(title="Condition number", xlabel="First over tenth singular value", xlim=(0, 1.2 * longest))
    bars.set_yticks(range(len(found)), map(label, found))
    bars.invert_yaxis()
    legend(figure, {method: looks[method] for method in found})
    caption = f"{which}, {layer or 'headline'} layer: a steep fall or a long bar means that few directions carry all."
    return picture(figure, "spectrum", "Spectrum and condition number", caption)

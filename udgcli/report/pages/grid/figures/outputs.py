"""Figures of what the headline probe answered: ROC curves, reliability, and predicted against true."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import roc_curve

from udgcli.datasets.store import TRAIN
from udgcli.evaluation.scores import reliability
from udgcli.evaluation.subsets import subsample
from udgcli.report.figures.style import GREY, INK, Look, label, legend, method_looks, panels, picture
from udgcli.report.pages.grid.ranking import Ranking
from udgcli.report.pages.grid.sites import Outputs, site_names, site_outputs
from udgcli.report.pages.grid.study import ROLES, Study, where
from udgcli.report.toolkit.blocks import Picture

MOST_SITES, MOST_POINTS = 30, 1000
DIAGONAL: Look = {"color": GREY, "linewidth": 1, "linestyle": "--"}
NO_MARKER: Look = {"marker": ""}
FLOOR: Look = {"color": INK, "linewidth": 1, "linestyle": ":"}

Place = tuple[str, str]


@dataclass(frozen=True)
class OutputFigures:
    """Of a few methods, best first. Each figure is None where the outputs are not of its kind."""

    study: Study
    ranking: Ranking
    methods: list[str]

    @cached_property
    def _outputs(self) -> dict[str, dict[Place, Outputs]]:
        found = {method: site_outputs(self.study, method, self.ranking.role) for method in self.methods}
        return {method: sites for method, sites in found.items() if sites}

    @cached_property
    def _looks(self) -> dict[str, Look]:
        looks = method_looks(self.ranking.methods)
        return {method: looks[method] for method in self._outputs}

    def _sites(self) -> dict[Place, Outputs]:
        return next(iter(self._outputs.values()), {})

    def _panels(self, places: list[Place], across: str, up: str) -> tuple[Figure, dict[Place, Axes], str]:
        """One for each of the largest sites, and the start of a caption."""
        names = site_names(self.study, where(self.study.headline_rows, role=self.ranking.role))
        largest = sorted(places, key=lambda place: -len(self._sites()[place].truth))[:MOST_SITES]
        shown = [place for place in places if place in largest]
        side = 3.2 if len(shown) < 3 else 2.2 if len(shown) < 9 else 1.75
        figure, all_axes = panels(len(shown), side, side + 0.25, 4 if len(shown) < 9 else 5, margin=1.6)
        for axes, place in zip(all_axes, shown, strict=True):
            axes.set_title(label(names[place], 20))
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        figure.supxlabel(across, size=9)
        figure.supylabel(up, size=9)
        cut = f", the {len(shown)} largest of {len(places)} sites" if len(shown) < len(places) else ""
        return figure, dict(zip(shown, all_axes, strict=True)), f"{ROLES[self.ranking.role]}, first seed{cut}"

    def roc_curves(self) -> Picture | None:
        """For two classes, at each site that has both."""
        classes, sites = self.study.store.meta.classes, self._sites()
        if len(classes) != 2 or not (places := [place for place in sites if np.ptp(sites[place].truth)]):
            return None
        figure, all_axes, which = self._panels(places, "False positive rate", "True positive rate")
        for place, axes in all_axes.items():
            axes.plot([0, 1], [0, 1], **DIAGONAL)
            for method, outputs in reversed(self._outputs.items()):
                if own := outputs.get(place):
                    false, true, _ = roc_curve(own.truth, np.nan_to_num(own.values[:, 1], neginf=-1e30))
                    axes.plot(false, true, **self._looks[method] | NO_MARKER)
        legend(figure, {method: look | NO_MARKER for method, look in self._looks.items()})
        caption = f"{which}: the positive class is '{classes[1]}'. The nearer the top left corner, the better."
        if len(places) < len(sites):
            caption += " A site with one class has no curve."
        return picture(figure, "roc", "ROC curves", caption)

    def reliability_diagram(self) -> Picture | None:
        """Over all sites together."""
        if not self.study.store.meta.classes or not self._outputs:
            return None
        figure, (axes,) = panels(1, 4.4, 3.8, margin=1.8)
        axes.plot([0, 1], [0, 1], **DIAGONAL)
        for method, sites in reversed(self._outputs.items()):
            truth, values = zip(*((each.truth, each.values) for each in sites.values()), strict=True)
            confidence, right, counts = reliability(np.concatenate(truth), np.concatenate(values))
            look = self._looks[method]
            axes.plot(confidence, right, linewidth=1, **look | NO_MARKER)
            axes.scatter(confidence, right, 8 + 240 * counts / counts.sum(), color=look["color"], marker=look["marker"])
        axes.set(xlabel="Confidence", ylabel="Fraction correct")
        axes.grid()
        legend(figure, self._looks)
        caption = (
            f"{ROLES[self.ranking.role]}, first seed, all sites, before any calibration. Below the dashed line a probe "
            "is surer than it should be. A larger mark holds more samples."
        )
        return picture(figure, "reliability", "Reliability diagram", caption)

    def predicted_against_true(self) -> Picture | None:
        """The best method's numbers."""
        store, task, sites = self.study.store, self.study.task, self._sites()
        if store.meta.classes or not sites:
            return None
        method, look = next(iter(self._looks.items()))
        look = look | {"linestyle": "", "marker": "o", "markeredgewidth": 0}
        figure, all_axes, which = self._panels(list(sites), "True value", "Predicted value")
        for (target, domain), axes in all_axes.items():
            own, train = sites[target, domain], store.source_rows(target, TRAIN)
            rows = subsample(np.arange(len(own.truth)), MOST_POINTS, "predicted")
            floor = task.floor(task.truth(store.index)[train[store.index.label[train] >= 0]])
            axes.plot(own.truth[rows], own.values[rows], markersize=3.5, alpha=0.6, **look)
            axes.axhline(floor, **FLOOR)
            # Both axes get the range of all that is drawn, so that the diagonal runs from corner to corner.
            drawn = np.concatenate([own.truth[rows], own.values[rows], [floor]])
            axes.plot([drawn.min(), drawn.max()], [drawn.min(), drawn.max()], **DIAGONAL)
        legend(figure, {method: look, "exact": DIAGONAL, task.floor_title: FLOOR})
        caption = (
            f"{which}: points that lie level, along the dotted floor, have learnt little. Each site has its own scale."
        )
        return picture(figure, "predicted-against-true", "Predicted against true", caption)

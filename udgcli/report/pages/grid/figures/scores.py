"""Figures of scores."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.stats import gaussian_kde

from udgcli.evaluation.results import CONFUSION_ROLES
from udgcli.evaluation.statistics import paired
from udgcli.report.figures.style import GREY, INK, Look, label, method_legend, method_looks, panels, picture
from udgcli.report.pages.grid.fairness import own_control
from udgcli.report.pages.grid.ranking import Ranking
from udgcli.report.pages.grid.study import ROLES, RunResult, Study
from udgcli.report.pages.grid.tables.accuracy import with_amounts
from udgcli.report.toolkit.blocks import Picture
from udgcli.report.toolkit.measure import capital

MOST_NAMED_CLASSES, MOST_NUMBERED_CLASSES = 30, 10


def id_against_ood(ranking: Ranking) -> Picture | None:
    if not {"id", "ood"} <= ranking.cells.keys():
        return None
    inside, outside = ranking.cells["id"].align(ranking.cells["ood"], join="inner")
    if inside.empty:
        return None
    figure, (axes,) = panels(1, 5.2, 3.6, margin=1.3)
    for method, own in reversed(method_looks(ranking.methods).items()):
        look: Look = own | {"linestyle": ""}
        if len(inside) > 1:
            axes.plot(inside[method], outside[method], alpha=0.35, markersize=4, markeredgewidth=0, **look)
        axes.plot(
            inside[method].mean(), outside[method].mean(), markersize=10, markeredgecolor="white", zorder=3, **look
        )
    # One point of the diagonal stays in view, without flattening the differences between methods.
    sign = ranking.measure.sign
    low = sign * (sign * inside.to_numpy()).min()
    axes.update_datalim([(low, low)])
    axes.margins(0.08)
    axes.autoscale_view()
    axes.axline((low, low), slope=1, color=GREY, linewidth=1, linestyle="--")
    axes.set(xlabel=f"ID {ranking.measure.label}", ylabel=f"OOD {ranking.measure.label}")
    axes.grid()
    method_legend(figure, ranking.methods, linestyle="", markersize=7)
    caption = (
        f"On the dashed line a new domain costs nothing, and {'below' if sign > 0 else 'above'} it the score is worse."
    )
    if len(inside) > 1:
        caption += " Small marks are single runs."
    return picture(figure, "id-against-ood", "ID against OOD", caption)


def by_label_fraction(study: Study, ranking: Ranking) -> Picture | None:
    measure, roles, runs = ranking.measure, _tested_roles(ranking), study.first_runs.values()
    scores = pd.concat(study.select(method=run.method, features=run.layer, probe=run.headline["probe"]) for run in runs)
    scores = with_amounts(scores.dropna(subset=measure.name))
    if not roles or scores.groupby("method").label_fraction.nunique().max() < 2:
        return None
    ticks = scores.groupby("label_fraction").amount.first()
    draws = scores.groupby(["role", "target", "seed", "method", "label_fraction"])[measure.name].mean().reset_index()
    figure, all_axes = panels(len(roles), 3.8, 3.4, margin=1.3, sharey=True)
    for axes, role in zip(all_axes, roles, strict=True):
        shared = draws[draws.role == role].merge(ranking.cells[role].index.to_frame(index=False))
        means = shared.groupby(["method", "label_fraction", "seed"])[measure.name].mean().unstack("seed").mean(axis=1)
        for method, look in reversed(method_looks(ranking.methods).items()):
            axes.plot(np.log10(means[method].index), means[method].to_numpy(), **look)
        axes.set_xticks(np.log10(ticks.index), ticks)
        axes.set(title=ROLES[role], xlabel="Source labels (log scale)")
        axes.grid()
    all_axes[0].set_ylabel(capital(measure.label))
    method_legend(figure, ranking.methods)
    caption = "A curve that starts well needs few labels. Means over targets, seeds and draws of the labels."
    return picture(figure, "label-fractions", f"{capital(measure.metric.title)} by the amount of labels", caption)


def _tested_roles(ranking: Ranking) -> list[str]:
    return [role for role in ranking.cells if role != "validation"]


def paired_differences(study: Study, ranking: Ranking) -> Picture | None:
    """The leader against the runner-up and the control, and the SCL paper's own pair."""
    best, *others = ranking.methods
    roles = _tested_roles(ranking)
    if not others or not roles or len(ranking.by_seed(ranking.role)) < 2:
        return None
    controls = [method for method in others if method in study.controls]
    pairs = [(best, others[0]), *[(best, own_control(study, best, controls) or control) for control in controls[:1]]]
    if {"scl", "naive-scl"} <= set(ranking.methods) and ("naive-scl", "scl") not in pairs:
        pairs.append(("scl", "naive-scl"))
    pairs = list(dict.fromkeys(pairs))
    figure, all_axes = panels(len(pairs) * len(roles), 3.1, 2.2, columns=len(pairs))
    places, looks = iter(all_axes), method_looks(ranking.methods)
    unit = " (points)" if ranking.measure.metric.unit else ""
    for role in roles:
        seeds = ranking.by_seed(role)
        for method, baseline in pairs:
            axes = next(places)
            _draw_differences(axes, (seeds[method] - seeds[baseline]).to_numpy(), looks[method]["color"])
            axes.set(title=f"{label(method, 14)} minus {label(baseline, 14)}", xlabel=f"{ROLES[role]} difference{unit}")
    caption = (
        f"{capital(ranking.measure.label)}, with one tick for each seed. A difference is beyond the noise where the "
        "black 95% interval clears zero."
    )
    return picture(figure, "paired-differences", "Paired differences", caption)


def _draw_differences(axes: Axes, differences: np.ndarray, colour: str) -> None:
    test, below = paired(differences), axes.get_xaxis_transform()
    if test.ci_low is not None and test.ci_high is not None:
        reach = 2 * differences.std(ddof=1)
        points = np.linspace(differences.min() - reach, differences.max() + reach, 100)
        axes.hist(differences, "sturges", density=True, color=colour, alpha=0.25)
        axes.plot(points, gaussian_kde(differences)(points), color=colour)
        axes.plot([test.ci_low, test.ci_high], [0.94, 0.94], color=INK, transform=below)
    axes.plot(differences.mean(), 0.94, "o", color=INK, transform=below)
    axes.plot(differences, np.full(len(differences), 0.04), "|", color=colour, markersize=10, transform=below)
    axes.axvline(0, color=GREY, linewidth=1, linestyle="--")
    axes.set(ylabel="Density", ylim=(0, 1.15 * max(axes.get_ylim()[1], 0.01)))
    axes.yaxis.set_major_locator(MaxNLocator(3))


def confusion_matrices(study: Study, run: RunResult) -> Picture | None:
    if run.confusion is None:
        return None
    matrices = {
        role: counts for role, counts in zip(CONFUSION_ROLES, np.load(run.confusion), strict=True) if counts.any()
    }
    if not matrices:
        return None
    names = [label(name, 14) for name in study.store.meta.classes]
    side = 3.2 if len(names) < 5 else 4.1
    figure, all_axes = panels(len(matrices), side, side - 0.2, margin=0.8)
    for axes, (role, counts) in zip(all_axes, matrices.items(), strict=True):
        shares = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        axes.set(title=ROLES[role], xlabel="Predicted class", ylabel="True class")
        if len(names) <= MOST_NAMED_CLASSES:
            axes.set_xticks(range(len(names)), names, rotation=90 if len("".join(names)) > 25 else 0, fontsize=8)
            axes.set_yticks(range(len(names)), names, fontsize=8)
        if len(names) <= MOST_NUMBERED_CLASSES:
            for truth, guess in np.argwhere(shares >= 2):
                share = shares[truth, guess]
                colour = "white" if share > 55 else INK
                axes.text(guess, truth, f"{share:.0f}", color=colour, size=8, ha="center", va="center", in_layout=False)
    figure.colorbar(image, ax=all_axes, label="Percent of the true class")
    caption = (
        f"{run.method}, target {study.target_name(run.target)}, seed {run.seed}: each row shows where one class went."
    )
    return picture(figure, "confusion", "Confusion matrix", caption)

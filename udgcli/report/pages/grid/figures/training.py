"""Figures of how training went."""

import pandas as pd
from matplotlib.ticker import MaxNLocator

from udgcli.report.figures.style import INK, group_look, label, legend, method_looks, panels, picture
from udgcli.report.pages.grid.study import RunResult
from udgcli.report.toolkit.blocks import Picture
from udgcli.training.history import MONITOR


def _histories(runs: list[RunResult]) -> dict[str, pd.DataFrame]:
    histories = {run.method: pd.read_csv(run.history, index_col="step").drop(columns="epoch") for run in runs}
    return {method: history for method, history in histories.items() if len(history)}


def loss_terms(runs: list[RunResult], which: str) -> Picture | None:
    if not (histories := _histories(runs)):
        return None
    figure, all_axes = panels(len(histories), 3.1 if len(histories) < 4 else 2.5, 2.4)
    for axes, (method, history) in zip(all_axes, histories.items(), strict=True):
        marker = "o" if len(history) == 1 else ""
        axes.plot(history.loss, color=INK, label="total", marker=marker)
        if len(terms := history.columns.drop(["loss", MONITOR])) > 1:
            for position, term in enumerate(terms, start=1):
                axes.plot(history[term], color=group_look(position)["color"], label=term, linewidth=1.2, marker=marker)
            # Room above the curves, since searching for a free corner is slow.
            axes.set_ylim(top=axes.get_ylim()[1] + 0.3 * (axes.get_ylim()[1] - axes.get_ylim()[0]))
            axes.legend(loc="upper right", ncols=2, fontsize=7, handlelength=1, columnspacing=1, labelspacing=0.2)
        axes.set(title=label(method), xlabel="Step", ylabel="Loss")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(4))
    caption = f"{which}: compare a curve with its own start, since each method's loss has its own scale."
    return picture(figure, "loss-terms", "Loss terms", caption)


def validation_knn(runs: list[RunResult], which: str) -> Picture | None:
    curves = {method: history[MONITOR].dropna() for method, history in _histories(runs).items()}
    if not (curves := {method: curve for method, curve in curves.items() if len(curve)}):
        return None
    figure, (axes,) = panels(1, 5.2, 3.3, margin=1.3)
    looks = method_looks([run.method for run in runs])
    for method, curve in curves.items():
        axes.plot(curve, markersize=4, **looks[method])
    axes.set(xlabel="Step", ylabel="1-NN accuracy on source validation (%)")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.grid()
    legend(figure, {method: looks[method] for method in curves})
    caption = f"{which}: a curve that still rises asks for more steps. Training never sees this score."
    return picture(figure, "validation-knn", "Validation kNN during training", caption)

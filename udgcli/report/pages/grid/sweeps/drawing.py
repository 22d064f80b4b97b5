"""A line for a sweep of one setting, and a heat map for two."""

import numpy as np

from udgcli.report.figures.style import INK, label, method_legend, method_looks, panels, picture
from udgcli.report.pages.grid.sweeps.finder import Sweep
from udgcli.report.toolkit.blocks import Picture
from udgcli.report.toolkit.measure import capital

PANELS = {"validation": "Source validation", "id": "ID", "cv": "Cross-validation", "ood": "OOD (oracle)"}
MOST_HEAT_MAP_METHODS = 4
ADVICE = "Choose by the sources' scores. A choice by OOD has seen the target."


def draw_sweep(sweep: Sweep, name: str, title: str) -> Picture:
    return (_lines if len(sweep.keys) == 1 else _heat_maps)(sweep, sweep.roles, name, title)


def _scores(sweep: Sweep, method: str, role: str) -> np.ndarray:
    """One axis for each setting, with NaN where no experiment ran."""
    values = [sweep.values(key) for key in sweep.keys]
    scores = np.full([len(axis) for axis in values], np.nan)
    for member in sweep.members:
        place = tuple(axis.index(value) for axis, value in zip(values, sweep.place(member), strict=True))
        scores[place] = member.scores.get(method, {}).get(role, np.nan)
    return scores


def _ticks(sweep: Sweep, key: str) -> tuple[range, list[str]]:
    return range(len(sweep.values(key))), [label(value) for value in sweep.values(key)]


def _tilt(names: list[str]) -> dict:
    return {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if len("".join(names)) > 22 else {}


def _lines(sweep: Sweep, roles: list[str], name: str, title: str) -> Picture:
    (key,) = sweep.keys
    places, names = _ticks(sweep, key)
    figure, all_axes = panels(len(roles), 2.9, 3, margin=1.3)
    for axes, role in zip(all_axes, roles, strict=True):
        for method, look in method_looks(sweep.methods).items():
            axes.plot(places, _scores(sweep, method, role), **look)
        axes.set_xticks(places, names, **_tilt(names))
        axes.set(title=PANELS[role], xlabel=key, xlim=(-0.3, len(places) - 0.7))
        axes.grid()
    all_axes[0].set_ylabel(capital(sweep.measure.label))
    method_legend(figure, sweep.methods)
    return picture(figure, name, title, ADVICE)


def _heat_maps(sweep: Sweep, roles: list[str], name: str, title: str) -> Picture:
    (down, across), methods = sweep.keys, sweep.methods[:MOST_HEAT_MAP_METHODS]
    (places, names), measure = _ticks(sweep, across), sweep.measure
    figure, all_axes = panels(len(methods) * len(roles), 3.2, 2.8, columns=len(roles))
    for axes, (method, role) in zip(all_axes, [(method, role) for method in methods for role in roles], strict=True):
        scores = _scores(sweep, method, role)
        image = axes.imshow(measure.sign * scores, cmap="viridis", aspect="auto", origin="lower")
        brightness = np.asarray(image.norm(measure.sign * scores))
        for row, column in np.argwhere(np.isfinite(scores)):
            colour = INK if brightness[row, column] > 0.6 else "white"
            axes.text(column, row, measure.number(scores[row, column]), color=colour, size=8, ha="center", va="center")
        axes.set_xticks(places, names, **_tilt(names))
        axes.set_yticks(*_ticks(sweep, down))
        axes.set(title=f"{method}: {PANELS[role]}", xlabel=across, ylabel=down)
    caption = f"{capital(measure.label)}; brighter is better within a panel. {ADVICE}"
    return picture(figure, name, title, caption)

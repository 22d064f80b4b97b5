"""Figures of one bundle at one new site."""

import numpy as np

from udgcli.report.figures.style import FAINT, GREY, INK, house_style, label, panels, picture
from udgcli.report.toolkit.blocks import Picture

HERE = "#0072B2"
MOST_BARS, MOST_NAMED_CLASSES, MOST_NUMBERED_CLASSES = 20, 40, 15


@house_style()
def distances(distance: float | None, between: dict[str, float]) -> Picture | None:
    if distance is None or not between:
        return None
    bars = [(label(name, 28), each, FAINT) for name, each in between.items()] + [("This data", distance, HERE)]
    names, lengths, colours = zip(*sorted(bars, key=lambda bar: bar[1]), strict=True)
    figure, (axes,) = panels(1, 6.5, 0.7 + 0.22 * len(bars))
    axes.bar_label(axes.barh(range(len(bars)), lengths, color=colours), fmt="%.1f", padding=3, size=8)
    axes.set_yticks(range(len(bars)), names)
    axes.set(
        xlabel="Standard deviations within a site", xlim=(0, 1.08 * max(lengths) or 1), ylim=(-0.6, len(bars) - 0.4)
    )
    caption = (
        "This data's mean from the nearest mixture of the training sites, and each of those from the others. "
        "What chance would add is taken off."
    )
    return picture(figure, "distances", "How far each site lies from the training sites", caption)


@house_style()
def class_mix(here: dict[str, float], trained: dict[str, float]) -> Picture | None:
    if not (names := sorted(here, key=lambda name: -here[name])[:MOST_BARS]):
        return None
    figure, (axes,) = panels(1, 6.5, 0.8 + 0.32 * len(names))
    for shares, offset, colour, title in (
        (here, -0.2, HERE, "Predicted here"),
        (trained, 0.2, FAINT, "Training labels"),
    ):
        lengths = [100 * shares[name] for name in names]
        axes.barh(np.arange(len(names)) + offset, lengths, 0.4, color=colour, label=title)
    axes.set_yticks(range(len(names)), [label(name, 28) for name in names])
    axes.set(xlabel="Percent of samples", ylim=(len(names) - 0.4, -0.6))
    figure.legend(loc="outside right upper")
    caption = "These are predictions, so a difference may lie in the site's classes or in the model's errors."
    if len(here) > MOST_BARS:
        caption += f" The {MOST_BARS} commonest are shown."
    return picture(figure, "mix", "Class mix", caption)


@house_style()
def confusion_matrix(counts: list[list[int]], classes: list[str], known: int) -> Picture:
    """The first `known` classes are the model's."""
    matrix, names = np.array(counts)[:, :known], [label(name, 18) for name in classes]
    shares = 100 * matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
    side = min(8.0, 2.4 + 0.3 * len(classes))
    figure, (axes,) = panels(1, side, side, margin=0.9)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    figure.colorbar(image, label="Percent of the true class")
    axes.set(xlabel="Predicted class", ylabel="True class")
    if len(names) <= MOST_NAMED_CLASSES:
        axes.set_xticks(range(known), names[:known], rotation=90 if len("".join(names)) > 25 else 0, size=8)
        axes.set_yticks(range(len(names)), names, size=8)
    for down, across in np.argwhere(matrix) if len(names) <= MOST_NUMBERED_CLASSES else ():
        colour = "white" if shares[down, across] > 55 else INK
        axes.text(across, down, f"{matrix[down, across]:,}", color=colour, size=8, ha="center", va="center")
    return picture(figure, "confusion", "Confusion matrix", "Each row shows where the samples of one class went.")


@house_style()
def predicted_against_true(points: list[tuple[float, float]]) -> Picture:
    figure, (axes,) = panels(1, 4.6, 4.2)
    ends = np.array([np.min(points), np.max(points)])
    axes.plot(ends, ends, color=GREY, linewidth=1, linestyle="--")
    axes.plot(*np.transpose(points), "o", color=HERE, markersize=3.5, alpha=0.6, markeredgewidth=0)
    axes.set(xlabel="True value", ylabel="Predicted value")
    caption = "Exact answers lie on the dashed line."
    return picture(figure, "predicted-against-true", "Predicted against true", caption)


@house_style()
def tiles(images: list[tuple[np.ndarray, str, str]], title: str, caption: str) -> Picture:
    """Each is uint8 (channels, height, width), with a note above it and its id below."""
    figure, all_axes = panels(len(images), 1.65, 1.95, 6)
    for axes, (pixels, note, name) in zip(all_axes, images, strict=True):
        axes.imshow(np.moveaxis(pixels[:3] if len(pixels) >= 3 else pixels[[0, 0, 0]], 0, 2))
        axes.set(xticks=[], yticks=[])
        axes.set_title("\n".join(label(line, 28) for line in note.split("\n")), size=7.5)
        axes.set_xlabel(label(name, 32), size=6.5)
        axes.spines[:].set(visible=True, color=FAINT)
    return picture(figure, "images", title, caption)

"""One look for every figure: colour-blind-safe colours that stay with a name, and names that stay text."""

import io
import math
import warnings
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from udgcli.report.toolkit.blocks import Picture
from udgcli.report.toolkit.markup import one_line
from udgcli.settings.methods import METHODS

Look = dict[str, Any]

DPI = 150
INK, GREY, FAINT = "#1f2933", "#7b8794", "#cbd2d9"
# Okabe and Ito's colours without the faint yellow, and two of Paul Tol's.
_METHOD_COLOURS = ("#0072B2", "#56B4E9", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#332288", "#882255")
# Paul Tol's muted scheme.
_GROUP_COLOURS = (
    "#332288", "#CC6677", "#44AA99", "#DDCC77", "#88CCEE", "#882255", "#117733", "#AA4499", "#999933", "#555555",
)  # fmt: skip
_MARKERS, _DASHES = "os^Dv", ("-", "--", "-.")
_VARIANT_COLOURS, _VARIANT_MARKERS = (*_METHOD_COLOURS, "#999933", "#8C510A"), "P<>ph*"
_WIDE_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Hiragino Sans", "Arial Unicode MS")
_SETTINGS = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e4e7eb",
    "legend.frameon": False,
    "lines.markersize": 5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
}


@contextmanager
def house_style() -> Iterator[None]:
    """Every figure is made inside this, whatever the user's matplotlibrc says."""
    fonts = ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in font_manager.get_font_names())]
    with style.context(["default", {**_SETTINGS, "font.family": fonts}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def method_look(method: str) -> Look:
    if method not in METHODS:
        return method_looks([method])[method]
    if not METHODS[method].trains:
        return {"color": GREY if method == "untrained" else INK, "marker": "X", "linestyle": ":"}
    lap, place = divmod([name for name, entry in METHODS.items() if entry.trains].index(method), len(_METHOD_COLOURS))
    return {"color": _METHOD_COLOURS[place], "marker": _MARKERS[lap % 5], "linestyle": _DASHES[lap % 3]}


def method_looks(methods: Collection[str]) -> dict[str, Look]:
    """Of methods that are drawn together. A variant's follows from its name, unless that colour is taken."""
    looks = {name: method_look(name) for name in methods if name in METHODS}
    for name in sorted(set(methods) - looks.keys()):
        uses, start = Counter(look["color"] for look in looks.values()), zlib.crc32(name.encode(errors="replace"))
        place = start % len(_VARIANT_COLOURS)
        colour = min(_VARIANT_COLOURS[place:] + _VARIANT_COLOURS[:place], key=uses.__getitem__)
        taken = [look["marker"] for look in looks.values() if look["color"] == colour]
        place = start // len(_VARIANT_COLOURS) % len(_VARIANT_MARKERS)
        marker = min(_VARIANT_MARKERS[place:] + _VARIANT_MARKERS[:place], key=taken.count)
        looks[name] = {"color": colour, "marker": marker, "linestyle": _DASHES[uses[colour] % 3]}
    return {name: looks[name] for name in methods}


def group_look(position: int) -> Look:
    """Of a domain, a class or a loss term."""
    lap, place = divmod(position, len(_GROUP_COLOURS))
    return {"color": _GROUP_COLOURS[place], "marker": _MARKERS[lap % 5], "linestyle": ""}


def label(name: str, longest: int = 22) -> str:
    """A user's name, cut to fit."""
    text = one_line(name)
    text = text if len(text) <= longest else f"{text[: longest // 2]}…{text[-(longest // 2 - 1) :]}"
    # A legend drops a label that starts with an underscore.
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def panels(
    count: int, width: float, height: float, columns: int = 4, margin: float = 0, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`count` panels of this size in inches, and a margin on the right for a legend."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure((columns * width + margin, rows * height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend(owner: Figure | Axes, looks: Mapping[str, Look], **options: Any) -> None:
    """To the right of the figure or panel."""
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderaxespad": 0.2}
    place: dict[str, Any] = {"loc": "outside right upper"} if isinstance(owner, Figure) else beside
    handles = [Line2D([], [], **look) for look in looks.values()]
    owner.legend(handles, [label(name, 30) for name in looks], **{"labelspacing": 0.3, **place, **options})


def method_legend(figure: Figure, methods: list[str], **changes: Any) -> None:
    legend(figure, {method: look | changes for method, look in method_looks(methods).items()})


def picture(figure: Figure, name: str, title: str, caption: str) -> Picture:
    png = io.BytesIO()
    # Laid out here, because `savefig` would draw the whole figure an extra time to do it.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(png, format="png", dpi=DPI, metadata={"Software": None})
    return Picture(name, title, caption, png.getvalue(), (figure.get_figwidth(), figure.get_figheight()))

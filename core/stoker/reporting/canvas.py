"""Drawing a figure as SVG, quickly and in one style."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure as Sheet
from matplotlib.ticker import FuncFormatter, NullFormatter

from stoker.runtime.parts import Array

BLUE, ORANGE, RED, GREY, INK = "#1f6fb2", "#d9822b", "#b3261e", "#9aa5b1", "#1f2933"
PALETTE = [BLUE, ORANGE, "#2e8b6b", "#8e5bb5", "#c2487c", "#7a6a3a", "#46a9c9", "#616e7c", "#a3a81f", RED]
PANEL, STRIP, WIDE = (3.2, 2.9), (4.8, 2.5), (5.0, 3.5)
"""Sizes in inches."""
# The axes' place on the sheet, then how far out the x and y labels stand. Fitting these costs more than the drawing.
_FIXED_LAYOUTS = {PANEL: ((0.215, 0.175, 0.745, 0.745), 0.135, 0.215), STRIP: ((0.15, 0.2, 0.56, 0.77), 0.15, 0.2)}

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "stoker",
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.prop_cycle": mpl.cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_GROUP_ID = re.compile(r'<g id="[^"]*"')
_LABEL_LETTERS = 34


@contextmanager
def house_style() -> Iterator[None]:
    """Matplotlib's defaults with Stoker's changes, whatever the user's own settings are."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if not key.startswith("backend")}
    with mpl.rc_context(defaults | _STYLE), warnings.catch_warnings():
        # The reader's browser sets the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def sheet(draw: Callable[[Axes], None], size: tuple[float, float] = WIDE) -> Sheet:
    """Call within `house_style`."""
    figure = Sheet(size, dpi=150)
    FigureCanvasSVG(figure)
    if size in _FIXED_LAYOUTS:
        place, below, beside = _FIXED_LAYOUTS[size]
        axes = figure.add_axes(place)
        axes.locator_params(nbins=5, steps=[1, 2, 5, 10])
        axes.xaxis.set_label_coords(0.5, -below)
        axes.yaxis.set_label_coords(-beside, 0.5)
    else:
        axes = figure.add_subplot()
    draw(axes)
    for axis in (axis for each in figure.axes for axis in (each.xaxis, each.yaxis)):
        if type(axis.get_major_formatter()).__name__.startswith("LogFormatter"):
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            low, high = sorted(axis.get_view_interval())
            axis.set_minor_formatter(NullFormatter() if high > 10 * low else axis.get_major_formatter())
    return figure


def to_svg(draw: Callable[[Axes], None], size: tuple[float, float] = WIDE) -> str:
    """An `<svg>` element that stands alone as a file, or beside others in a page. Call within `house_style`."""
    figure, out = sheet(draw, size), io.StringIO()
    if size in _FIXED_LAYOUTS:
        figure.canvas.print_svg(out, metadata=_NO_METADATA)  # type: ignore[attr-defined]
    else:
        figure.savefig(out, format="svg", metadata=_NO_METADATA, bbox_inches="tight", pad_inches=0.05)
    svg = out.getvalue()
    return _GROUP_ID.sub("<g", _NOT_XML.sub(" ", svg[svg.index("<svg") :]))


def shorten(label: str, letters: int = _LABEL_LETTERS) -> str:
    """A label that fits a panel. The middle goes, so that a unit or a serial number at the end stays."""
    label = " ".join(label.split())
    kept = letters // 3
    return label if len(label) <= letters else f"{label[: letters - kept - 1]}…{label[-kept:]}"


def corner_note(axes: Axes, note: str, colour: str = INK, right: bool = False) -> None:
    """A line above the plot."""
    axes.text(
        int(right), 1.025, note, transform=axes.transAxes, size=8.5, color=colour, ha="right" if right else "left"
    )


def upright_bars(axes: Axes, x: Array, low: Array, high: Array, **style: Any) -> None:
    """Many vertical bars as one line with breaks, which draws far sooner than a collection."""
    gap = np.full(len(x), np.nan)
    axes.plot(np.column_stack([x, x, gap]).ravel(), np.column_stack([low, high, gap]).ravel(), **style)


def name_points(axes: Axes, x: Array, y: Array, names: Sequence[str]) -> None:
    """Label points once the limits are set, each on its roomier side and clear of the labels before it."""
    spots = axes.transLimits.transform(np.column_stack([x, y]))
    taken: list[float] = []
    for point, (across, up), name in zip(zip(x, y, strict=True), spots, names, strict=True):
        heights = (up + step for step in (0.0, 0.07, -0.07, 0.14, -0.14, 0.21, -0.21, 0.28, -0.28))
        height = next((h for h in heights if 0.02 < h < 0.98 and all(abs(h - t) > 0.06 for t in taken)), up)
        taken.append(height)
        side = 1 if across < 0.55 else -1
        end = axes.transLimits.inverted().transform((across + 0.035 * side, height))
        axes.plot([point[0], end[0]], [point[1], end[1]], color=RED, lw=0.5, scalex=False, scaley=False)
        axes.text(*end, shorten(name, 18), color=RED, size=8, va="center", ha="left" if side > 0 else "right")

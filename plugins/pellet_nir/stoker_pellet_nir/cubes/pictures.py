"""Each target's map as a PNG with a labelled colour bar."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stoker.runtime import Column
from stoker.runtime.parts import Array

_MOST_PIXELS = 1_000_000
_MOST_STRIPS = 6
_MOST_LABELS = 60
_DPI = 120
_INK, _BELT, _WARNING = "#222222", "#f0f0f0", "#c62828"


def draw_maps(
    data: Path,
    shape: tuple[int, int, int],
    targets: Sequence[Column],
    objects: pd.DataFrame,
    title: str,
    paths: Sequence[Path],
) -> None:
    """`data` holds (lines, pixels, targets) in float32, interleaved by line. A long scene is cut into strips."""
    lines, width, _ = shape
    strips = min(math.ceil(math.sqrt(lines / width / 2)), _MOST_STRIPS)
    length = math.ceil(lines / strips)
    aspect = min(max(length / width, 0.15), 2.0 * strips + 0.5)
    high = min(7.0, 9.0 * aspect / strips)
    wide, gap = high / aspect, 0.6
    size = (0.75 + strips * (wide + gap) + 0.7, max(high, 2.2) + 1.15)
    figure = Figure(size, _DPI)
    FigureCanvasAgg(figure)

    def axes(left: float, across: float, down: float) -> tuple[float, float, float, float]:
        return left / size[0], 1 - (0.42 + down) / size[1], across / size[0], down / size[1]

    overview, step = _overview(data, shape)
    images, labels = [], []
    for strip in range(strips):
        plot = figure.add_axes(axes(0.75 + strip * (wide + gap), wide, high), facecolor=_BELT)
        first, last = strip * length // step, -(-(strip + 1) * length // step)
        part = overview[:, first:last]
        extent = (-0.5, width - 0.5, min(last * step, lines) - 0.5, first * step - 0.5)
        image = plot.imshow(part[0], colormaps["viridis"], extent=extent, aspect="auto", interpolation="nearest")
        images.append((image, part))
        plot.set(
            ylim=((strip + 1) * length - 0.5, strip * length - 0.5), xlabel="column", ylabel="" if strip else "line"
        )
        plot.xaxis.set_major_locator(MaxNLocator(max(1, min(int(wide * 1.4), 6)), integer=True))
        plot.yaxis.set_major_locator(MaxNLocator(max(1, min(int(high * 1.4), 6)), integer=True))
        plot.tick_params(labelsize=8)
        shown = objects[objects["line"] // length == strip] if len(objects) <= _MOST_LABELS else objects[:0]
        for row, (line, column, inside) in shown[["line", "column", "in_domain"]].iterrows():
            box = {"boxstyle": "round,pad=0.18", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
            style = {"color": _INK if inside else _WARNING, "ha": "center", "va": "center", "size": 7.5, "bbox": box}
            labels.append((row, plot.text(column, line, "", **style)))  # type: ignore[arg-type]
    bar = figure.colorbar(images[0][0], figure.add_axes(axes(size[0] - 1.15, 0.16, max(high, 2.2))), extend="both")
    bar.ax.tick_params(labelsize=8)
    heading = figure.text(0.75 / size[0], 1 - 0.28 / size[1], "", size=11, parse_math=False)

    if labels:
        doubts = "" if objects["in_domain"].all() else "; ? marks one unlike the training spectra"
        key = f"Labels: a pellet's number, and the value from its mean spectrum{doubts}"
        figure.text(0.1 / size[0], 0.07 / size[1], key, size=7, color="#666666", wrap=True)

    for t, (column, path) in enumerate(zip(targets, paths, strict=True)):
        low, top = _colour_range(overview[t], column)
        for image, part in images:
            image.set(data=part[t], clim=(low, top))
        decimals = max(0, 2 - math.floor(math.log10(top - low)))
        for row, text in labels:
            value = objects.at[row, column.name]
            shown_value = f"{value:.{decimals}f}" if objects.at[row, "in_domain"] else f"{value:.{decimals}f}?"
            text.set_text(f"#{objects.at[row, 'object']}" + (f": {shown_value}" if np.isfinite(value) else ""))
        bar.set_label(column.label, parse_math=False)
        heading.set_text(f"{title}: {column.name}")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(path, format="png", pil_kwargs={"compress_level": 3})


def _overview(data: Path, shape: tuple[int, int, int]) -> tuple[Array, int]:
    """Every `step`th line, as (targets, lines, pixels), and that step."""
    lines, width, targets = shape
    step = math.ceil(lines * width / _MOST_PIXELS)
    overview = np.empty((math.ceil(lines / step), targets, width), dtype="<f4")
    with data.open("rb") as file:
        for row, line in enumerate(overview):
            file.seek(row * step * line.nbytes)
            file.readinto(line)
    return overview.transpose(1, 0, 2), step


def _colour_range(values: Array, column: Column) -> tuple[float, float]:
    """From the 1st to the 99th percentile, so that a few rim pixels do not take the whole scale."""
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [1, 99]) if len(values) else np.nan_to_num(column.span, posinf=1, neginf=0)
    margin = 0.0 if high - low > 1e-4 * abs(high) else 0.01 * abs(high) or 1.0
    return float(low - margin), float(high + margin)

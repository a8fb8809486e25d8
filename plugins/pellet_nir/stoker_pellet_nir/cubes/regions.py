"""Connected regions of foreground, tracked from line to line, and their shapes.

A region that is not convex is parted by a watershed, wherever a neck is under 0.8 of the width on both sides of it. A
small hole parts nothing, unless three or more pellets enclose it.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from stoker.runtime import Array

LONGEST = 2000
"""Lines after which a region is cut off, so that an unbroken bed of pellets holds no more memory than that."""
_NECK = 0.8
_LEAST_RADIUS = 2.5


class Region:
    """A region: its runs as (line, start, stop), and sums over its pixels."""

    __slots__ = ("cut", "first", "merged", "runs", "sums")

    def __init__(self, first: int) -> None:
        self.first, self.cut = first, False
        self.runs: list[tuple[int, int, int]] = []
        self.sums: Any = 0.0
        self.merged: Region | None = None

    def root(self) -> "Region":
        """The region that this one has become part of."""
        region = self
        while region.merged is not None:
            region = region.merged
        return region

    def join(self, other: "Region") -> "Region":
        if other is self:
            return self
        large, small = (self, other) if len(self.runs) >= len(other.runs) else (other, self)
        large.runs += small.runs
        large.first, large.sums = min(large.first, small.first), large.sums + small.sums
        small.merged, small.runs = large, []
        return large

    def area(self) -> int:
        return sum(stop - start for _, start, stop in self.runs)

    def mask(self) -> tuple[Array, int, int]:
        """Its mask with a margin of one pixel, and the line and column of that mask's corner."""
        lines, starts, stops = zip(*self.runs, strict=True)
        top, left = min(lines) - 1, min(starts) - 1
        mask = np.zeros((max(lines) + 2 - top, max(stops) + 1 - left), dtype=bool)
        for line, start, stop in self.runs:
            mask[line - top, start - left : stop - left] = True
        return mask, top, left


class Tracker:
    """Gives each run of foreground pixels its region; pixels that share a side are connected."""

    def __init__(self) -> None:
        self.open: list[tuple[Region, int, int]] = []
        """The last line's runs."""
        self._unfinished: dict[Region, None] = {}

    def add(self, runs: Iterable[tuple[int, int, int]], line: int, next_line: int) -> list[Region]:
        """Take the runs of the lines from `line` up to `next_line`, in order, and return the region of each."""
        before, now, passed, line = [], self.open, 0, line - 1
        owners = []
        for run in runs:
            if run[0] != line:
                before, now, passed, line = now if run[0] == line + 1 else [], [], 0, run[0]
            _, start, stop = run
            while passed < len(before) and before[passed][2] <= start:
                passed += 1
            own, touched = None, passed
            while touched < len(before) and before[touched][1] < stop:
                other = before[touched][0].root()
                if line - other.first >= LONGEST:
                    other.cut = True
                else:
                    own = other if own is None else own.join(other)
                touched += 1
            if own is None:
                own = Region(line)
                self._unfinished[own] = None
            own.runs.append(run)
            now.append((own, start, stop))
            owners.append(own)
        self.open = now if line == next_line - 1 else []
        return [region.root() for region in owners]

    def finished(self) -> list[Region]:
        """The regions that have ended since the last call."""
        known, self._unfinished = self._unfinished, dict.fromkeys(region.root() for region, _, _ in self.open)
        return [region for region in known if region.merged is None and region not in self._unfinished]


def runs_of(labels: Array, top: int, left: int) -> tuple[Array, Array, Array]:
    """The lines, starts and stops of the runs in an array with an empty column at each end, and that corner."""
    width = labels.shape[1]
    flat = labels.ravel()
    changes = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    firsts = np.flatnonzero(flat[changes])
    rows, starts = np.divmod(changes[firsts], width)
    return rows + top, starts + left, changes[firsts + 1] - rows * width + left


def geometry(region: Region, width: int) -> dict[str, Any]:
    """The centre, the area, and the sides of the rectangle that has the same second moments."""
    lines, starts, stops = np.array(region.runs, dtype=float).T
    lengths = stops - starts
    area = lengths.sum()
    middles = np.array([lines, (starts + stops - 1) / 2])
    centre = middles @ lengths / area
    offsets = middles - centre[:, None]
    (along, both), (_, across) = ((offsets * lengths) @ offsets.T / area).tolist()
    along, across = along + 1 / 12, across + (lengths**3).sum() / 12 / area
    middle, swing = (along + across) / 2, ((along - across) ** 2 / 4 + both**2) ** 0.5
    return {
        "line": round(float(centre[0]), 1),
        "column": round(float(centre[1]), 1),
        "pixels": int(area),
        "length_px": round(float(12 * (middle + swing)) ** 0.5, 1),
        "width_px": round(float(12 * (middle - swing)) ** 0.5, 1),
        "at_edge": bool(region.cut or region.first == 0 or starts.min() == 0 or stops.max() == width),
    }


def reading_order(places: Iterable[tuple[float, float, int]]) -> list[int]:
    """Positions in a list of (line, column, pixels): row by row as on a tray, and each row from the left."""
    keys, row, limit = [], 0, -np.inf
    for position, (line, column, pixels) in sorted(enumerate(places), key=lambda item: item[1]):
        if line > limit:
            row, limit = row + 1, line + pixels**0.5 / 2
        keys.append((row, column, position))
    return [position for _, _, position in sorted(keys)]


def split_and_trim(region: Region, split: bool, trim: int) -> list[Region]:
    """The region split at its necks, each part less `trim` pixels of its rim; the region itself if unchanged."""
    if not split and not trim:
        return [region]
    mask, top, left = region.mask()
    labels = _split(mask) if split and not _convex(mask) else mask
    if labels is mask and not trim:
        return [region]
    for _ in range(min(trim, *mask.shape)):
        labels = np.where(_surrounded(labels), labels, 0)
    parts: dict[int, Region] = {}
    for line, start, stop in zip(*(part.tolist() for part in runs_of(labels, top, left)), strict=True):
        part = parts.setdefault(labels[line - top, start - left], Region(line))
        part.runs.append((line, start, stop))
        part.cut = region.cut
    return list(parts.values()) or [Region(region.first)]


def _surrounded(labels: Array) -> Array:
    """Where a pixel's four neighbours have its own label."""
    same, middle = np.zeros(labels.shape, dtype=bool), labels[1:-1, 1:-1]
    same[1:-1, 1:-1] = (labels[:-2, 1:-1] == middle) & (labels[2:, 1:-1] == middle)
    same[1:-1, 1:-1] &= (labels[1:-1, :-2] == middle) & (labels[1:-1, 2:] == middle)
    return same


def _convex(mask: Array) -> bool:
    """Whether the midpoints between places on its rim lie in it or beside it. A lone pellet's do."""
    surrounded = _surrounded(mask)
    rows, columns = np.nonzero(mask & ~surrounded)
    some = slice(None, None, len(rows) // 48 + 1)
    rows, columns = rows[some], columns[some]
    return not (surrounded & ~mask)[(rows + rows[:, None]) // 2, (columns + columns[:, None]) // 2].any()


def _split(mask: Array) -> Array:
    """A small hole is a speck on a pellet and splits nothing, unless it is the gap between three or more."""
    from scipy import ndimage

    labels, (holes, count) = _watershed(mask), ndimage.label(~mask)
    if labels is mask:
        return mask
    beside = np.stack([np.roll(labels, shift, axis) for shift in (-1, 1) for axis in (0, 1)])
    touching = (beside > 0) & ~mask
    pairs = np.unique([np.broadcast_to(holes, beside.shape)[touching], beside[touching]], axis=1)
    around = np.bincount(pairs[0], minlength=count + 1)
    specks = (np.bincount(holes.ravel()) < 0.02 * mask.sum()) & (around < 3)
    specks[holes[0, 0]] = specks[0] = False
    if not specks.any():
        return labels
    filled = mask | specks[holes]
    labels = _watershed(filled)
    return mask if labels is filled else labels * mask


def _watershed(mask: Array) -> Array:
    """A watershed on the distance from the rim, which splits a region where it narrows to a neck."""
    from scipy import ndimage
    from skimage.morphology import local_maxima, reconstruction
    from skimage.segmentation import watershed

    radius = ndimage.distance_transform_edt(mask)
    bulges = local_maxima(reconstruction(np.minimum(_NECK * radius, np.maximum(radius - 1, 0)), radius))
    seeds, count = ndimage.label(bulges, np.ones((3, 3)))
    sizes = np.zeros(count + 1)
    np.maximum.at(sizes, seeds[bulges], radius[bulges])
    large = sizes >= max(_LEAST_RADIUS, 0.25 * radius.max())
    return watershed(-radius, seeds * large[seeds], mask=mask) if large.sum() > 1 else mask

"""Where to look at a form, to see its curves along some of the inputs."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from stoker.evaluation.samples import distinct_rows
from stoker.runtime.design import Design
from stoker.runtime.monotone import with_inputs
from stoker.runtime.parts import Array

_PREDICTIONS, _MOST_PREDICTIONS = 3000, 16_000
"""Anchors times lattice points: the usual number, and the most."""
_LEAST_POINTS, _MOST_POINTS, _KNOTS_OF_AN_INPUT = 90, 400, 6
_FEW_ANCHORS = 12
_BLOCK_ROWS = 2048
_CELL = 1.5
"""In standard deviations of an input: how far apart the rows of one anchor may be."""
_MARGIN = 0.25
_STRETCH = 10.0

Function = Callable[[Array], Array]


class Lattice:
    """Points along the `inputs` (positions), at the `anchors`: the other inputs' settings in the design matrix `x`.

    Rows share an anchor if they have one `composition` (positions) and are near each other in the remaining inputs.
    """

    def __init__(self, design: Design, x: Array, inputs: Array, composition: Array) -> None:
        self._design, self.inputs, names = design, inputs.tolist(), design.names
        self.columns = [names.index(design.inputs[j].name) for j in inputs]
        others = np.setdiff1d(np.arange(len(names) - len(design.features)), self.columns)
        varied = others[np.ptp(x[:, others], axis=0) > 0]
        self.factors = np.zeros(len(names))
        self.factors[varied] = 1 / x[:, varied].std(axis=0)

        exact = np.isin(names, [design.inputs[j].name for j in composition])
        cells = np.where(exact, x * self.factors, ((x - x.mean(axis=0)) * self.factors / _CELL).round())
        first, setting = distinct_rows(cells[:, varied])
        least = max(_LEAST_POINTS, _KNOTS_OF_AN_INPUT ** len(inputs))
        kept = _spread(len(first), _MOST_PREDICTIONS // least)
        self.anchors, self._few = x[first[kept]], x[first[_spread(len(first), _FEW_ANCHORS)]]
        self._size = max(min(_PREDICTIONS / len(kept), _MOST_POINTS), least)
        self._rows = x[:, self.columns].T
        self.centre = np.median(self._rows, axis=1)
        self._means = [np.bincount(setting, own)[kept] / np.bincount(setting)[kept] for own in self._rows]

    def values(self, function: Function, knots: Iterable[Array], anchors: Array) -> Array:
        """(outputs, anchors, *knots): a `function` of the design matrix, on the lattice of these `knots`."""
        grid = np.meshgrid(*knots, indexing="ij")
        points = [np.tile(each.ravel(), len(anchors)) for each in grid]
        rows = with_inputs(self._design, np.repeat(anchors, grid[0].size, axis=0), self.inputs, points)
        blocks = np.array_split(rows, len(rows) // _BLOCK_ROWS + 1)
        return np.concatenate(list(map(function, blocks))).T.reshape(-1, len(anchors), *grid[0].shape)

    def knots(self, function: Function) -> list[Array]:
        """For each input: the ends of its rows, a point beyond each, and the points where the `function` bends most."""
        coarse = self.values(function, np.quantile(self._rows, [0.1, 0.9], axis=1).T, self._few)
        scale = coarse.reshape(len(coarse), -1).std(axis=1)
        along = partial(self._along, lambda rows: function(rows) / np.where(scale > 0, scale, 1.0))
        curves = [_Curves(own, partial(along, k)) for k, own in enumerate(self._rows)]
        while True:
            sizes = np.array([len(each.knots) + 2 for each in curves])
            # One more knot adds a whole row of the lattice, which is cheaper along an input that has many.
            gains = [each.misses.max() for each in curves] * sizes * (sizes.prod() / sizes * (sizes + 1) <= self._size)
            if not gains.max() > 0:
                break
            curves[int(gains.argmax())].add_worst()
        found = []
        for j, each in zip(self.inputs, curves, strict=True):
            low, high = each.points[[0, -1]]
            margin = _MARGIN * (high - low) or 1.0
            beyond = np.clip([low - margin, high + margin], *self._design.inputs[j].bounds)
            found.append(np.union1d(each.points[each.knots], beyond))
        return found

    def homes(self, knots: Sequence[Array]) -> Array:
        """(inputs, anchors): the knot in the middle of each anchor's own rows."""
        return np.array([np.abs(m[:, None] - k).argmin(axis=1) for m, k in zip(self._means, knots, strict=True)])

    def far(self, reach: Array) -> tuple[list[Array], Array]:
        """A few knots that go out to each input's `reach`, and a few anchors, half of them far from all the rows."""
        count = round(_MOST_POINTS ** (1 / max(len(self.inputs), 2)) / 3)
        knots = [
            np.union1d(np.quantile(own, np.linspace(0, 1, count)), np.linspace(low, high, count))
            for own, (low, high) in zip(self._rows, reach[self.inputs], strict=True)
        ]
        centre, odd, names = self.anchors.mean(axis=0), self._few.copy(), self._design.names
        for column in self._design.inputs:
            if column.categories is None:
                j = names.index(column.name)
                odd[:, j] = (centre[j] + _STRETCH * (odd[:, j] - centre[j])).clip(*column.bounds)
        return knots, np.vstack([self._few, odd])

    def _along(self, function: Function, k: int, points: Array) -> Array:
        """(curves, points) along input `k` alone."""
        knots = [points if axis == k else self.centre[[axis]] for axis in range(len(self.inputs))]
        return self.values(function, knots, self._few[::2]).reshape(-1, len(points))


class _Curves:
    """Curves along one input, with the `misses` of interpolating between the `knots` (positions in `points`)."""

    def __init__(self, rows: Array, function: Function) -> None:
        # The rows' own values count most. An even spread stands for the rows that will be asked about.
        own, even = np.quantile(rows, np.linspace(0, 1, 40), method="nearest"), np.linspace(rows.min(), rows.max(), 14)
        self.points, self._weights = np.unique(np.append(own, even), return_counts=True)
        self._values, self.knots = function(self.points), np.unique([0, len(self.points) - 1])
        self._measure()

    def add_worst(self) -> None:
        self.knots = np.union1d(self.knots, self.misses.argmax())
        self._measure()

    def _measure(self) -> None:
        order = np.arange(len(self.knots))
        shares = 1 - np.abs(np.interp(self.points, self.points[self.knots], order) - order[:, None])
        lines = self._values[:, self.knots] @ np.maximum(shares, 0.0)
        self.misses = self._weights * ((lines - self._values) ** 2).sum(axis=0)
        self.misses[self.knots] = 0.0


def _spread(total: int, most: int) -> Array:
    """At most so many positions, spread evenly."""
    return np.unique(np.linspace(0, total - 1, most).astype(int))

"""A form that keeps to a process's declared directions, whatever the form inside it does."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from .design import Design
from .forms import Form
from .formula import defined
from .operations import named
from .parts import Array
from .rows import in_blocks, stacked

_NEAR = 0.01
"""A squared distance in standard deviations. Anchors that are much nearer to a row than this count alike."""


def with_inputs(design: Design, x: Array, positions: Sequence[int], values: Sequence[Array]) -> Array:
    """The design matrix `x` with these `values` for the inputs at these `positions`, and its features derived again."""
    names, given = design.names, dict(zip(positions, values, strict=True))
    starts = np.cumsum([0, *(1 if c.categories is None else len(c.categories) for c in design.inputs)])
    columns = [x[:, j] for j in range(len(names) - len(design.features))]
    for position, value in given.items():
        columns[starts[position]] = value
    features = design.feature_values(columns[j] for j in starts[:-1])
    return stacked([*columns, *map(defined, features, design.fill[len(design.inputs) :])])


class Monotone(Form, kind="monotone"):
    """A `form`'s level, plus curves along the directed inputs that never go the wrong way.

    The level is the form's value with those inputs held at `centre`, so it does not move with them. The curves were
    taken from the form at the `anchors`, which are settings of the other inputs, and then corrected. A row gets a
    mean of them, with the weight 1 / (d² + 0.01)² at a distance d. So it keeps every direction that they keep.
    """

    form: Form
    design: Design
    inputs: Sequence[int]
    """The directed inputs' positions among the design's inputs."""
    columns: Sequence[int]
    """Their columns in x."""
    centre: Array
    knots: Sequence[Array]
    """For each directed input. A curve is linear between them, and flat beyond."""
    factors: Array
    """The scale of each column of x in the distance to an anchor."""
    anchors: Array
    """(anchors, columns of x)"""
    curves: Sequence[Array | None]
    """For each output, (anchors, *knots): what is added to the level. None leaves the form's own output."""

    def predict(self, x: Array) -> Array:
        level, corrected = self.form.predict(self.held(x)), [k for k, c in enumerate(self.curves) if c is not None]
        own = self.form.predict(x) if len(corrected) < len(self.curves) else level
        rises = in_blocks(self._rises, x, len(self.anchors))
        outputs = range(len(self.curves))
        return stacked([level[:, k] + rises[:, corrected.index(k)] if k in corrected else own[:, k] for k in outputs])

    def held(self, x: Array) -> Array:
        """The rows with their directed inputs at `centre`."""
        return with_inputs(self.design, x, self.inputs, [x[:, 0] * 0.0 + value for value in self.centre])

    def _rises(self, x: Array) -> Array:
        """(rows, corrected outputs): what the curves add to the level."""
        weights = self._weights(x)
        total = weights @ np.ones(len(self.anchors))
        if isinstance(x, np.ndarray):  # Only the corners of a row's own cell have a share.
            corners = self._own_corners(x)
            sums = [
                sum(share * np.einsum("ij,ij->i", weights, table.take(point, axis=0)) for point, share in corners)
                for table in self._tables
            ]
        else:
            shares = self._corners(x)
            sums = [((weights @ table.T) * shares).sum(axis=1) for table in self._tables]
        return stacked([each / total for each in sums])

    @cached_property
    def _tables(self) -> list[Array]:
        """For each corrected output, (lattice points, anchors)."""
        return [np.ascontiguousarray(c.reshape(len(c), -1).T) for c in self.curves if c is not None]

    @cached_property
    def _scaled(self) -> tuple[Array, Array, Array]:
        """The columns that count, their centre, and the matrix that gives the squared distances to the anchors."""
        used = np.flatnonzero(self.factors)
        centre = self.anchors[:, used].mean(axis=0)
        anchors = (self.anchors[:, used] - centre) * self.factors[used]
        return used, centre, np.vstack([-2.0 * anchors.T, np.ones(len(anchors)), (anchors**2).sum(axis=1) + _NEAR])

    def _weights(self, x: Array) -> Array:
        """(rows, anchors), by inverse distance."""
        used, centre, matrix = self._scaled
        if not len(used):
            return x[:, :1] * 0.0 + np.ones(len(self.anchors))
        z = ((x[:, used] - centre) * self.factors[used]).clip(-1e6, 1e6)
        squares = stacked([z, (z * z).sum(axis=1), x[:, 0] * 0.0 + 1.0]) @ matrix
        return named(1.0 / (squares * squares), "nearness")

    def _corners(self, x: Array) -> Array:
        """(rows, lattice points): each point's share in a linear interpolation."""
        shares = []
        points = np.indices([len(knots) for knots in self.knots]).reshape(len(self.knots), -1)
        for column, knots, point in zip(self.columns, self.knots, points, strict=True):
            position = ((x[:, [column]] - knots[:-1]) / np.diff(knots)).clip(0.0, 1.0).sum(axis=1, keepdims=True)
            shares.append(np.maximum(1.0 - abs(position - np.arange(len(knots))), 0.0)[:, point])
        return reduce(np.multiply, shares)

    def _own_corners(self, x: Array) -> list[tuple[Any, Any]]:
        """For each corner of the rows' cells: its lattice point and its entry of `_corners`, each as (rows,)."""
        corners: list[tuple[Any, Any]] = [(0, 1.0)]
        for column, knots in zip(self.columns, self.knots, strict=True):
            position = np.interp(x[:, column], knots, np.arange(len(knots)))
            below = np.fmax(position, 0.0).astype(int)
            ends = (below, 1.0 - (position - below)), (np.minimum(below + 1, len(knots) - 1), position - below)
            corners = [(point * len(knots) + knot, share * part) for point, share in corners for knot, part in ends]
        return corners

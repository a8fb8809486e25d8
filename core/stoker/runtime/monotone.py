"""A form that keeps to a process's declared directions, whatever the form inside it does."""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from .design import Design
from .forms import Form
from .formula import defined
from .operations import named
from .parts import Array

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
    return np.column_stack([*columns, *map(defined, features, design.fill[len(design.inputs) :])])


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
        held = with_inputs(self.design, x, self.inputs, [x[:, 0] * 0.0 + value for value in self.centre])
        level, weights, corners = self.form.predict(held), self._weights(x), self._corners(x)
        total = weights @ np.ones(len(self.anchors))
        own = self.form.predict(x) if any(curve is None for curve in self.curves) else level
        return np.column_stack(
            [
                own[:, k] if curve is None else level[:, k] + ((weights @ _flat(curve)) * corners).sum(axis=1) / total
                for k, curve in enumerate(self.curves)
            ]
        )

    @cached_property
    def _scaled(self) -> tuple[Array, Array, Array]:
        """The columns that count, their centre, and the anchors on that scale."""
        used = np.flatnonzero(self.factors)
        centre = self.anchors[:, used].mean(axis=0)
        return used, centre, (self.anchors[:, used] - centre) * self.factors[used]

    def _weights(self, x: Array) -> Array:
        """(rows, anchors), by inverse distance."""
        used, centre, anchors = self._scaled
        if not len(used):
            return x[:, :1] * 0.0 + np.ones(len(anchors))
        z = ((x[:, used] - centre) * self.factors[used]).clip(-1e6, 1e6)
        terms = np.column_stack([z, (z * z).sum(axis=1), x[:, 0] * 0.0 + 1.0])
        squares = terms @ np.vstack([-2.0 * anchors.T, np.ones(len(anchors)), (anchors**2).sum(axis=1) + _NEAR])
        return named(1.0 / (squares * squares), "nearness")

    def _corners(self, x: Array) -> Array:
        """(rows, lattice points): each point's share in a linear interpolation."""
        shares = []
        points = np.indices([len(knots) for knots in self.knots]).reshape(len(self.knots), -1)
        for column, knots, point in zip(self.columns, self.knots, points, strict=True):
            position = ((x[:, [column]] - knots[:-1]) / np.diff(knots)).clip(0.0, 1.0).sum(axis=1, keepdims=True)
            shares.append(np.maximum(1.0 - abs(position - np.arange(len(knots))), 0.0)[:, point])
        return reduce(np.multiply, shares)


def _flat(curves: Array) -> Array:
    return curves.reshape(len(curves), -1)

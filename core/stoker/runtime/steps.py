"""Steps: fitted transformations of a matrix's rows, each row on its own."""

from collections.abc import Sequence

import numpy as np

from .parts import Array, Part


class Step(Part):
    def apply(self, x: Array) -> Array:
        """(rows, columns) to (rows, new columns)."""
        raise NotImplementedError


def apply_steps(steps: Sequence[Step], x: Array) -> Array:
    for step in steps:
        x = step.apply(x)
    return x


class Select(Step, kind="select"):
    """Keep these columns, in this order."""

    columns: Array

    def apply(self, x: Array) -> Array:
        return x[:, self.columns]


class Scale(Step, kind="scale"):
    """`(x - centre) * factor`, column by column."""

    centre: Array
    factor: Array

    def apply(self, x: Array) -> Array:
        return (x - self.centre) * self.factor


class Squash(Step, kind="squash"):
    """The inverse hyperbolic sine: linear near zero, and logarithmic in both tails."""

    def apply(self, x: Array) -> Array:
        return np.arcsinh(x)


class Project(Step, kind="project"):
    """`x @ matrix`."""

    matrix: Array

    def apply(self, x: Array) -> Array:
        return x @ self.matrix


class Clip(Step, kind="clip"):
    """Hold each column between its `low` and `high`."""

    low: Array
    high: Array

    def apply(self, x: Array) -> Array:
        return x.clip(self.low, self.high)

"""Steps: fitted transformations of a matrix's rows, each row on its own."""

from collections.abc import Sequence
from typing import Any

from .operations import named, record, replay
from .parts import Array, Part
from .rows import arcsinh


class Step(Part):
    """The base of steps. A subclass declares its fields and writes `apply`, by the same rules as a `Form`."""

    def apply(self, x: Array) -> Array:
        """(rows, columns) to (rows, new columns)."""
        raise NotImplementedError

    def stored(self) -> Part:
        return self if "kind" in vars(type(self)) else TracedStep(record(self, self.apply))


class TracedStep(Step, kind="traced_step"):
    """A plugin's step as a file holds it: the `operations` of its `apply`."""

    operations: Sequence[Sequence[Any]]

    def apply(self, x: Array) -> Array:
        return replay(self.operations, x)


def apply_steps(steps: Sequence[Step], x: Array) -> Array:
    """Return the matrix `x` after each of the `steps` in turn."""
    for step in steps:
        x = step.apply(x)
    return x


class Select(Step, kind="select"):
    """Keep the `columns` at these positions, in this order."""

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
        return named(arcsinh(x), "z")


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
        return named(x.clip(self.low, self.high), "held")

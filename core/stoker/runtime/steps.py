"""Steps: fitted transformations of a matrix's rows, each row on its own."""

from .parts import Array, Part


class Step(Part):
    def apply(self, x: Array) -> Array:
        """(rows, columns) to (rows, new columns)."""
        raise NotImplementedError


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

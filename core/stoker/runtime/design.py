"""From a model's inputs to the matrix that its members see."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .columns import Column
from .formula import evaluate
from .identities import declared_inputs
from .parts import Array, Part


class Design(Part, kind="design"):
    """Fills gaps, spreads each category over indicator columns in place, and appends derived features."""

    inputs: Sequence[Column]
    features: Mapping[str, str]
    """Formulas by name; each reads inputs, in their declared units, and earlier features."""
    fill: Array
    """What stands in for a gap in each input, then for an undefined value of each feature."""

    def apply(self, x: Array) -> Array:
        """(rows, inputs) with gaps to (rows, design columns) without."""
        count, gaps = len(self.inputs), np.isnan(x)
        filled = np.where(gaps, self.fill[:count], x) if gaps.any() else x
        columns: list[Array] = []
        for column, values in zip(self.inputs, filled.T, strict=True):
            columns += [values] if column.categories is None else [values == k for k in range(len(column.categories))]
        for values, fill in zip(self.derive(filled).T, self.fill[count:], strict=True):
            columns.append(np.where(np.isnan(values), fill, values))
        return np.array(columns, dtype=float).reshape(len(columns), len(x)).T

    def derive(self, x: Array) -> Array:
        """(rows, features), NaN where a formula is undefined."""
        derived = np.empty((len(x), len(self.features)), order="F")
        for j, values in enumerate(self.feature_values(x.T) if self.features else ()):
            derived[:, j] = values
        return derived

    def feature_values(self, inputs: Iterable[Array]) -> list[Array]:
        """Each feature from each input's values, arrays or symbols; NaN where a formula is undefined."""
        values = declared_inputs(self.inputs, inputs)
        for name, formula in self.features.items():
            values[name] = evaluate(formula, values)
        return [values[name] for name in self.features]

    @property
    def names(self) -> list[str]:
        """A name for each design column; an indicator is `input=label`."""
        spread = (
            [column.name] if column.categories is None else [f"{column.name}={c}" for c in column.categories]
            for column in self.inputs
        )
        return [name for names in spread for name in names] + list(self.features)

"""Predicting a gap in an input from the row's other inputs, for trials with `imputing="regression"`."""

from collections.abc import Sequence

import numpy as np

from stoker.evaluation.compositions import spread
from stoker.runtime.design import Design
from stoker.runtime.monotone import with_inputs
from stoker.runtime.parts import Array
from stoker.runtime.steps import Step

_LEAST_ROWS = 5


class Imputed(Step):
    """A design matrix with a linear prediction in place of each gap's stand-in, and its features derived again."""

    design: Design
    inputs: Sequence[int]
    """The positions of the inputs that are predicted."""
    columns: Sequence[int]
    """Their columns in the matrix."""
    slopes: Array
    """(columns of the matrix, those inputs)"""
    intercepts: Array
    spans: Array
    """(2, those inputs): a prediction stays among the measured values."""

    def apply(self, x: Array) -> Array:
        given, predicted = x[:, self.columns], (x @ self.slopes + self.intercepts).clip(*self.spans)
        values = np.where(given == self.design.fill[self.inputs], predicted, given)
        return with_inputs(self.design, x, self.inputs, [values[:, k] for k in range(len(self.inputs))])


def marked(medians: Array, x: Array) -> Array:
    """The `medians` of `x`, changed in the twelfth digit so that a measured value cannot pass for a gap."""
    return medians + 1e-12 * np.fmax.reduce(np.abs(x), axis=0, initial=0.0)


def learn_imputing(design: Design, x: Array, gappy: Array, roles: Sequence[str], directed: Array) -> list[Step]:
    """The step that predicts the `gappy` inputs, by ridge regression on the training rows `x`; none if none can be.

    No input with a declared direction (`directed`) is read, since the prediction could undo the direction. A column
    of composition is predicted from composition alone, so that a feedstock stays one feedstock at all settings.
    """
    numeric = np.array([column.categories is None for column in design.inputs])
    names, matrix, measured = design.names, design.apply(x), ~np.isnan(x)
    columns = np.array([names.index(c.name) if c.categories is None else -1 for c in design.inputs])
    composition = np.array(roles)[columns] == "composition"
    inputs, fits = [], []
    for j in np.flatnonzero(gappy & (measured.sum(axis=0) >= _LEAST_ROWS)).tolist():
        rows = measured[:, j]
        # An analysis is mostly missing as a whole, and its other parts then say nothing.
        present = 2 * measured[~rows].sum(axis=0) >= (~rows).sum()
        read = columns[numeric & present & ~directed & (composition | ~composition[j]) & (np.arange(len(numeric)) != j)]
        if len(read):
            inputs.append(j)
            fits.append((*_regress(matrix[rows], read, x[rows, j]), (x[rows, j].min(), x[rows, j].max())))
    if not inputs:
        return []
    slopes, intercepts, spans = (np.array(each).T for each in zip(*fits, strict=True))
    return [Imputed(design, inputs, columns[inputs].tolist(), slopes, intercepts, spans)]


def _regress(matrix: Array, read: Array, values: Array) -> tuple[Array, float]:
    """Slopes on the columns that are `read`, and the intercept. The runs of one feedstock count as one row."""
    from sklearn.linear_model import Ridge

    distinct = np.unique(np.column_stack([matrix[:, read], values]), axis=0)
    scale, slopes = spread(distinct[:, :-1]), np.zeros(matrix.shape[1])
    ridge = Ridge(1.0).fit(distinct[:, :-1] / scale, distinct[:, -1])
    slopes[read] = ridge.coef_ / scale
    return slopes, ridge.intercept_

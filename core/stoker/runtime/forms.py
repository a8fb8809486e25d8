"""Plain forms: what a fitted estimator reduces to. Each maps (rows, columns) to (rows, outputs)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .feedstocks import Feedstocks
from .parts import Array, Part
from .steps import Step, apply_steps

MATERN = {"matern32": (1.0, 0.0), "rough": (0.7, 1e-3)}
"""`(slope, floor)` of the kernels (1 + slope r) exp(-r), where r² = d² + floor. "rough" mixes the Matérn kernels of
orders 1/2 and 3/2, and its floor rounds off the cusp at zero."""


class Form(Part):
    def predict(self, x: Array) -> Array:
        """(rows, columns) to (rows, outputs); a row's result does not depend on the other rows."""
        raise NotImplementedError


class Linear(Form, kind="linear"):
    """`x @ coefficients + intercept`, with shapes (columns, outputs) and (outputs,)."""

    coefficients: Array
    intercept: Array

    def predict(self, x: Array) -> Array:
        return x @ self.coefficients + self.intercept


class Quadratic(Form, kind="quadratic"):
    """A sum of terms `x[first] * x[second]`; a `second` of -1 makes the term linear."""

    first: Array
    second: Array
    coefficients: Array
    """(terms, outputs)"""
    intercept: Array

    @cached_property
    def _matrix(self) -> tuple[Array, Array]:
        """The columns that it reads, and the coefficients by (second column or none, first column, output)."""
        columns = np.union1d(self.first, self.second[self.second >= 0]).astype(np.intp)
        matrix = np.zeros((len(columns) + 1, len(columns), len(self.intercept)))
        second = np.where(self.second < 0, -1, np.searchsorted(columns, self.second))
        np.add.at(matrix, (second, np.searchsorted(columns, self.first)), self.coefficients)
        return columns, matrix

    def predict(self, x: Array) -> Array:
        columns, matrix = self._matrix
        x = x[:, columns]
        return np.einsum("ij,ijk->ik", x, np.tensordot(x, matrix[:-1], 1) + matrix[-1]) + self.intercept


class Network(Form, kind="network"):
    """Dense layers with tanh between them; the last is linear."""

    layers: Sequence[Linear]

    def predict(self, x: Array) -> Array:
        for layer in self.layers[:-1]:
            x = np.tanh(layer.predict(x))
        return self.layers[-1].predict(x)


def squared_distances(a: Array, b: Array) -> Array:
    """(len(a), len(b)); centre the columns first, or the subtraction loses digits."""
    squares = a @ (-2.0 * b.T)
    squares += np.einsum("ij,ij->i", a, a)[:, None]
    squares += np.einsum("ij,ij->i", b, b)
    return np.maximum(squares, 0.0, out=squares)


def similarity(squares: Array, shape: str) -> Array:
    """A kernel's value at these squared distances: "rbf" is exp(-d²), and the others are those of `MATERN`."""
    if shape == "rbf":
        return np.exp(-squares)
    slope, floor = MATERN[shape]
    distances = np.sqrt(squares + floor)
    return (1.0 + slope * distances) * np.exp(-distances)


class Kernel(Form, kind="kernel"):
    """`similarity(x, support) @ weights + intercept`; length scales belong in a step before it."""

    support: Array
    weights: Array
    """(support rows, outputs)"""
    intercept: Array
    shape: str = "rbf"

    def predict(self, x: Array) -> Array:
        return similarity(squared_distances(x, self.support), self.shape) @ self.weights + self.intercept


class Chain(Form, kind="chain"):
    """Steps, then a form."""

    steps: Sequence[Step]
    form: Form

    def predict(self, x: Array) -> Array:
        return self.form.predict(apply_steps(self.steps, x))


class Sum(Form, kind="sum"):
    """A weighted sum of forms; `weights` is (forms,), or (forms, outputs) to weigh each output apart."""

    forms: Sequence[Form]
    weights: Array

    def predict(self, x: Array) -> Array:
        return np.add.reduce([weight * form.predict(x) for form, weight in zip(self.forms, self.weights, strict=True)])


class Rescaled(Form, kind="rescaled"):
    """Undoes a target's transformation, output by output: exp where `log`, then times a baseline column."""

    form: Form
    log: Array
    baseline: Array
    """The column of x that each output is relative to, or -1."""

    def predict(self, x: Array) -> Array:
        values = self.form.predict(x)
        values = np.where(self.log, np.exp(np.minimum(values, 200.0)), values)
        return values * np.where(self.baseline < 0, 1.0, x[:, self.baseline])


class FeedstockKernel(Form, kind="feedstock_kernel"):
    """What a known feedstock adds to the general trend; zero for any other row.

    For a row of feedstock f it is `offsets[f]` plus a Matérn kernel sum over the support rows, in which a row
    of the same feedstock counts `own_weights` and any row of the same study counts `study_weights`.
    """

    feedstocks: Feedstocks
    studies: Array
    """The study of each feedstock."""
    offsets: Array
    steps: Sequence[Step]
    support: Array
    """Training rows, after the steps."""
    support_feedstocks: Array
    own_weights: Array
    study_weights: Array

    def predict(self, x: Array) -> Array:
        result = np.zeros((len(x), 1))
        found = self.feedstocks.find(x)
        known = found >= 0
        feedstock = found[known, None]
        weights = (feedstock == self.support_feedstocks) * self.own_weights
        weights += (self.studies[feedstock] == self.studies[self.support_feedstocks]) * self.study_weights
        near = similarity(squared_distances(apply_steps(self.steps, x[known]), self.support), "matern32")
        result[known, 0] = np.einsum("ij,ij->i", near, weights) + self.offsets[found[known]]
        return result

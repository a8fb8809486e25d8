"""Plain forms: what a fitted estimator reduces to. Each maps (rows, columns) to (rows, outputs)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .feedstocks import Feedstocks
from .operations import named, operation, record, replay
from .parts import Array, Part
from .rows import in_blocks, stacked, taken, tanh
from .steps import Select, Step, apply_steps

MATERN = {"matern32": (1.0, 0.0), "rough": (0.7, 1e-3)}
"""`(slope, floor)` of the kernels (1 + slope r) exp(-r), where r² = d² + floor. "rough" mixes the Matérn kernels of
orders 1/2 and 3/2, and its floor rounds off the cusp at zero."""
_SMALL_BATCH = 64


class Form(Part):
    """The base of forms. A subclass declares its fields, as a dataclass does, and writes `predict` in NumPy.

    `predict` may use only the operations that docs/model-format.md lists. It is then stored, exported and
    compiled with no further code, and a saved model predicts without the subclass.
    """

    def predict(self, x: Array) -> Array:
        """(rows, columns) to (rows, outputs); a row's result does not depend on the other rows."""
        raise NotImplementedError

    def stored(self) -> Part:
        return self if "kind" in vars(type(self)) else Traced(record(self, self.predict))


class Traced(Form, kind="traced"):
    """A plugin's form as a file holds it: the `operations` of its `predict`."""

    operations: Sequence[Sequence[Any]]

    def predict(self, x: Array) -> Array:
        return replay(self.operations, x)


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
    def _terms(self) -> tuple[Array, Array, Array, Array]:
        """The columns of the linear terms and of the products, and the coefficients in that order."""
        linear = self.second < 0
        ordered = np.concatenate([self.coefficients[linear], self.coefficients[~linear]])
        return self.first[linear], self.first[~linear], self.second[~linear], ordered

    def predict(self, x: Array) -> Array:
        (alone, first, second, coefficients), z = self._terms, named(x, "z")
        products = in_blocks(lambda z: (z[:, first] * z[:, second]) @ coefficients[len(alone) :], z, len(first))
        return z[:, alone] @ coefficients[: len(alone)] + products + self.intercept


class Network(Form, kind="network"):
    """Dense `layers` with tanh between them; the last is linear."""

    layers: Sequence[Linear]

    def predict(self, x: Array) -> Array:
        return in_blocks(self._outputs, x, max(layer.coefficients.shape[1] for layer in self.layers))

    def _outputs(self, x: Array) -> Array:
        for layer in self.layers[:-1]:
            x = named(tanh(layer.predict(x)), "unit")
        return self.layers[-1].predict(x)


def squared_distances(a: Array, b: Array, floor: float = 0.0) -> Array:
    """(len(a), len(b)) between the rows of `a` and `b`, plus `floor`. Centre the columns first, or digits are lost."""
    left, right = np.empty((a.shape[1] + 2, len(a))), np.empty((len(b), a.shape[1] + 2))
    left[:-2], left[-2], left[-1] = a.T, np.einsum("ij,ij->i", a, a), 1.0
    right[:, :-2], right[:, -2], right[:, -1] = -2.0 * b, 1.0, np.einsum("ij,ij->i", b, b) + floor
    squares = left.T @ right.T
    return np.abs(squares, out=squares)  # Rounding can leave one just below zero.


def similarity(squares: Array, shape: str) -> Array:
    """A kernel's value at the squared distances `squares`. The `shape` is "rbf", exp(-d²), or a key of `MATERN`."""
    if shape == "rbf":
        return np.exp(-squares)
    slope, floor = MATERN[shape]
    distances = np.sqrt(squares + floor)
    return (1.0 + slope * distances) * np.exp(-distances)


@operation
def similarities(x: Array, support: Array, shape: str, /) -> Array:
    """(len(x), len(support)): the `similarity` of this `shape` between each row of `x` and each of `support`."""
    slope, floor = (0.0, 0.0) if shape == "rbf" else MATERN[shape]
    values = squared_distances(x, support, floor)  # `similarity` in place, since this is most of a prediction's time.
    if shape == "rbf":
        return np.exp(np.negative(values, out=values), out=values)
    np.negative(np.sqrt(values, out=values), out=values)
    decay = np.exp(values)
    if slope != 1:
        values *= slope
    return np.multiply(np.subtract(1.0, values, out=values), decay, out=values)


class Kernel(Form, kind="kernel"):
    """`similarities(x, support, shape) @ weights + intercept`; length scales belong in a step before it."""

    support: Array
    weights: Array
    """(support rows, outputs)"""
    intercept: Array
    shape: str = "rbf"

    def predict(self, x: Array) -> Array:
        sums = in_blocks(lambda x: similarities(x, self.support, self.shape) @ self.weights, x, len(self.support))
        return sums + self.intercept


class Chain(Form, kind="chain"):
    """The `steps` in turn, then the `form`."""

    steps: Sequence[Step]
    form: Form

    def predict(self, x: Array) -> Array:
        return self.form.predict(apply_steps(self.steps, x))


class Sum(Form, kind="sum"):
    """A weighted sum of forms; `weights` is (forms,), or (forms, outputs) to weigh each output apart."""

    forms: Sequence[Form]
    weights: Array

    def predict(self, x: Array) -> Array:
        return sum(weight * form.predict(x) for form, weight in zip(self.forms, self.weights, strict=True))  # type: ignore[return-value]


class Rescaled(Form, kind="rescaled"):
    """Undoes a target's transformation, output by output: exp where `log`, then times a baseline column."""

    form: Form
    log: Array
    baseline: Array
    """The column of x that each output is relative to, or -1."""

    def predict(self, x: Array) -> Array:
        values = self.form.predict(x)
        values = np.where(self.log, np.exp(np.minimum(values, 200.0)), values)
        return np.where(self.baseline < 0, 1.0, x[:, self.baseline]) * values


class StudyOffsets(Form, kind="study_offsets"):
    """A physical model whose reactor has offsets: `form` gets their `values` as further columns."""

    form: Form
    names: Sequence[str]
    values: Array
    spreads: Array
    """Each offset's standard deviation between studies."""

    def predict(self, x: Array) -> Array:
        return self.form.predict(stacked([x, named(x[:, :1] * 0.0 + self.values, list(self.names))]))


class FeedstockKernel(Form, kind="feedstock_kernel"):
    """What a known feedstock adds to the general trend; zero for any other row.

    For a row of feedstock f it is `offsets[f]` plus a Matérn kernel sum over the support rows, in which a row
    of the same feedstock counts `own_weights` and any row of the same study counts `study_weights`. A row that
    is only near some feedstocks gets a share of each one's value.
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
        if self.feedstocks.repeatability is None:
            return in_blocks(self._of_one_feedstock, x, len(self.support))
        if not isinstance(x, np.ndarray):
            shares = feedstock_shares(x, self.feedstocks)
            each = Kernel(self.support, self._weights, self.offsets, "matern32").predict(apply_steps(self.steps, x))
            return (each * shares).sum(axis=1, keepdims=True)
        row, feedstock, _ = pairs = self.feedstocks.pairs(x)
        if not len(row):
            return np.zeros((len(x), 1))
        z, values = apply_steps(self.steps, taken(x, row)), np.empty(len(row))
        for own in _batches(feedstock):  # Only the rows of these feedstocks' own studies count.
            present, output = np.unique(feedstock[own], return_inverse=True)
            rows = np.flatnonzero((weights := self._weights[:, present]).any(axis=1))
            kernel = Kernel(self.support[rows], weights[rows], self.offsets[present], "matern32")
            values[own] = kernel.predict(taken(z, own))[np.arange(len(own)), output]
        return np.bincount(row, values * self.feedstocks.shares(x, pairs), len(x))[:, None]

    @cached_property
    def _weights(self) -> Array:
        """(support rows, feedstocks)"""
        own = self.support_feedstocks[:, None] == np.arange(len(self.studies))
        study = self.studies[self.support_feedstocks, None] == self.studies
        return own * self.own_weights[:, None] + study * self.study_weights[:, None]

    def _of_one_feedstock(self, x: Array) -> Array:
        found = feedstock_of(x, self.feedstocks)
        if not (found >= 0).any():
            return np.zeros((len(x), 1))
        own = (found == self.support_feedstocks) * self.own_weights
        study = (looked_up(found, self.studies) == self.studies[self.support_feedstocks]) * self.study_weights
        near = similarities(apply_steps(self.steps, x), self.support, "matern32")
        values = (near * (own + study)).sum(axis=1, keepdims=True) + looked_up(found, self.offsets)
        return np.where(found >= 0, values, 0.0)


def _batches(labels: Array) -> list[Array]:
    """The positions of each label. Rare labels share a batch, since each batch has a fixed cost."""
    order = np.argsort(labels, kind="stable")
    if len(order) <= _SMALL_BATCH:
        return [order]
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    crossing = np.diff(starts // _SMALL_BATCH, append=len(order) // _SMALL_BATCH) > 0
    return np.split(order, starts[1:][crossing[:-1] | crossing[1:]])


def without_feedstocks(part: Any) -> Any:
    """A form with its `FeedstockKernel`s set to zero: the general trend alone."""
    if isinstance(part, FeedstockKernel):
        return Chain([Select(np.zeros(1, dtype=int))], Linear(np.zeros((1, 1)), np.zeros(1)))
    if isinstance(part, Sum):
        return replace(part, forms=[without_feedstocks(form) for form in part.forms])
    return replace(part, form=without_feedstocks(part.form)) if isinstance(getattr(part, "form", 0), Form) else part


@operation
def feedstock_shares(x: Array, feedstocks: Feedstocks) -> Array:
    """(rows, feedstocks): `Feedstocks.shares`, and zero for all other pairs."""
    shares, pairs = np.zeros((len(x), len(feedstocks.compositions))), feedstocks.pairs(x)
    shares[pairs[:2]] = feedstocks.shares(x, pairs)
    return shares


@operation
def feedstock_of(x: Array, feedstocks: Feedstocks) -> Array:
    """(rows, 1): the position of each row's feedstock, or -1."""
    return feedstocks.find(x)[:, None]


@operation
def looked_up(positions: Array, table: Array) -> Array:
    """The entries of `table` at these `positions`."""
    return table[positions]

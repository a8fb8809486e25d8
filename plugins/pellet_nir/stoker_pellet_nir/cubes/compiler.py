"""Compiling a model's members into a few float32 matrix products.

Resampling, filters, projections and regressions are linear, so they multiply out into one matrix. SNV and MSC are
linear too but for one divisor a pixel, which can be applied after the product. Everything that reads the same
array shares one product, and members that start alike share that work. Arrays here are (features, pixels).
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from stoker.runtime.forms import Chain, Form, Kernel, Linear, Sum, similarity
from stoker.runtime.parts import Array
from stoker.runtime.pretreatments import LEAST_SPREAD, Absorbance, Filter, NormalVariate, ScatterCorrection
from stoker.runtime.steps import Project, Scale, Select, Step

_BAND_BLOCK = 16
# A kernel's weights can be large and cancel. Up to this size against a target's spread, float32 keeps five digits.
_TAME_WEIGHTS = 200.0

Node = int
Results = list[Array]


@dataclass(frozen=True)
class Value:
    """An array that has not been computed: `(base @ matrix) * scale + offset` for each pixel."""

    base: Node
    offset: Array
    matrix: Array | None = None
    """None is the identity."""
    scale: Node | None = None

    def then(self, apply: Callable[[Array], Array]) -> "Value":
        """After an affine function of rows."""
        size = len(self.offset)
        origin, offset = apply(np.vstack([np.zeros(size), self.offset]))
        matrix = apply(np.eye(size) if self.matrix is None else self.matrix) - origin
        return replace(self, matrix=matrix, offset=offset)


def compilable(form: Form) -> bool:
    if isinstance(form, Sum):
        return all(map(compilable, form.forms))
    return compilable(form.form) if isinstance(form, Chain) else isinstance(form, Linear | Kernel)


class Program:
    """A list of operations, each on the results of earlier ones. Node 0 is the pixels."""

    def __init__(self) -> None:
        self._operations: list[Callable[[Results], Array]] = []
        self._known: dict[Hashable, Node] = {}
        self._products: dict[Node, list[Array]] = defaultdict(list)

    def run(self, pixels: Array) -> Results:
        results = [pixels]
        for operation in self._operations:
            results.append(operation(results))
        return results

    def steps(self, value: Value, steps: Sequence[Step]) -> Value:
        for step in steps:
            value = self._step(value, step)
        return value

    def form(self, value: Value, form: Form, spreads: Array) -> list[Value]:
        """The terms whose sum is a compilable form's outputs, whose standard deviations are about `spreads`."""
        if isinstance(form, Chain):
            return self.form(self.steps(value, form.steps), form.form, spreads)
        if isinstance(form, Sum):
            parts = zip(form.forms, map(np.asarray, form.weights), strict=True)
            return [term.then(weight.__mul__) for part, weight in parts for term in self.form(value, part, spreads)]
        if isinstance(form, Kernel):
            return [self._kernel(value, form, spreads)]
        return [value.then(form.predict)]

    def exact(self, function: Callable[[Array], Array], outputs: int) -> Value:
        """Any function of (pixels, bands), in float64: a tree's branch could turn on a rounding error."""
        rows = self._node("rows", lambda r: r[0].T.astype(float, order="C"))
        return Value(self._node(function, lambda r: function(r[rows]).T), np.zeros(outputs))

    def total(self, terms: Sequence[Value]) -> Node:
        """The sum, in float64, of terms that have matrices of one width."""
        offset = np.sum([term.offset for term in terms], axis=0)[:, None]
        merged: dict[tuple[Node, Node | None], Any] = {}
        for term in terms:
            merged[term.base, term.scale] = merged.get((term.base, term.scale), 0) + term.matrix
        parts = []
        for (base, scale), matrix in merged.items():
            if len(used := np.flatnonzero(matrix.any(axis=0))):
                node = self._computed(Value(base, np.zeros(len(used)), matrix[:, used], scale))
                parts.append((slice(None) if len(used) == len(offset) else used, node))

        def add(results: Results) -> Array:
            total = np.repeat(offset, results[0].shape[1], axis=1)
            for rows, node in parts:
                total[rows] += results[node]
            return total

        return self._node(add, add)

    def _node(self, key: Hashable, operation: Callable[[Results], Array]) -> Node:
        if key not in self._known:
            self._operations.append(operation)
            self._known[key] = len(self._operations)
        return self._known[key]

    def _step(self, value: Value, step: Step) -> Value:
        if isinstance(step, Filter | Project | Scale | Select):
            return value.then(step.apply)
        source, zeros = self._computed(value), np.zeros(len(value.offset))
        if isinstance(step, NormalVariate):
            centred, degrees = self._centred(source, len(zeros)), max(len(zeros) - 1, 1)

            def inverse_spread(results: Results) -> Array:
                squares = _squares(results[centred])
                return 1 / np.maximum(np.sqrt(squares / degrees), LEAST_SPREAD)

            return Value(centred, zeros, scale=self._node(("snv", centred), inverse_spread))
        if isinstance(step, ScatterCorrection):
            centred = self._centred(source, len(zeros))
            slope = self._product(centred, step.slope_weights[:, None])
            scale = self._node(("msc", slope), lambda r: 1 / np.where(abs(r[slope]) < LEAST_SPREAD, 1, r[slope]))
            return Value(centred, zeros + step.reference.mean(), scale=scale)
        key = ("absorbance" if isinstance(step, Absorbance) else step, source)
        node = self._node(key, lambda r: step.apply(r[source].T).T.astype(np.float32, copy=False))
        return Value(node, np.zeros(step.apply(np.ones((1, len(zeros)))).shape[1]))

    def _centred(self, source: Node, size: int) -> Node:
        share = np.full(size, 1 / size, dtype=np.float32)
        return self._node(("centred", source), lambda r: r[source] - share @ r[source])

    def _computed(self, value: Value) -> Node:
        scale, offset = value.scale, value.offset.astype(np.float32)[:, None]
        product = value.base if value.matrix is None else self._product(value.base, value.matrix)
        scaled = product if scale is None else self._node(("*", product, scale), lambda r: r[product] * r[scale])
        if np.abs(offset).max() < 1e-15:
            return scaled
        return self._node(("+", scaled, offset.tobytes()), lambda r: r[scaled] + offset)

    def _product(self, base: Node, matrix: Array) -> Node:
        matrix = matrix.T.astype(np.float32, order="C")
        key = ("@", base, matrix.shape, matrix.tobytes())
        if key in self._known:
            return self._known[key]
        blocks = _banded_blocks(matrix)
        if len(blocks) > 1 and 2 * sum(block.size for _, _, block in blocks) < matrix.size:
            return self._node(key, lambda r: _banded_product(blocks, r[base], len(matrix)))
        # Later requests add their rows to this product, so it is put together on first use.
        requests = self._products[base]
        stacked = cache(lambda: np.concatenate(requests))
        shared = self._node(("@", base), lambda r: stacked() @ r[base])
        first = sum(map(len, requests))
        requests.append(matrix)
        return self._node(key, lambda r: r[shared][first : first + len(matrix)])

    def _kernel(self, value: Value, kernel: Kernel, spreads: Array) -> Value:
        """One operation from a base to the outputs, so that the wide arrays between never leave the cache."""
        support, size = kernel.support, len(value.offset)
        norms = np.einsum("ij,ij->i", support, support)
        wildness = (np.linalg.norm(kernel.weights, axis=0) / spreads).max() / _TAME_WEIGHTS
        # A wide kernel's similarities are all near 1, and keep more digits as their differences from 1.
        relative = kernel.shape == "rbf" and wildness > 1 >= wildness * 8 * norms.mean()
        dtype = np.float32 if relative or wildness <= 1 else np.float64
        blocks = _banded_blocks((np.eye(size) if value.matrix is None else value.matrix.T).astype(np.float32))
        offset, weights = value.offset.astype(np.float32)[:, None], kernel.weights.T.astype(dtype)
        # With a row of ones and one of squares under the points, one product gives the squared distances, negated.
        matrix = np.column_stack([2 * support, -norms, -np.ones(len(support))]).astype(dtype)
        base = self._node(("by band", value.base), lambda r: np.ascontiguousarray(r[value.base]))
        scale, shape, widest = value.scale, kernel.shape, norms.max()

        def outputs(results: Results) -> Array:
            points = _banded_product(blocks, results[base], size + 2)
            if scale is not None:
                points[:size] *= results[scale]
            points[:size] += offset
            points[size:] = 1
            points = points.astype(dtype, copy=False)
            points[-1] = _squares(points[:size])
            near = matrix @ points
            if shape != "rbf":
                return weights @ similarity(np.maximum(-near, 0), shape)
            if points[-1].max() + widest > 30:
                np.maximum(near, -60.0, out=near)  # Subnormal numbers are very slow.
            return weights @ (np.expm1 if relative else np.exp)(near, out=near)

        return Value(self._node(outputs, outputs), kernel.intercept + relative * kernel.weights.sum(axis=0))


def _squares(x: Array) -> Array:
    """Each pixel's sum of squares, by whichever way suits the array's layout."""
    return np.vecdot(x.T, x.T) if x.flags.f_contiguous else np.einsum("ij,ij->j", x, x)


def _banded_blocks(matrix: Array) -> list[tuple[slice, slice, Array]]:
    """A filter's or a resampling's matrix as small dense blocks, with their rows and columns."""
    blocks = []
    for first in range(0, len(matrix), _BAND_BLOCK):
        rows = slice(first, min(first + _BAND_BLOCK, len(matrix)))
        read = np.flatnonzero(matrix[rows].any(axis=0))
        columns = slice(read[0], read[-1] + 1) if len(read) else slice(0, 1)
        blocks.append((rows, columns, matrix[rows, columns].copy()))
    return blocks


def _banded_product(blocks: list[tuple[slice, slice, Array]], x: Array, size: int) -> Array:
    result = np.empty((size, x.shape[1]), dtype=x.dtype)
    for rows, columns, block in blocks:
        np.matmul(block, x[columns], out=result[rows])
    return result

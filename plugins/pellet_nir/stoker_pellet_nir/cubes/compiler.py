"""Compiling a model's traced operations into a few float32 matrix products.

Resampling, projections and regressions are linear, so they multiply out into one matrix. SNV and MSC are linear too
but for one divisor a pixel, which can be applied after the product. Everything that reads the same array shares one
product, and members that start alike share that work, filters included. Arrays here are (features, pixels).
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from operator import itemgetter
from typing import Any

import numpy as np

from stoker.runtime import Array
from stoker.runtime.operations import OPERATIONS, Symbol, graph, is_linear, translate

from .kernel_sums import kernel_sums

_PRETREATING = {"named", "add", "divide", "spread", "maximum", "clip", "log10", "arcsinh", "absolute", "less", "where"}
"""The operations, besides linear ones and kernels, that may run in float32."""
_BAND_BLOCK = 16
_QUICK_ROWS = 4  # BLAS multiplies 12 rows sooner than 11.

Node = int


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
        matrix = apply(np.eye(size) if self.matrix is None else self.matrix)
        return replace(self, matrix=matrix - origin if origin.any() else matrix, offset=offset)


def _keeps_digits(symbol: Symbol) -> bool:
    """Whether the program can do this operation in float32. A kernel's similarities must go straight into a sum."""
    traced = [isinstance(operand, Symbol) for operand in symbol.operands]
    if any(isinstance(operand, Symbol) and operand.operation == "similarities" for operand in symbol.operands):
        return symbol.operation == "matmul"
    quick = symbol.operation in {"pixels", "similarities", *_PRETREATING} or is_linear(symbol.operation, traced)
    return quick or (symbol.operation == "stack" and len(traced) == 1)


class Program:
    """A list of operations, each on the results of earlier ones. Node 0 is the pixels."""

    def __init__(self, bands: int) -> None:
        self._bands = bands
        self._operations: list[tuple[Node, Callable[..., Array], tuple[Node, ...]]] = []
        self._known: dict[Hashable, Node] = {}
        self._products: dict[Node, list[Array]] = defaultdict(list)
        self._uncentred: dict[Node, Node] = {}
        self._origins: dict[Node, tuple[Node, Callable[[Array], Array]]] = {}
        """For a derivative, the array that its products read instead, and what moves their weights onto that."""

    def add(self, function: Callable[[Any], Any], spreads: Array) -> list[Value]:
        """The terms whose sum is a function of (pixels, bands). Its outputs' standard deviations are `spreads`."""
        try:
            result = function(Symbol("pixels"))
            if result.operation != "similarities" and all(map(_keeps_digits, graph([result]))):
                return list(translate([result], partial(self._apply, spreads))[0])
        except TypeError:  # A third-party estimator cannot be traced.
            pass
        # Anything else runs as it is, in float64: a tree's branch could turn on a rounding error.
        rows = self._node(lambda x: x.T.astype(float, order="C"), 0, key="rows")
        return [Value(self._node(lambda x: function(x).T, rows), np.zeros(len(spreads)))]

    def compiled(self, terms: Sequence[Value]) -> Callable[[Array], Array]:
        """The function from (bands, pixels) to the sum of these terms, in float64."""
        total = self._total(terms)
        needed, steps = {total}, []
        for node, function, inputs in reversed(self._operations):
            if node in needed:
                steps.append((node, function, inputs, set(inputs) - needed))
                needed.update(inputs)
        steps.reverse()

        def run(pixels: Array) -> Array:
            results: list[Any] = [pixels] + [None] * total
            for node, function, inputs, spent in steps:
                results[node] = function(*[results[read] for read in inputs])
                for read in spent:  # Its memory is used again while it is still in the cache.
                    results[read] = None
            return results[total]

        return run

    def _total(self, terms: Sequence[Value]) -> Node:
        """The sum, in float64, of terms that have matrices of one width."""
        offset = np.sum([term.offset for term in terms], axis=0)[:, None]
        merged: dict[tuple[Node, Node | None], Any] = {}
        for term in terms:
            merged[term.base, term.scale] = merged.get((term.base, term.scale), 0) + term.matrix
        nodes, placings = [], []
        for (base, scale), matrix in merged.items():
            used = matrix.any(axis=0) if matrix.any() else np.ones(len(offset), dtype=bool)
            narrow = len(matrix) <= used.sum()
            part = Value(base, np.zeros(1), None if narrow else matrix[:, used], scale)
            nodes.append(self._computed(part))
            placings.append(matrix.T if narrow else np.eye(len(used))[:, used])
        placing = np.hstack(placings)
        return self._node(lambda *parts: placing @ np.concatenate(parts, dtype=float) + offset, *nodes)

    def _node(self, function: Callable[..., Array], *inputs: Node, key: Hashable = None) -> Node:
        """The function of these inputs. Those of one `key`, by default the function itself, are computed once."""
        node = self._known.setdefault((key or function, inputs), len(self._known) + 1)
        if node > len(self._operations):
            self._operations.append((node, function, inputs))
        return node

    def _apply(self, spreads: Array, name: str, *operands: Any) -> Any:
        """The backend for `translate`. It holds an array as a list of terms, and (pixels,) as (pixels, 1)."""
        if name == "pixels":
            return [Value(0, np.zeros(self._bands))]
        if name in ("named", "stack"):
            return operands[0]
        if name == "similarities":
            return partial(self._kernel, self._single(operands[0]), *operands[1:])
        if callable(operands[0]):
            return [operands[0](operands[1].reshape(len(operands[1]), -1), spreads)]
        traced = [isinstance(operand, list) for operand in operands]
        widths = [len(operand[0].offset) for operand in operands if isinstance(operand, list)]
        if name == "add" and all(traced) and widths[0] == widths[1]:
            return operands[0] + operands[1]
        if name == "divide" and all(traced) and widths[1] == 1:
            source, divisor = map(self._array, operands)
            return [Value(source, np.zeros(widths[0]), scale=self._node(np.reciprocal, divisor))]
        if name == "centred":
            return [Value(self._centred(self._array(operands[0]), widths[0]), np.zeros(widths[0]))]
        if name == "spread":
            share = np.full((1, widths[0]), 1 / max(widths[0] - 1, 1), np.float32)
            spread = self._node(lambda x: np.sqrt(share @ np.square(x)), self._array(operands[0]), key=name)
            return [Value(spread, np.zeros(1))]
        if name == "moving_window":
            return [self._filtered(self._single(operands[0]), operands[1])]
        if name == "log10":
            return [Value(self._node(_log10, self._array(operands[0])), np.zeros(widths[0]))]
        if name == "maximum" and not traced[1] and widths[0] > 1:  # NumPy's clip is three times as fast.
            return [self._direct("clip", [*operands, np.inf])]
        if is_linear(name, traced) and (name != "negative" or operands[0][0].matrix is not None):
            at = traced.index(True)
            terms = operands[at]
            if name == "matmul" and np.size(operands[1]) > widths[0] ** 2:  # Multiplied out, a low rank would be lost.
                terms = [Value(self._array(terms), np.zeros(widths[0]))]
            if name == "add" and np.size(operands[1 - at]) in (1, widths[0]):
                return [replace(terms[0], offset=terms[0].offset + operands[1 - at]), *terms[1:]]

            def apply(rows: Array) -> Array:
                return np.reshape(OPERATIONS[name](*operands[:at], rows, *operands[at + 1 :]), (len(rows), -1))

            return [term.then(apply) for term in ([self._single(terms)] if name in ("add", "subtract") else terms)]
        return [self._direct(name, operands)]

    def _direct(self, name: str, operands: Sequence[Any]) -> Value:
        """An operation as NumPy does it."""
        given = [None if isinstance(each, list) else np.asarray(each, dtype=np.float32) for each in operands]

        def compute(*arrays: Array) -> Array:
            varying = iter(arrays)
            result = OPERATIONS[name](*[next(varying).T if each is None else each for each in given])
            return result.T if result.ndim == 2 else result[None]

        inputs = [self._array(each) for each in operands if isinstance(each, list)]
        key = (name, *(None if each is None else each.tobytes() for each in given))
        width = max(len(each[0].offset) if isinstance(each, list) else np.size(each) for each in operands)
        return Value(self._node(compute, *inputs, key=key), np.zeros(width))

    def _centred(self, source: Node, width: int) -> Node:
        """As a matrix it would be dense, and lose digits. A derivative's mean is small, so there it loses none."""
        share = np.full(width, 1 / width, np.float32)
        centred = self._node(lambda x: x - share @ x, source, key="centred")
        self._uncentred[centred] = source
        if source in self._origins:
            self._origins[centred] = source, OPERATIONS["centred"]
        return centred

    def _filtered(self, value: Value, weights: Array) -> Value:
        """A filter's output is computed whole, since several members read it: before SNV or after, thinned or not."""
        size, apply = len(value.offset), partial(OPERATIONS["moving_window"], weights=weights)
        source = self._computed(Value(value.base, np.zeros(size), value.matrix))
        matrix = apply(np.eye(size))
        if np.abs(weights.sum(axis=1)).max() < 1e-12 * np.abs(weights).max():  # A derivative ignores the mean.
            source = self._uncentred.get(source, source)
            filtered = self._product(source, matrix)
            self._origins[filtered] = self._centred(source, size), lambda rows: rows @ matrix.T
        else:
            filtered = self._product(source, matrix)
        return Value(filtered, apply(value.offset[None])[0], scale=value.scale)

    def _array(self, terms: Sequence[Value]) -> Node:
        return self._computed(self._single(terms))

    def _single(self, terms: Sequence[Value]) -> Value:
        if len(terms) == 1:
            return terms[0]
        nodes = [self._computed(replace(term, offset=np.zeros(1))) for term in terms]
        return Value(reduce(partial(self._node, np.add), nodes), np.sum([term.offset for term in terms], axis=0))

    def _computed(self, value: Value) -> Node:
        offset = value.offset.astype(np.float32)[:, None]
        product = value.base if value.matrix is None else self._product(value.base, value.matrix)
        scaled = product if value.scale is None else self._node(np.multiply, product, value.scale)
        if np.abs(offset).max() < 1e-15:
            return scaled
        return self._node(lambda x: x + offset, scaled, key=("+", offset.tobytes()))

    def _product(self, base: Node, matrix: Array) -> Node:
        exact, matrix = matrix.T, matrix.T.astype(np.float32, order="C")
        key = ("@", matrix.shape, matrix.tobytes())
        if sparse := _picking(matrix) or _banded(matrix):  # Both read whole rows.
            return self._node(sparse, self._node(np.ascontiguousarray, base), key=key)
        if base in self._origins:
            source, moved = self._origins[base]
            return self._product(source, moved(exact).T)
        # Later requests add their rows to this product, so it is put together on first use.
        requests = self._products[base]
        stacked = cache(lambda: _padded(np.concatenate(requests), _QUICK_ROWS))
        shared = self._node(lambda x: stacked() @ x, base, key="@")
        first = sum(map(len, requests))
        if (key, (shared,)) not in self._known:
            requests.append(matrix)
        return self._node(itemgetter(slice(first, first + len(matrix))), shared, key=key)

    def _kernel(self, value: Value, support: Array, shape: str, duals: Array, spreads: Array) -> Value:
        spreads = spreads if len(spreads) == duals.shape[1] else spreads.min()
        outputs = kernel_sums(support, shape, duals, (np.linalg.norm(duals, axis=0) / spreads).max())
        return Value(self._node(outputs, self._computed(value)), np.zeros(duals.shape[1]))


def _log10(x: Array) -> Array:
    """NumPy's natural logarithm is three times as fast."""
    logarithm = np.log(x)
    return np.multiply(logarithm, math.log10(math.e), out=logarithm)


def _padded(matrix: Array, multiple: int) -> Array:
    return np.pad(matrix, [(0, -len(matrix) % multiple), (0, 0)])


def _picking(matrix: Array) -> Callable[[Array], Array] | None:
    """`matrix @ x`, if the matrix only picks rows of x and scales them."""
    if np.count_nonzero(matrix, axis=1).max() > 1:
        return None
    rows, gains = np.abs(matrix).argmax(axis=1), matrix.sum(axis=1, keepdims=True)
    steps = np.unique(np.diff(rows))
    picked = slice(rows[0], rows[-1] + 1, steps[0]) if len(steps) == 1 and steps[0] > 0 else rows
    gain = gains if np.ptp(gains) else gains[0, 0]
    return lambda x: x[picked] * gain


def _banded(matrix: Array) -> Callable[[Array], Array] | None:
    """`matrix @ x` as one batch of small dense blocks, if the matrix is narrow, as a filter's or a resampling's is."""
    size, columns = matrix.shape
    blocks = _padded(matrix, _BAND_BLOCK).reshape(-1, _BAND_BLOCK, columns)
    read = np.count_nonzero(blocks, axis=1) > 0
    first, past = read.argmax(axis=1), columns - read[:, ::-1].argmax(axis=1)
    width = (past - first).max()
    if len(blocks) == 1 or 2 * width > columns:
        return None
    rows = np.minimum(first, columns - width)[:, None] + np.arange(width)
    blocks = np.take_along_axis(blocks, rows[:, None], axis=2)
    return lambda x: (blocks @ x.take(rows, axis=0)).reshape(-1, x.shape[1])[:size]

"""Handling many rows quickly. NumPy is slow along a short axis, so a table's matrices are kept column by column."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .parts import Array

_CACHED_CELLS = 2**15
_LEAST_ROWS = 128


def in_blocks(function: Callable[[Array], Array], x: Array, width: int) -> Array:
    """`function(x)`, on so few rows at a time that its arrays of this `width` stay in the processor's cache."""
    size = max(_CACHED_CELLS // max(width, 1), _LEAST_ROWS)
    if not isinstance(x, np.ndarray) or len(x) <= size:
        return function(x)
    return np.concatenate([function(x[start : start + size]) for start in range(0, len(x), size)])


def stacked(columns: Sequence[Any]) -> Array:
    """`np.column_stack` of arrays or symbols, with each column contiguous."""
    if not isinstance(columns[0], np.ndarray):
        return np.column_stack(columns)
    parts = [each.T if each.ndim > 1 else each[None] for each in columns]
    shape = sum(map(len, parts)), len(columns[0])
    return np.concatenate(parts, out=np.empty(shape, np.result_type(*parts))).T


def outer(values: Array, factors: Array) -> Array:
    """`values[:, None] * factors` for an array or a symbol, with each column contiguous."""
    return (factors[:, None] * values).T if isinstance(values, np.ndarray) else values[:, None] * factors


def tanh(x: Array) -> Array:
    """`np.tanh` within 1e-15, and twice as quick on a processor without AVX-512."""
    if not isinstance(x, np.ndarray):
        return np.tanh(x)
    values = np.minimum(2.0 * x, 700.0)
    np.exp(values, out=values)
    values += 1.0
    return np.subtract(1.0, np.divide(2.0, values, out=values), out=values)


def arcsinh(x: Array) -> Array:
    """`np.arcsinh` within rounding up to 1e150, and twice as quick on a processor without AVX-512."""
    if not isinstance(x, np.ndarray):
        return np.arcsinh(x)
    sizes = np.abs(x).clip(max=1e150)
    values = sizes * sizes + 1.0
    np.sqrt(values, out=values)
    values += sizes
    return np.copysign(np.log(values, out=values), x, out=values)


def taken(x: Array, rows: Array | slice) -> Array:
    """`x[rows]`, in the memory order of `x`."""
    return x[rows] if isinstance(rows, slice) or not x.flags.f_contiguous else x.T.take(rows, axis=1).T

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


def taken(x: Array, rows: Array | slice) -> Array:
    """`x[rows]`, in the memory order of `x`."""
    return x[rows] if isinstance(rows, slice) or not x.flags.f_contiguous else x.T.take(rows, axis=1).T

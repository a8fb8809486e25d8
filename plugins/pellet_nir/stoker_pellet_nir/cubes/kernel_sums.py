"""A kernel regression's outputs for many pixels, in float32 wherever that keeps five digits."""

from collections.abc import Callable
from math import factorial

import numpy as np

from stoker.runtime import Array
from stoker.runtime.forms import similarity

# Weights can be large and cancel. Up to this multiple of a target's spread, float32 keeps five digits.
_TAME_WEIGHTS = 200.0
_SERIES_ERROR = 1e-5
_MOST_TERMS = 12

Sums = Callable[[Array], Array]


def kernel_sums(support: Array, shape: str, weights: Array, size: float) -> Sums:
    """`similarities(x.T, support, shape) @ weights`, transposed. `size` is the weights' norm over a target's spread."""
    if size <= _TAME_WEIGHTS:
        return _by_distances(support, shape, weights, np.float32)
    exact = _by_distances(support, shape, weights, np.float64)
    return _by_series(support, weights, size, exact) if shape == "rbf" else exact


def _by_distances(support: Array, shape: str, weights: Array, dtype: type) -> Sums:
    norms, weights = np.vecdot(support, support), weights.T.astype(dtype)
    # With a row of ones and one of squares under the points, one product gives the squared distances.
    matrix: Array = np.column_stack([-2 * support, norms, np.ones(len(support))]).astype(dtype)

    def sums(x: Array) -> Array:
        points: Array = np.empty((len(x) + 2, x.shape[1]), dtype)
        points[:-2], points[-2] = x, 1
        points[-1] = np.einsum("ij,ij->j", points[:-2], points[:-2])
        squares = matrix @ points
        # Rounding can leave a square below zero, and far pixels would give subnormal numbers, which are very slow.
        return weights @ similarity(squares.clip(0, 60 if shape == "rbf" else 3600, out=squares), shape)

    return sums


def _by_series(support: Array, weights: Array, size: float, exact: Sums) -> Sums:
    """For a wide RBF kernel, whose similarities are all near 1.

    A similarity is exp(-|x|²) exp(-|s|²) exp(u), where u = 2 s·x is small. The weights cancel in the terms 1 + u of
    exp(u), so those are summed here, in float64. The rest of its series is small enough for float32.
    """
    weights = weights.T * np.exp(-np.vecdot(support, support))
    level, matrix = weights.sum(axis=1, keepdims=True), np.vstack([2 * support, 2 * weights @ support]).astype("f4")
    weights = weights.astype(np.float32)
    # The greatest u for which the terms up to each power are enough.
    reach = {
        power: (_SERIES_ERROR * factorial(power + 1) / size) ** (1 / (power + 1)) for power in range(3, _MOST_TERMS)
    }

    def sums(x: Array) -> Array:
        products = matrix @ x
        u, linear = products[: len(support)], products[len(support) :]
        largest = max(u.max(), -u.min())
        last = next((power for power in reach if largest <= reach[power]), None)
        if last is None or size * (largest / 2) ** 2 > _TAME_WEIGHTS:
            return exact(x)
        rest = u * (1 / factorial(last))
        for power in range(last - 1, 1, -1):
            rest += 1 / factorial(power)
            rest *= u
        rest *= u
        return (level + linear + weights @ rest) * np.exp(-np.einsum("ij,ij->j", x, x), dtype=float)

    return sums

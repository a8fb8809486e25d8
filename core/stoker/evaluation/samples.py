"""Which rows are the same row, and which are replicates of one sample.

Matrices are (rows, columns), with NaN for gaps. A row's *code* is its number among the distinct rows or samples,
from 0 in order of appearance.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stoker.runtime.parts import Array

_SEVEN_DIGITS, _LAST_BITS = 5e-7, 1e-14


def row_codes(x: Array) -> Array:
    """A code for each row of the matrix `x`. A gap equals a gap.

    Rows are the same if they agree to about seven digits, as they do after saving as text. More digits count in a
    column whose values lie that close together, as Unix seconds do.
    """
    codes = np.zeros(len(x), dtype=np.int64)
    for column in x.T:
        codes = pd.factorize(codes * (len(x) + 1) + _value_codes(column))[0]
        if codes.max(initial=-1) + 1 == len(x):
            break
    return codes


def distinct_rows(x: Array) -> tuple[Array, Array]:
    """The `index` and `inverse` of `np.unique(x, axis=0)`, several times as fast, for a matrix without gaps."""
    order = np.lexsort(x.T[::-1]) if x.shape[1] else np.arange(len(x))
    new, inverse = np.ones(len(x), dtype=bool), np.empty_like(order)
    new[1:] = np.diff(x[order], axis=0).any(axis=1)
    inverse[order] = np.cumsum(new) - 1
    return order[new], inverse


def _value_codes(column: Array) -> Array:
    values, positions = np.unique(column, return_inverse=True)
    steps, size = np.diff(values), np.abs(values[1:])
    usual = np.sort(steps[steps > _LAST_BITS * size])
    finest = min(0.01 * usual[3 * len(usual) // 4], 0.25) if len(usual) else 0.0
    same = steps <= np.clip(finest, _LAST_BITS * size, _SEVEN_DIGITS * size)
    return np.append(0, np.cumsum(~same))[positions]


def label_codes(labels: Sequence[str], otherwise: Array) -> Array:
    """A code for each of `labels`. Rows with an empty label go by their integer in `otherwise`."""
    keys = [label or int(code) for label, code in zip(labels, otherwise, strict=True)]
    return pd.factorize(np.array(keys, dtype=object))[0]


def sample_codes(x: Array, labels: Sequence[str], y: Array | None = None) -> Array:
    """A code for each row's sample. Replicates share a label or, if they have none, their inputs.

    Args:
        x: The inputs.
        labels: Each row's sample name, or an empty string.
        y: The laboratory values, for spectra. Two scans of one sample differ, so these identify it instead.
    """
    unnamed = row_codes(x)
    if y is not None:
        unnamed = np.where(np.isnan(y).all(axis=1), unnamed, -1 - row_codes(y))
    return label_codes(labels, unnamed)


def sample_means(values: Array, samples: Array) -> Array:
    """The mean of the rows of `values` for each integer in `samples`, in ascending order of those integers."""
    _, inverse, counts = np.unique(samples, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), *values.shape[1:]))
    np.add.at(sums, inverse, values)
    return (sums.T / counts).T


def find_rows(x: Array, among: Array) -> Array:
    """For each row of `x`, the position of the first row of `among` that is the same, or -1."""
    codes = row_codes(np.vstack([among, x]))
    first = np.unique(codes, return_index=True)[1][codes[len(among) :]]
    return np.where(first < len(among), first, -1)

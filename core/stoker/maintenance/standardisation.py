"""Piecewise direct standardisation: each band of the first instrument from a window of the second's.

It tries windows of 3, 7 and 15 bands. Each is a ridge regression on the instruments' difference, and not the usual
truncated regression, so weak evidence leaves a spectrum as it is instead of flattening it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stoker.runtime import Array
from stoker.runtime.steps import Project, Scale, Step

_WINDOWS = (3, 7, 15)
_PENALTIES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)


@dataclass(frozen=True)
class Standardisation:
    """`x + offset`, plus each band's `weights` on its window of `x - centre`."""

    centre: Array
    offset: Array
    weights: Array | None = None
    """(bands, window); None for the offset alone, and a window of one band is a gain."""

    @property
    def name(self) -> str:
        if self.weights is None:
            return "an offset for each band"
        window = self.weights.shape[1]
        return "a gain for each band" if window == 1 else f"PDS with windows of {window} bands"

    def apply(self, x: Array) -> Array:
        if self.weights is None:
            return x + self.offset
        return x + self.offset + np.einsum("rbw,bw->rb", _windows(x - self.centre, self.weights.shape[1]), self.weights)

    def steps(self) -> list[Step]:
        ones = np.ones(len(self.centre))
        if self.weights is None:
            return [Scale(-self.offset, ones)]
        bands, window = self.weights.shape
        if window == 1:
            return [Scale(self.centre, 1 + self.weights[:, 0]), Scale(-self.centre - self.offset, ones)]
        matrix = np.eye(bands)
        matrix[_neighbours(bands, window), np.arange(bands)[:, None]] += self.weights
        return [Scale(self.centre, ones), Project(matrix), Scale(-self.centre - self.offset, ones)]


def shifts(second: Array, first: Array, *, reflectance: bool) -> Iterator[Standardisation]:
    """Ways to take one mean spectrum to another, which need no pairs. A dimmer lamp scales a reflectance."""
    if reflectance:
        yield Standardisation(second, first - second, (first / second - 1)[:, None])
    yield Standardisation(second, first - second)


def standardisations(second: Array, first: Array) -> Iterator[Standardisation]:
    """The candidates for the same samples on both instruments, the simplest first.

    Each window's regression is on the difference between the instruments, so its ridge penalty draws it towards
    leaving the spectrum as it is, where the usual truncated regression draws it towards the mean spectrum.
    """
    centre, offset = second.mean(axis=0), (first - second).mean(axis=0)
    yield Standardisation(centre, offset)
    for window in dict.fromkeys(min(window, len(centre)) for window in _WINDOWS):
        pieces = _windows(second - centre, window).transpose(1, 2, 0)
        values, vectors = np.linalg.eigh(pieces @ pieces.transpose(0, 2, 1))
        moments = np.einsum("bwk,bw->bk", vectors, np.einsum("bwr,rb->bw", pieces, first - second - offset))
        size = np.maximum(values.sum(axis=1, keepdims=True), 1e-100)
        for penalty in _PENALTIES:
            yield Standardisation(centre, offset, np.einsum("bwk,bk->bw", vectors, moments / (values + penalty * size)))


def _neighbours(bands: int, window: int) -> Array:
    """(bands, window): windows keep their width at the ends of the spectrum."""
    return sliding_window_view(np.arange(bands), window)[(np.arange(bands) - window // 2).clip(0, bands - window)]


def _windows(x: Array, window: int) -> Array:
    return x[:, _neighbours(x.shape[1], window)]

"""Steps that pretreat spectra. Each gives a finite result for any finite row."""

import numpy as np

from .operations import named, operation
from .parts import Array
from .steps import Step

LEAST_REFLECTANCE = 1e-4
LEAST_SPREAD = 1e-12
_FILTER_BLOCK = 96


class Absorbance(Step, kind="absorbance"):
    """`-log10(x)`, with x held at `LEAST_REFLECTANCE` or more."""

    def apply(self, x: Array) -> Array:
        return named(-np.log10(np.maximum(x, LEAST_REFLECTANCE)), "absorbance")


class NormalVariate(Step, kind="snv"):
    """The standard normal variate: each row less its mean, over its standard deviation (with n - 1)."""

    def apply(self, x: Array) -> Array:
        x = centred(x)
        return x / named(np.maximum(spread(x), LEAST_SPREAD), "spread")[:, None]


class ScatterCorrection(Step, kind="msc"):
    """Multiplicative scatter correction: each row is regressed on `reference`, and that line is undone."""

    reference: Array

    def apply(self, x: Array) -> Array:
        x, level = centred(x), self.reference.mean()
        shape = self.reference - level
        slope = named(x @ (shape / max(shape @ shape, LEAST_SPREAD**2)), "scatter")
        return x / named(np.where(abs(slope) < LEAST_SPREAD, 1.0, slope), "scatter slope")[:, None] + level


class Filter(Step, kind="filter"):
    """A moving window, such as a Savitzky-Golay derivative. It is linear, and keeps the number of bands."""

    weights: Array
    """(window, window): row i gives the output at the window's band i. The middle row serves all but the ends."""

    def apply(self, x: Array) -> Array:
        return moving_window(x, self.weights)

    def fold(self, coefficients: Array) -> Array:
        """Move the filter into (bands, outputs) `coefficients`: `x @ fold(c)` equals `apply(x) @ c`."""
        bands, window, half = len(coefficients), len(self.weights), len(self.weights) // 2
        folded = np.zeros(coefficients.shape)
        for offset, weight in enumerate(self.weights[half]):
            folded[offset : offset + bands - 2 * half] += weight * coefficients[half : bands - half]
        folded[:window] += self.weights[:half].T @ coefficients[:half]
        folded[bands - window :] += self.weights[half + 1 :].T @ coefficients[bands - half :]
        return folded


@operation
def centred(x: Array) -> Array:
    """Each row of `x` less its mean."""
    return x - x.mean(axis=1, keepdims=True)


@operation
def spread(x: Array) -> Array:
    """The standard deviation (with n - 1) of each row of `x`, which `centred` gave."""
    return np.sqrt(np.einsum("ij,ij->i", x, x) / max(x.shape[1] - 1, 1))


@operation
def moving_window(x: Array, weights: Array) -> Array:
    """The rows of `x` after a `Filter` of these `weights`."""
    bands, window, half = x.shape[1], len(weights), len(weights) // 2
    result = np.empty(x.shape)
    result[:, :half] = x[:, :window] @ weights[:half].T
    result[:, bands - half :] = x[:, bands - window :] @ weights[half + 1 :].T
    # Products with a short banded matrix are quicker than either a convolution or the whole matrix.
    size = min(_FILTER_BLOCK, bands - 2 * half)
    rows = np.zeros((size, size + window))
    rows[:, :window] = weights[half]
    banded = rows.ravel()[:-size].reshape(size, -1).T  # Read in rows one shorter, each starts one band later.
    for start in range(0, bands - 2 * half, _FILTER_BLOCK):
        block = x[:, start : start + len(banded)]
        width = block.shape[1] - 2 * half
        result[:, start + half : start + half + width] = block @ banded[: block.shape[1], :width]
    return result

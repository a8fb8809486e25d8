"""Steps that pretreat spectra. Each gives a finite result for any finite row."""

import numpy as np

from .parts import Array
from .steps import Step

LEAST_REFLECTANCE = 1e-4
LEAST_SPREAD = 1e-12
_FILTER_BLOCK = 96


class Absorbance(Step, kind="absorbance"):
    """`-log10(x)`, with x held at `LEAST_REFLECTANCE` or more."""

    def apply(self, x: Array) -> Array:
        return -np.log10(np.maximum(x, LEAST_REFLECTANCE))


class NormalVariate(Step, kind="snv"):
    """The standard normal variate: each row less its mean, over its standard deviation (with n - 1)."""

    def apply(self, x: Array) -> Array:
        centred = x - x.mean(axis=1, keepdims=True)
        spread = np.sqrt(np.einsum("ij,ij->i", centred, centred) / max(x.shape[1] - 1, 1))
        centred /= np.maximum(spread, LEAST_SPREAD)[:, None]
        return centred


class ScatterCorrection(Step, kind="msc"):
    """Multiplicative scatter correction: each row is regressed on `reference`, and that line is undone."""

    reference: Array

    def apply(self, x: Array) -> Array:
        slope = x @ self.slope_weights
        slope[np.abs(slope) < LEAST_SPREAD] = 1.0
        return (x - x.mean(axis=1, keepdims=True)) / slope[:, None] + self.reference.mean()

    @property
    def slope_weights(self) -> Array:
        """A row's slope against the reference is its product with these."""
        shape = self.reference - self.reference.mean()
        return shape / max(shape @ shape, LEAST_SPREAD**2)


class Filter(Step, kind="filter"):
    """A moving window, such as a Savitzky-Golay derivative. It is linear, and keeps the number of bands."""

    weights: Array
    """(window, window): row i gives the output at the window's band i. The middle row serves all but the ends."""

    def apply(self, x: Array) -> Array:
        bands, half = x.shape[1], len(self.weights) // 2
        result = np.empty(x.shape)
        result[:, :half] = x[:, : 2 * half + 1] @ self.weights[:half].T
        result[:, bands - half :] = x[:, bands - 2 * half - 1 :] @ self.weights[half + 1 :].T
        # Products with a short banded matrix are quicker than either a convolution or the whole matrix.
        banded = self._banded(min(_FILTER_BLOCK, bands - 2 * half))
        for start in range(0, bands - 2 * half, _FILTER_BLOCK):
            block = x[:, start : start + len(banded)]
            width = block.shape[1] - 2 * half
            result[:, start + half : start + half + width] = block @ banded[: block.shape[1], :width]
        return result

    def matrix(self, bands: int) -> Array:
        """(bands, bands), such that `x @ matrix` is `apply(x)`."""
        return self.apply(np.eye(bands))

    def fold(self, coefficients: Array) -> Array:
        """`matrix(bands) @ coefficients`: what gives on unfiltered rows the same products as these on filtered."""
        bands, window, half = len(coefficients), len(self.weights), len(self.weights) // 2
        folded = np.zeros(coefficients.shape)
        for offset, weight in enumerate(self.weights[half]):
            folded[offset : offset + bands - 2 * half] += weight * coefficients[half : bands - half]
        folded[:window] += self.weights[:half].T @ coefficients[:half]
        folded[bands - window :] += self.weights[half + 1 :].T @ coefficients[bands - half :]
        return folded

    def _banded(self, outputs: int) -> Array:
        window = len(self.weights)
        banded = np.zeros((outputs + window - 1, outputs))
        columns = np.arange(outputs)
        banded[columns + np.arange(window)[:, None], columns] = self.weights[window // 2, :, None]
        return banded

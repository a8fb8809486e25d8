"""Whether a spectrum is like those that a model was trained on."""

import numpy as np

from .domain import Domain
from .notes import Notes
from .parts import Array

_BLOCK_CELLS = 2**16
"""So many values stay in the processor's cache."""


class SpectralDomain(Domain, kind="spectral_domain"):
    """Limits on Hotelling's T², the distance within the principal components, and on Q, the distance from them."""

    centre: Array
    loadings: Array
    """(bands, components), orthonormal."""
    variances: Array
    limits: Array
    """Those of T² and of Q."""
    held_out: Array
    """(training rows, 2): each row's T² and Q, by components that were found without its sample."""

    def distances(self, x: Array) -> Array:
        """T² and Q of the spectra `x`, as (rows, 2)."""
        found, size = np.empty((len(x), 2)), max(_BLOCK_CELLS // x.shape[1], 32)
        for start in range(0, len(x), size):
            offsets = (x[start : start + size] - self.centre).T  # (bands, rows), as a DataFrame holds them.
            scores = self.loadings.T @ offsets
            offsets -= np.matmul(self.loadings, scores, out=np.empty_like(offsets))
            found[start : start + size, 0] = (1 / self.variances) @ scores**2
            found[start : start + size, 1] = np.einsum("ij,ij->j", offsets, offsets)
        return found

    def check(self, x: Array, notes: Notes) -> None:
        """Mark in `notes` the rows of `x` whose T² or Q is past its limit."""
        with np.errstate(over="ignore", invalid="ignore"):
            ratios = self.distances(x) / self.limits
        causes = ("extreme spectrum: T²", "unfamiliar spectrum: Q")
        for cause, ratio in zip(causes, ratios.T, strict=True):
            texts = [f"{cause} is {times:.3g} times its limit" for times in ratio[ratio > 1].tolist()]
            notes.add(ratio > 1, texts, outside=True)

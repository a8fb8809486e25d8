"""Whether a spectrum is like those that a model was trained on."""

import numpy as np

from .domain import Domain
from .notes import Notes
from .parts import Array
from .rows import in_blocks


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
        return in_blocks(self._distances, x, x.shape[1])

    def check(self, x: Array, notes: Notes) -> None:
        """Mark in `notes` the rows of `x` whose T² or Q is past its limit."""
        with np.errstate(over="ignore", invalid="ignore"):
            ratios, rows = np.zeros((len(x), 2)), np.flatnonzero(self._may_be_outside(x))
            ratios[rows] = self.distances(x[rows]) / self.limits
        causes = ("extreme spectrum: T²", "unfamiliar spectrum: Q")
        for cause, ratio in zip(causes, ratios.T, strict=True):
            texts = [f"{cause} is {times:.3g} times its limit" for times in ratio[ratio > 1].tolist()]
            notes.add(ratio > 1, texts, outside=True)

    def _distances(self, x: Array) -> Array:
        offsets = x - self.centre
        scores = offsets @ self.loadings
        offsets -= np.matmul(scores, self.loadings.T, out=np.empty_like(offsets))
        return np.column_stack([scores**2 @ (1 / self.variances), np.einsum("ij,ij->i", offsets, offsets)])

    def _may_be_outside(self, x: Array) -> Array:
        """Q by Pythagoras takes a third of the time, but loses digits. So it only clears rows, with room for that."""
        products = np.vstack([self.centre, self.loadings.T]) @ x.T
        scores = (products[1:] - (self.centre @ self.loadings)[:, None]) ** 2
        sizes = np.einsum("ij,ij->i", x, x) + self.centre @ self.centre
        q = sizes * (1 + 1e-10) - 2 * products[0] - scores.sum(axis=0) * (1 - 1e-6)
        return ~(((1 / self.variances) @ scores < 0.99 * self.limits[0]) & (q < self.limits[1]))

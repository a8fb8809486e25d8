"""The LASSO on a matrix of terms, cross-validated as R's glmnet does it.

Each term is standardised, and RSS / 2n + λ Σ|β| is minimised. The 100 values of λ run from the least that keeps no term
down four decades, or two if terms outnumber rows. Each fold is standardised on its own training rows. Every λ is also
scored with coefficients that go a quarter, half, three quarters and all of the way to least squares.
"""

from dataclasses import dataclass

import numpy as np

from stoker.runtime import Array

from .homotopy import lasso_paths

GRID_SIZE = 100
MAX_TERMS = 100
"""The search for λ ends at this many terms, because a longer equation is no longer a reduced model."""


@dataclass(frozen=True)
class Search:
    """For each λ: the fit to all rows, in the terms' own units, and the cross-validated errors."""

    penalties: Array
    shrunk: Array
    """(penalties, terms): the LASSO's coefficients."""
    refitted: Array
    """(penalties, terms): least squares on the terms that the LASSO keeps."""
    error_products: Array
    """(folds, penalties, 2, 2): the mean products of a fold's held-out errors, the LASSO's and the refit's."""
    shares: Array
    """Each fold's share of the rows."""
    cut_short: bool
    """Whether the grid ended early, at `MAX_TERMS`."""

    def coefficients(self, index: int, refit: float) -> Array:
        return (1 - refit) * self.shrunk[index] + refit * self.refitted[index]

    def mse(self, refit: float) -> Array:
        """By λ, for coefficients that go this share of the way from the LASSO's to the refit's."""
        return self.shares @ self._fold_mse(refit)

    def standard_error(self, refit: float) -> Array:
        """The standard error of `mse`, from its spread over the folds."""
        variance = self.shares @ (self._fold_mse(refit) - self.mse(refit)) ** 2
        return np.sqrt(variance / max(len(self.shares) - 1, 1))

    def _fold_mse(self, refit: float) -> Array:
        mix = np.array([1 - refit, refit])
        return np.maximum(np.einsum("kpij,ij->kp", self.error_products, np.outer(mix, mix)), 0.0)


def standardise(values: Array) -> tuple[Array, Array]:
    """The columns at mean 0 and variance 1, and the factors that did it; a constant column's factor is 0."""
    centre = values.mean(axis=0)
    centred = values - centre
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(values))
    factor = 1 / np.where(spread > 1e-11 * np.abs(centre), spread, np.inf)
    centred *= factor
    return centred, factor


def random_folds(samples: Array, folds: int, rng: np.random.RandomState) -> Array:
    """A fold for each row, at random, with a sample's rows together."""
    labels, sample = np.unique(samples, return_inverse=True)
    return (rng.permutation(len(labels)) % folds)[sample]


def search_penalties(terms: Array, y: Array, folds: Array, penalty: float | None = None) -> Search:
    """Fit and cross-validate glmnet's grid of λ, or one given λ. `folds` numbers each row's fold from 0."""
    table, factor = standardise(np.column_stack([terms, y]))
    table[:, -1], factor = y - y.mean(), factor[:-1]
    held_out = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    means, factors, gram, correlations = _training_moments(table, held_out)

    grid = _grid(correlations[-1], len(y)) if penalty is None else np.array([float(penalty)])
    paths = lasso_paths(gram, correlations, grid[-1], MAX_TERMS if penalty is None else len(factor))
    penalties = grid[: max(1, np.count_nonzero(grid >= paths.ends[-1].max()))]
    shrunk, refitted = (coefficients * factors[:, None] for coefficients in paths.at(penalties))

    products = np.empty((len(held_out), len(penalties), 2, 2))
    for fold, rows in enumerate(held_out):
        test = table[rows] - means[fold]
        errors = np.stack([shrunk[fold], refitted[fold]]) @ test[:, :-1].T
        errors -= test[:, -1]
        products[fold] = np.einsum("ipr,jpr->pij", errors, errors) / len(rows)
    shares = np.bincount(folds) / len(y)
    return Search(penalties, shrunk[-1] * factor, refitted[-1] * factor, products, shares, len(penalties) < len(grid))


def _training_moments(table: Array, held_out: list[Array]) -> tuple[Array, Array, Array, Array]:
    """Means, standardising factors, XᵀX / n and Xᵀy / n of [X, y]: without each fold, and lastly of all rows."""
    counts = np.maximum(len(table) - np.array([*map(len, held_out), 0]), 1)[:, None]
    means = np.zeros((len(counts), table.shape[1]))
    covariance = np.zeros((*means.shape, table.shape[1]))
    for fold, rows in enumerate(held_out):
        part = table[rows]
        means[fold], covariance[fold] = part.sum(axis=0), part.T @ part
    means = (means.sum(axis=0) - means) / counts
    np.subtract(covariance.sum(axis=0), covariance, out=covariance)
    covariance /= counts[:, :, None]
    for matrix, mean in zip(covariance, means, strict=True):
        matrix -= np.outer(mean, mean)

    # A term that varies only within the fold left out has a variance of mere rounding.
    variances = np.einsum("kjj->kj", covariance)[:, :-1]
    factors = np.where(variances > 1e-8, variances, np.inf) ** -0.5
    gram = covariance[:, :-1, :-1]
    gram *= factors[:, :, None]
    gram *= factors[:, None, :]
    return means, factors, gram, covariance[:, -1, :-1] * factors


def _grid(correlations: Array, rows: int) -> Array:
    """From the least λ that keeps no term, down two decades if terms outnumber rows and four otherwise."""
    greatest = np.abs(correlations).max() or 1.0
    return greatest * np.logspace(0, -2 if rows < len(correlations) else -4, GRID_SIZE)

"""The LASSO on a matrix of terms, cross-validated as R's glmnet does it."""

from dataclasses import dataclass

import numpy as np

from stoker.runtime.parts import Array

from .homotopy import lasso_paths

GRID_SIZE = 100
MAX_TERMS = 100
"""The search for λ ends here, since a longer equation is no reduction."""


@dataclass(frozen=True)
class Search:
    """For each λ: the fit to all rows, in the terms' own units, and the cross-validated errors."""

    penalties: Array
    shrunk: Array
    """(penalties, terms): the LASSO's coefficients."""
    refitted: Array
    """(penalties, terms): least squares on the terms that the LASSO keeps."""
    shrunk_errors: Array
    """(rows, penalties): each row's error when its fold was left out."""
    refitted_errors: Array

    def coefficients(self, index: int, refit: float) -> Array:
        return (1 - refit) * self.shrunk[index] + refit * self.refitted[index]

    def mse(self, refit: float) -> Array:
        """By λ, for coefficients that go this share of the way from the LASSO's to the refit's."""
        return np.mean(((1 - refit) * self.shrunk_errors + refit * self.refitted_errors) ** 2, axis=0)


def standardise(values: Array) -> tuple[Array, Array]:
    """The columns at mean 0 and variance 1, and the factors that did it; a constant column's factor is 0."""
    centred = values - values.mean(axis=0)
    spread = np.sqrt(np.mean(centred**2, axis=0))
    factor = 1 / np.where(spread > 1e-12 * np.abs(values).max(axis=0), spread, np.inf)
    return centred * factor, factor


def deal_folds(samples: Array, folds: int, rng: np.random.RandomState) -> Array:
    """A fold for each row, at random, with a sample's rows together."""
    labels, sample = np.unique(samples, return_inverse=True)
    return (rng.permutation(len(labels)) % folds)[sample]


def search_penalties(terms: Array, y: Array, folds: Array, penalty: float | None = None) -> Search:
    """Fit and cross-validate glmnet's grid of λ, or one given λ. `folds` numbers each row's fold from 0."""
    z, factor = standardise(terms)
    table = np.column_stack([z, y - y.mean()])
    held_out = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    means, factors, gram, correlations = _training_moments(table, held_out)

    penalties = _grid(correlations[-1], len(y)) if penalty is None else np.array([float(penalty)])
    paths = lasso_paths(gram, correlations, penalties[-1], MAX_TERMS if penalty is None else z.shape[1])
    penalties = penalties[: max(1, np.count_nonzero(penalties >= paths.ends[-1].max()))]
    shrunk, refitted = (coefficients * factors[:, None] for coefficients in paths.at(penalties))

    shrunk_errors, refitted_errors = np.empty((2, len(y), len(penalties)))
    for fold, rows in enumerate(held_out):
        test = table[rows] - means[fold]
        shrunk_errors[rows] = test[:, :-1] @ shrunk[fold].T - test[:, -1:]
        refitted_errors[rows] = test[:, :-1] @ refitted[fold].T - test[:, -1:]
    return Search(penalties, shrunk[-1] * factor, refitted[-1] * factor, shrunk_errors, refitted_errors)


def _training_moments(table: Array, held_out: list[Array]) -> tuple[Array, Array, Array, Array]:
    """Means, standardising factors, XᵀX / n and Xᵀy / n of [X, y]: without each fold, and lastly of all rows."""
    parts = [table[rows] for rows in held_out] + [table[:0]]
    counts = np.array([[max(len(table) - len(part), 1)] for part in parts])
    means = np.array([part.sum(axis=0) for part in parts])
    means = (means.sum(axis=0) - means) / counts
    covariance = np.array([part.T @ part for part in parts])
    np.subtract(covariance.sum(axis=0), covariance, out=covariance)
    covariance /= counts[:, :, None]
    covariance -= means[:, :, None] * means[:, None, :]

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

"""Ridge regression with Huber weights, its penalty chosen by leaving out one group at a time."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.optimize import lsq_linear

from stoker.declare.family import Context
from stoker.families.base import FormRegressor
from stoker.families.scaling import standardise, tame
from stoker.runtime.forms import Chain, Form, Linear, Quadratic
from stoker.runtime.parts import Array
from stoker.runtime.steps import apply_steps

_PENALTIES = np.logspace(-5, 2, 22)
_MOST_CURVED_COLUMNS = 20
_FOLDS = 5
_GROSS_WEIGHT = 0.2


class RobustRidge(FormRegressor):
    """Residuals beyond `tolerance` robust deviations count less; `curved` adds damped squares and products.

    In a straight fit, a column with a declared direction gets a slope of that sign or none.
    """

    def __init__(self, tolerance: float = 2.0, curved: bool = False) -> None:
        self.tolerance = tolerance
        self.curved = curved

    @property
    def keeps_directions(self) -> bool:
        """Signs cannot hold a square or a product to a direction, so the engine checks a curved fit."""
        return isinstance(getattr(self, "form_", None), Linear)

    def fit_form(self, x: Array, y: Array, context: Context) -> Form:
        units = context.groups if len(np.unique(context.groups)) >= 5 else context.samples
        if not self.curved or x.shape[1] > _MOST_CURVED_COLUMNS:
            signs = np.zeros(x.shape[1]) if context.directions is None else context.directions[:, 0]
            scale = standardise(x)
            slopes, intercept = self._solve(scale.apply(x), y, units, signs)
            slopes = slopes * scale.factor
            return Linear(slopes[:, None], np.array([intercept - scale.centre @ slopes]))

        steps = tame(x, context.roles)
        z = apply_steps(steps, x)
        first, second = np.array(list(combinations_with_replacement(range(x.shape[1]), 2))).T
        damping = np.concatenate([np.ones(x.shape[1]), np.full(len(first), 0.5 / np.sqrt(x.shape[1]))])
        terms = np.hstack([z, z[:, first] * z[:, second]]) * damping
        slopes, intercept = self._solve(terms, y, units, np.zeros(terms.shape[1]))
        linear = np.arange(x.shape[1])
        first, second = np.concatenate([linear, first]), np.concatenate([np.full(len(linear), -1), second])
        return Chain(steps, Quadratic(first, second, (slopes * damping)[:, None], np.array([intercept])))

    def _solve(self, z: Array, y: Array, units: Array, signs: Array) -> tuple[Array, float]:
        weights = np.ones(len(y))
        for _ in range(2):
            self.penalty_ = _best_penalty(z, y, weights, units)
            for _ in range(4):
                slopes, intercepts = ridge_path(z, y, weights, np.array([self.penalty_]))
                misses = np.abs(y - z @ slopes[:, 0] - intercepts[0])
                bound = self.tolerance * 1.4826 * np.median(misses) + 1e-9 * y.std() + 1e-150
                weights = bound / np.maximum(misses, bound)
            if weights.min() > _GROSS_WEIGHT:  # Otherwise that row also distorted the choice of the penalty.
                break
        if (slopes[:, 0] * signs < 0).any():
            return signed_ridge(z, y, weights, self.penalty_, signs)
        return slopes[:, 0], intercepts[0]


def ridge_path(z: Array, y: Array, weights: Array, penalties: Array) -> tuple[Array, Array]:
    """Slopes (columns, penalties) and intercepts that minimise the weighted mean square plus penalty × |slopes|²."""
    weights = weights / weights.sum()
    centre, mean = weights @ z, weights @ y
    root = np.sqrt(weights)
    rows, target = (z - centre) * root[:, None], (y - mean) * root
    wide = rows.shape[1] > len(rows)
    values, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    solved = vectors @ ((vectors.T @ (target if wide else rows.T @ target))[:, None] / (values[:, None] + penalties))
    slopes = rows.T @ solved if wide else solved
    return slopes, mean - centre @ slopes


def signed_ridge(z: Array, y: Array, weights: Array, penalty: float, signs: Array) -> tuple[Array, float]:
    """As `ridge_path` for one penalty, with no slope against its entry of `signs` (1, -1, or 0 for a free one)."""
    weights = weights / weights.sum()
    centre, mean, root, scale = weights @ z, weights @ y, np.sqrt(weights), y.std() or 1.0
    rows = np.vstack([(z - centre) * root[:, None], np.sqrt(penalty) * np.eye(len(signs))])
    bounds = np.where(signs > 0, 0.0, -np.inf), np.where(signs < 0, 0.0, np.inf)
    slopes = scale * lsq_linear(rows, np.pad((y - mean) / scale * root, (0, len(signs))), bounds, method="bvls").x
    return slopes, mean - centre @ slopes


def _best_penalty(z: Array, y: Array, weights: Array, units: Array) -> float:
    fold = np.unique(units, return_inverse=True)[1] % _FOLDS
    if not fold.any():
        return 1.0
    misses = np.zeros(len(_PENALTIES))
    for k in range(fold.max() + 1):
        slopes, intercepts = ridge_path(z[fold != k], y[fold != k], weights[fold != k], _PENALTIES)
        misses += weights[fold == k] @ np.abs(z[fold == k] @ slopes + intercepts - y[fold == k, None]) ** 1.5
    return float(_PENALTIES[np.argmin(misses)])

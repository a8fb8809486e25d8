"""The paper's three models: full linear, reduced linear and reduced quadratic."""

from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from stoker import Context, FormRegressor
from stoker.runtime import Array
from stoker.runtime.forms import Quadratic

from .equation import write_equation
from .lasso import MAX_TERMS, Search, random_folds, search_penalties, standardise

NumberOrCV = float | Literal["cv"]
REFITS = (0.0, 0.25, 0.5, 0.75, 1.0)
LEAST_SPREAD = 0.01
"""A combination of inputs that varies less than this share of the widest one is taken to be constant..."""
LEAST_GAIN = 4.0
"""...unless it explains this many times the squared error that the fit leaves."""


class _Polynomial(FormRegressor):
    """A model that is one equation in the inputs' own units."""

    def describe(self) -> dict[str, Any]:
        return {"terms": self.terms_, "equation": self.equation_}

    def _polynomial(self, x: Array, y: Array, context: Context, pairs: Array, coefficients: Array) -> Quadratic:
        """The form of the terms whose coefficient is not zero, with the intercept that fits the mean."""
        kept = np.flatnonzero(coefficients)
        first, second = pairs[:, kept]
        intercept = y.mean() - _terms(x, pairs[:, kept]).mean(axis=0) @ coefficients[kept]
        polynomial = Quadratic(first, second, coefficients[kept, None], np.array([intercept]))
        self.terms_ = len(kept)
        self.equation_ = write_equation(polynomial, x, y, context)
        return polynomial


class FullLinear(_Polynomial):
    """Least squares on every input. It has no parameters. Inputs that are nearly collinear share their effect.

    A combination of inputs that barely varies is taken to be constant. An analysis sums to 100% but for rounding, and
    fitting that rounding would give absurd slopes.
    """

    def fit_form(self, x: Array, y: Array, context: Context) -> Quadratic:
        z, factor = standardise(x)
        scores, spreads, directions = np.linalg.svd(z, full_matrices=False)
        real = spreads > 1e-7 * spreads[0]
        effects = (y - y.mean()) @ scores * real
        # An analysis sums to 100% but for rounding, and fitting the rounding takes slopes hundreds of times too steep.
        unexplained = np.sum((y - y.mean() - scores @ effects) ** 2)
        useful = (effects**2 > LEAST_GAIN * unexplained) & (len(y) >= 2 * real.sum())
        used = real & ((spreads > LEAST_SPREAD * spreads[0]) | useful)
        coefficients = effects[used] / spreads[used] @ directions[used] * factor
        return self._polynomial(x, y, context, _linear_pairs(x), coefficients)


class LassoLinear(_Polynomial):
    """A linear equation in the inputs that the LASSO keeps. `fit` raises ValueError for a parameter out of range.

    After `fit`, `equation_` is the equation as text, and `penalty_` and `refit_` are the values that were used.

    Args:
        penalty: λ on glmnet's scale, or "cv" for the one with the least cross-validated error.
        refit: How far the kept coefficients go from the LASSO's (0) to least squares (1, as in the paper). With a
            number, λ is judged by the LASSO's own error, as in the paper. With "cv", the two are chosen together.
        folds: The number of folds of that cross-validation.
        random_state: The seed that assigns samples to folds.
    """

    def __init__(
        self, penalty: NumberOrCV = "cv", refit: NumberOrCV = "cv", folds: int = 10, random_state: int | None = 0
    ) -> None:
        self.penalty = penalty
        self.refit = refit
        self.folds = folds
        self.random_state = random_state

    def fit_form(self, x: Array, y: Array, context: Context) -> Quadratic:
        return self._polynomial(x, y, context, _linear_pairs(x), self._reduce(x, y, context))

    def describe(self) -> dict[str, Any]:
        note = f"stopped its search at {MAX_TERMS} terms, and more might fit better" if self.cut_short_ else ""
        return super().describe() | {"penalty": self.penalty_, "refit": self.refit_, "curve": self.curve_, "note": note}

    def _reduce(self, terms: Array, y: Array, context: Context) -> Array:
        """The terms' coefficients at the chosen λ and refit."""
        check_scalar(self.folds, "folds", Integral, min_val=2)
        penalty = None if self.penalty == "cv" else check_scalar(self.penalty, "penalty", Real, min_val=0)
        folds = random_folds(context.samples, self.folds, check_random_state(self.random_state))
        search = search_penalties(terms, y, folds, penalty)
        self.refit_, judged = self._choose_refit(search)
        errors = search.mse(judged)
        # Errors that differ only by rounding are equal, and the shortest equation among them wins.
        best = int(np.argmax(errors <= errors.min() * (1 + 1e-9)))
        self.penalty_ = float(search.penalties[best])
        self.cut_short_ = search.cut_short and best == len(errors) - 1
        self.curve_ = {
            "penalty": search.penalties,
            "mse": errors,
            "standard_error": search.standard_error(judged),
            "terms": np.count_nonzero(search.refitted, axis=1),
        }
        return search.coefficients(best, self.refit_)

    def _choose_refit(self, search: Search) -> tuple[float, float]:
        """The refit of the equation, and the refit by whose errors λ is judged."""
        if self.refit != "cv":
            return float(check_scalar(self.refit, "refit", Real, min_val=0, max_val=1)), 0.0
        best = min(REFITS, key=lambda refit: search.mse(refit).min())
        return best, best


class LassoQuadratic(LassoLinear):
    """An equation in the inputs, squares and products that the LASSO keeps. Categories enter no product.

    Args:
        penalty, refit, folds, random_state: As in `LassoLinear`.
        centre: Multiply the inputs' differences from their means, not the raw inputs as the paper does. The choice of
            terms then does not depend on where a unit has its zero. The equation is in raw inputs either way.
    """

    def __init__(
        self,
        penalty: NumberOrCV = "cv",
        refit: NumberOrCV = "cv",
        centre: bool = False,
        folds: int = 10,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(penalty, refit, folds, random_state)
        self.centre = centre

    def fit_form(self, x: Array, y: Array, context: Context) -> Quadratic:
        products = _product_pairs(x, context)
        pairs = np.hstack([_linear_pairs(x), products])
        origin = x.mean(axis=0) if self.centre else np.zeros(x.shape[1])
        coefficients = self._reduce(np.hstack([x, _terms(x - origin, products)]), y, context)
        # (a - a0)(b - b0) is ab - b0·a - a0·b, and a constant.
        for one, other in (products, products[::-1]):
            np.subtract.at(coefficients, one, coefficients[x.shape[1] :] * origin[other])
        return self._polynomial(x, y, context, pairs, coefficients)


def _linear_pairs(x: Array) -> Array:
    """(2, terms): the two columns that each term multiplies, where -1 stands for the number one."""
    return np.array([np.arange(x.shape[1]), np.full(x.shape[1], -1)])


def _product_pairs(x: Array, context: Context) -> Array:
    """Every product of two numeric inputs that vary; a square needs three levels to differ from a line."""
    low, high = x.min(axis=0), x.max(axis=0)
    numeric = high > low
    numeric[[j for j, role in enumerate(context.roles) if role == "category"]] = False
    curved = ((x > low) & (x < high)).any(axis=0)
    first, second = pairs = np.array(np.triu_indices(x.shape[1]))
    return pairs[:, numeric[first] & numeric[second] & ((first != second) | curved[first])]


def _terms(x: Array, pairs: Array) -> Array:
    padded = np.column_stack([x, np.ones(len(x))])
    terms = padded[:, pairs[0]]
    terms *= padded[:, pairs[1]]
    return terms

"""A Gaussian process that knows about feedstocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, get_lapack_funcs, solve_triangular

from stoker.declare.family import Context
from stoker.evaluation.compositions import connect, distinct_feedstocks
from stoker.families import likelihood as terms
from stoker.families.base import FormRegressor
from stoker.families.likelihood import Covariance, Likelihood, Rows
from stoker.families.scaling import tame
from stoker.runtime.feedstocks import Feedstocks
from stoker.runtime.forms import Chain, FeedstockKernel, Form, Kernel, Linear, Rescaled, Sum
from stoker.runtime.parts import Array
from stoker.runtime.steps import Scale, Step, apply_steps

TUNING_ROWS = 450
EXACT_ROWS = 2000
SUPPORT_ROWS = 1000
_BLOCK_ROWS = 600
_ROUGH_ROWS, _ROUGH_STEPS = 200, 12
_FINAL_STEPS = 8
_ROUNDING = 0.25


@dataclass(eq=False, repr=False)
class GaussianProcess(FormRegressor):
    """A general trend and an effect of the settings alone, plus an offset and a deviation for each feedstock and study.

    The local terms keep one study's bias out of the trend, and sharpen predictions for a known feedstock. Rows over
    `tolerance` deviations from the others' prediction get more noise. `freedom` lets the columns' length scales
    differ. Hyperparameters maximise the marginal likelihood, under weak priors. The trend's `kernel` is "rough",
    "matern32" or "rbf". With a `skew`, it fits a logarithm of the target whose slope differs by exp(skew) between the
    least and the greatest value: positive suits a target that levels off at its low end, and negative at its high end.
    """

    freedom: float = 1.0
    tolerance: float = 3.0
    kernel: str = "rough"
    skew: float = 0.0
    random_state: int | None = None

    def fit_form(self, x: Array, y: Array, context: Context) -> Form:
        if abs(self.skew) < 1e-3 or not np.ptp(y):
            return self._fit_unskewed(x, y, context)
        sign = np.sign(self.skew)
        asymptote = (y.min() if sign > 0 else y.max()) - sign * np.ptp(y) / np.expm1(abs(self.skew))
        form = self._fit_unskewed(x, np.log(sign * (y - asymptote)), context)
        level = Linear(np.zeros((x.shape[1], 1)), np.array([asymptote]))
        return Sum([Rescaled(form, np.array([True]), np.array([-1])), level], np.array([sign, 1.0]))

    def _fit_unskewed(self, x: Array, y: Array, context: Context) -> Form:
        random = np.random.default_rng(self.random_state)
        mean, scale = y.mean(), y.std() or 1.0
        y = (y - mean) / scale
        steps = tame(x, context.roles)
        composition = np.flatnonzero([role == "composition" for role in context.roles])
        described = [context.columns.get(context.names[j]) if context.names else None for j in composition.tolist()]
        feedstocks, labels = distinct_feedstocks(x, composition, described) if described else (None, context.groups)
        studies = connect(labels, context.groups)
        # With no repeats a local term is only noise, and with one study it is the trend.
        local = feedstocks is not None or 1 < studies.max() + 1 < 0.9 * len(y)
        rows = Rows(apply_steps(steps, x), labels, studies if local else np.full(len(y), -1))

        tuning = np.lexsort((random.random(len(y)), _tuning_order(studies, random)))
        tuning = tuning[~_repeats_a_measurement(x, y, context.samples)[tuning]][:TUNING_ROWS]
        settings = _varies_within(rows.z, labels) & local
        self.covariance_ = covariance = self._tune(rows.take(tuning), y[tuning], settings)

        noise_factors = _noise_factors(covariance, rows, y, self.tolerance)
        self.approximate_ = len(y) > EXACT_ROWS
        if self.approximate_:
            support = rows.take(np.sort(random.permutation(len(y))[:SUPPORT_ROWS]))
            weights = _solve_on_support(covariance, rows, support, y, noise_factors)
        else:
            support, weights = rows, _solve(covariance, rows, y, noise_factors)
        forms = _trend_forms(covariance, steps, support, weights * scale, mean)
        if feedstocks:
            forms.append(_local_form(covariance, steps, support, weights * scale, feedstocks, rows))
        return Sum(forms, np.ones(len(forms)))

    def _tune(self, rows: Rows, y: Array, settings: Array) -> Covariance:
        """A rough fit on some rows finds the outliers, so that the final one does not bend its scales to them."""
        some = slice(_ROUGH_ROWS)
        likelihood = Likelihood(rows.take(some), y[some], settings, self.freedom, self.kernel)
        rough = likelihood.covariance(theta := likelihood.maximise(likelihood.prior, _ROUGH_STEPS))
        if len(y) > _ROUGH_ROWS:
            likelihood = Likelihood(rows, y, settings, self.freedom, self.kernel)
        likelihood.noise_factors = _noise_factors(rough, rows, y, self.tolerance)
        return likelihood.covariance(likelihood.maximise(theta, _FINAL_STEPS))

    def describe(self) -> dict[str, Any]:
        note = f"approximated on {SUPPORT_ROWS} support rows, having over {EXACT_ROWS}" if self.approximate_ else ""
        return {"variances": self.covariance_.variances, "relevance": self.covariance_.factors, "note": note}


def _tuning_order(studies: Array, random: np.random.Generator) -> Array:
    """Random batches of up to 30 rows of one study: a subset needs both repeats within studies and many studies."""
    order = np.lexsort((random.random(len(studies)), studies))
    within = np.empty(len(studies), dtype=int)
    within[order] = np.arange(len(studies)) - np.searchsorted(studies[order], studies[order])
    batches = np.unique(np.column_stack([studies, within // 30]), axis=0, return_inverse=True)[1]
    return random.permutation(batches.max() + 1)[batches]


def _repeats_a_measurement(x: Array, y: Array, samples: Array) -> Array:
    """The later copies of a sample's measurement. Taken as replicates, they would say that there is no noise.

    `y` is in standard deviations. A true replicate has the same inputs and another value.
    """
    order = np.lexsort((y, samples))
    step, same_inputs = np.diff(y[order]), (x[order][1:] == x[order][:-1]).all(axis=1)
    repeats = np.zeros(len(y), dtype=bool)
    repeats[order[1:]] = (np.diff(samples[order]) == 0) & (step <= np.where(same_inputs, 0.0, _ROUNDING))
    return repeats


def _varies_within(z: Array, labels: Array) -> Array:
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.abs(z - z[first][inverse]).max(axis=0) > 0.2


def _excess_noise(matrix: Array, y: Array, tolerance: float) -> Array:
    """The variance that each row needs added, to lie within `tolerance` deviations of what the others predict."""
    # Only the inverse's diagonal is needed.
    root = get_lapack_funcs("trtri", (matrix,))(cholesky(matrix, check_finite=False), overwrite_c=True)[0]
    variance = 1 / np.einsum("ij,ij->i", root, root)
    return np.maximum((root @ (root.T @ y.astype(root.dtype)) * variance / tolerance) ** 2 - variance, 0.0)


def _noise_factors(covariance: Covariance, rows: Rows, y: Array, tolerance: float) -> Array:
    """Each row's noise, as a multiple of the usual. Outliers are found within blocks that keep a study together."""
    excess = np.empty(len(y))
    for block in _blocks(np.argsort(rows.studies, kind="stable")):
        excess[block] = _excess_noise(covariance.with_noise(rows.take(block)), y[block], tolerance)
    return 1 + excess / covariance.variances[terms.NOISE]


def _blocks(rows: Array) -> list[Array]:
    return np.array_split(rows, len(rows) // _BLOCK_ROWS + 1)


def _solve(covariance: Covariance, rows: Rows, y: Array, noise_factors: Array) -> Array:
    factor = cho_factor(matrix := covariance.with_noise(rows, noise_factors), overwrite_a=True, check_finite=False)
    return cho_solve(factor, y.astype(matrix.dtype), check_finite=False).astype(float)


def _solve_on_support(covariance: Covariance, rows: Rows, support: Rows, y: Array, noise_factors: Array) -> Array:
    """The subset-of-regressors approximation: every row is fitted, through the support rows' basis functions."""
    inner, trust = covariance.between(support, support), noise_factors**-0.5
    root = np.linalg.cholesky(inner + 1e-8 * inner.trace() / len(inner) * np.eye(len(inner)))
    gram, moment = covariance.variances[terms.NOISE] * np.eye(len(inner)), np.zeros(len(inner))
    for block in _blocks(np.arange(len(y))):
        basis = solve_triangular(root, covariance.between(rows.take(block), support).T, lower=True, check_finite=False)
        basis *= trust[block]
        gram += basis @ basis.T
        moment += basis @ (trust[block] * y[block])
    return solve_triangular(root.T, cho_solve(cho_factor(gram), moment))


def _trend_forms(covariance: Covariance, steps: list[Step], support: Rows, weights: Array, mean: float) -> list[Form]:
    v, columns = covariance.variances, support.z.shape[1]
    linear = Linear(v[terms.LINEAR] / columns * support.z.T @ weights[:, None], np.array([mean + weights.sum()]))
    trend = _kernel_form(support.z, covariance.factors, v[terms.TREND] * weights, covariance.shape)
    settings = _kernel_form(support.z, covariance.local_factors, v[terms.SETTINGS] * weights, "matern32")
    return [Chain(steps, Sum([linear, trend, settings], np.ones(3)))]


def _kernel_form(z: Array, factors: Array, weights: Array, shape: str) -> Form:
    """Support rows that the factors make equal are stored once."""
    points, inverse = np.unique(z * factors + 0.0, axis=0, return_inverse=True)
    kernel = Kernel(points, np.bincount(inverse, weights)[:, None], np.zeros(1), shape)
    return Chain([Scale(np.zeros(len(factors)), factors)], kernel)


def _local_form(
    covariance: Covariance, steps: list[Step], support: Rows, weights: Array, feedstocks: Feedstocks, rows: Rows
) -> Form:
    v, count = covariance.variances, len(feedstocks.compositions)
    studies = np.zeros(count, dtype=int)
    studies[rows.feedstocks] = rows.studies
    offsets = v[terms.OWN_OFFSET] * np.bincount(support.feedstocks, weights, count)
    offsets += v[terms.STUDY_OFFSET] * np.bincount(support.studies, weights, count)[studies]
    return FeedstockKernel(
        feedstocks=feedstocks,
        studies=studies,
        offsets=offsets,
        steps=[*steps, Scale(np.zeros(rows.z.shape[1]), covariance.local_factors)],
        support=support.z * covariance.local_factors,
        support_feedstocks=support.feedstocks,
        own_weights=v[terms.OWN] * weights,
        study_weights=v[terms.STUDY] * weights,
    )

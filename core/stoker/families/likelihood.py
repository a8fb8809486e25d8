"""The Gaussian process's covariance, and the search for its hyperparameters."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_lapack_funcs
from scipy.optimize import minimize
from scipy.sparse import csr_array

from stoker.runtime.forms import MATERN, squared_distances
from stoker.runtime.parts import Array

# Variances, of the standardised target: the general trend, the linear trend, the effect of the settings alone,
# a feedstock's offset and its deviation, a study's offset and its deviation, and the noise.
TREND, LINEAR, SETTINGS, OWN_OFFSET, OWN, STUDY_OFFSET, STUDY, NOISE = range(8)
_PRIOR_VARIANCES = np.log([0.6, 0.3, 0.2, 0.03, 0.03, 0.05, 0.05, 0.04])
_PRIOR_SPREAD = 1.5
_LEAST_NOISE = 1e-6
_SINGLE_ROWS, _SINGLE_NOISE = 100, 3e-4
_BLOCK_ROWS = 64

Precision = type[np.floating]


@dataclass(frozen=True)
class Rows:
    """Standardised rows, with the feedstock and the study of each."""

    z: Array
    feedstocks: Array
    studies: Array

    def take(self, rows: Array | slice) -> "Rows":
        return Rows(self.z[rows], self.feedstocks[rows], self.studies[rows])


@dataclass(frozen=True)
class Covariance:
    """Matérn 3/2 with a length scale for each column, a linear trend, and terms within feedstocks and studies."""

    variances: Array
    factors: Array
    """Inverse length scales of the trend."""
    local_factors: Array
    """Inverse length scales of the settings' effect and the deviations; zero for what identifies a feedstock."""
    shape: str
    """The trend's kernel."""

    def precision(self, rows: int) -> Precision:
        """Single precision halves the time for many `rows`. It is used only if the noise dwarfs its rounding."""
        noisy = self.variances[NOISE] > _SINGLE_NOISE * (1.0 + self.variances.sum())
        return np.float32 if noisy and rows > _SINGLE_ROWS else np.float64

    def between(self, a: Rows, b: Rows, precision: Precision = np.float64) -> Array:
        v, slopes = self.variances.astype(precision), a.z * (self.variances[LINEAR] / a.z.shape[1])
        matrix = v[TREND] * _kernel(a.z * self.factors, b.z * self.factors, self.shape, precision)[0]
        matrix += 1.0 + (slopes @ b.z.T).astype(precision, copy=False)
        near = np.ones_like(matrix)
        if self.local_factors.any():
            near = _kernel(a.z * self.local_factors, b.z * self.local_factors, "matern32", precision)[0]
        study = (a.studies[:, None] == b.studies) & (b.studies >= 0)
        own, close = (a.feedstocks[:, None] == b.feedstocks)[study], near[study]
        matrix[study] += v[STUDY_OFFSET] + v[STUDY] * close + own * (v[OWN_OFFSET] + v[OWN] * close)
        return matrix + v[SETTINGS] * near

    def with_noise(self, rows: Rows, noise_factors: Array | float = 1.0) -> Array:
        """The covariance of these rows' measurements. Only the upper triangle is filled, in LAPACK's order."""
        size = len(rows.z)
        matrix: Array = np.zeros((size, size), precision := self.precision(size))
        for start in range(0, size, _BLOCK_ROWS):  # A block stays in the processor's cache.
            block, before = slice(start, start + _BLOCK_ROWS), slice(start + _BLOCK_ROWS)
            matrix[block, before] = self.between(rows.take(block), rows.take(before), precision)
        matrix.flat[:: size + 1] += self.variances[NOISE] * noise_factors
        return matrix.T


class Likelihood:
    """The negative log posterior of the log hyperparameters, with its gradient.

    The length scales share a mean that is learned, and `freedom` is how far their logarithms may stray from it.
    """

    def __init__(self, rows: Rows, y: Array, local: Array, freedom: float, shape: str = "rough") -> None:
        self.shape = shape
        self.rows, self.y, self.local, self.freedom = rows, y, local, freedom
        self.noise_factors = np.ones(len(y))
        z, count = rows.z, rows.z.shape[1]
        self._linear = z @ z.T / count
        # Settings repeat from study to study, so their kernel is worked out for the distinct ones only.
        self._settings, self._setting = np.unique(z[:, local], axis=0, return_inverse=True)
        self._spread = csr_array((np.ones(len(y), np.float32), (self._setting, np.arange(len(y)))))
        i, j = np.nonzero((rows.studies[:, None] == rows.studies) & (rows.studies >= 0))
        self._pairs = i * len(y) + j
        self._setting_pairs = self._setting[i] * len(self._settings) + self._setting[j]
        self._own = (rows.feedstocks[i] == rows.feedstocks[j]).astype(np.float32)
        self.prior = np.concatenate(
            [
                _PRIOR_VARIANCES,
                np.full(count, np.log(1.0 / np.sqrt(count))),
                np.full(local.sum(), np.log(1.0 / np.sqrt(max(local.sum(), 1)))),
            ]
        )
        self._trend = slice(len(_PRIOR_VARIANCES), len(_PRIOR_VARIANCES) + count)

    def maximise(self, start: Array, iterations: int) -> Array:
        # Every row tells about the noise, so its optimum is far sharper. On a like scale, fewer steps are needed.
        scale = np.where(np.arange(len(start)) == NOISE, min(1.0, 5 / np.sqrt(len(self.y))), 1.0)

        def scaled(point: Array) -> tuple[float, Array]:
            value, gradient = self(point * scale)
            return value, gradient * scale

        bounds = (self.prior[:, None] + [-12, 6]) / scale[:, None]
        options = {"maxiter": iterations, "maxfun": iterations + 4, "ftol": 1e-4}
        return scale * minimize(scaled, start / scale, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x

    def covariance(self, theta: Array) -> Covariance:
        values = np.exp(theta)
        local_factors = np.zeros(len(self.local))
        local_factors[self.local] = values[self._trend.stop :]
        variances = values[: self._trend.start]
        variances[NOISE] += _LEAST_NOISE
        return Covariance(variances, values[self._trend], local_factors, self.shape)

    def __call__(self, theta: Array) -> tuple[float, Array]:
        covariance = self.covariance(theta)
        size, precision = len(self.y), covariance.precision(len(self.y))
        v, linear = covariance.variances.astype(precision), self._linear.astype(precision, copy=False)
        scaled, settings = self.rows.z * covariance.factors, self._settings * covariance.local_factors[self.local]
        trend, trend_fall = _kernel_and_fall(scaled, self.shape, precision)
        near, near_fall = _kernel_and_fall(settings, "matern32", precision)
        close = near.take(self._setting_pairs)

        matrix = (1.0 + v[SETTINGS] * near).take(self._setting, axis=1).take(self._setting, axis=0)
        matrix += v[TREND] * trend
        matrix += v[LINEAR] * linear
        cells = matrix.reshape(-1)
        cells[self._pairs] += v[STUDY_OFFSET] + v[STUDY] * close + self._own * (v[OWN_OFFSET] + v[OWN] * close)
        cells[:: size + 1] += v[NOISE] * self.noise_factors
        potrf, potrs, potri = get_lapack_funcs(("potrf", "potrs", "potri"), (matrix,))
        # The transpose is the same matrix in LAPACK's order, with no copy.
        factor, failed = potrf(matrix.T, overwrite_a=True)
        if failed:
            return 1e12, np.zeros_like(theta)
        alpha = potrs(factor, self.y)[0]
        value = 0.5 * self.y @ alpha + np.log(factor.diagonal(), dtype=float).sum()

        # d value = sum(w * d matrix) / 2, where w = inverse - alpha alpha'.
        upper = potri(factor, overwrite_c=True)[0]
        w = np.add(upper, upper.T, order="C")
        w.reshape(-1)[:: size + 1] /= 2
        w -= np.outer(alpha, alpha)
        paired, pooled = w.take(self._pairs), self._spread @ (self._spread @ w).T.copy()
        by_variance = v * np.array(
            [
                np.vdot(w, trend),
                np.vdot(w, linear),
                np.vdot(pooled, near),
                paired @ self._own,
                paired @ (self._own * close),
                paired.sum(),
                paired @ close,
                w.diagonal() @ self.noise_factors * (1 - _LEAST_NOISE / v[NOISE]),
            ]
        )
        local = np.bincount(self._setting_pairs, paired * (v[STUDY] + v[OWN] * self._own), near.size)
        by_local = _by_factor((v[SETTINGS] * pooled + local.reshape(near.shape).astype(w.dtype)) * near_fall, settings)
        gradient = 0.5 * np.concatenate([by_variance, v[TREND] * _by_factor(w * trend_fall, scaled), by_local])

        offset = theta - self.prior
        pull = offset / _PRIOR_SPREAD**2
        shared = offset[self._trend].mean()
        pull[self._trend] = (offset[self._trend] - shared) / self.freedom**2 + shared / len(covariance.factors)
        return float(value + 0.5 * offset @ pull), gradient + pull


def _kernel(a: Array, b: Array, shape: str, precision: Precision) -> tuple[Array, Array, Array]:
    """The kernel between these points, the exponential in it, and that exponential's argument without its sign."""
    distance = squared_distances(a, b).astype(precision, copy=False)
    if shape == "rbf":
        return (decay := np.exp(-distance)), decay, distance
    slope, floor = MATERN[shape]
    np.sqrt(np.add(distance, floor, out=distance), out=distance)
    kernel, decay = slope * distance, np.negative(distance)
    kernel += 1.0
    kernel *= np.exp(decay, out=decay)
    return kernel, decay, distance


def _kernel_and_fall(points: Array, shape: str, precision: Precision) -> tuple[Array, Array]:
    """The kernel between these points, and minus twice its derivative by their squared distance."""
    kernel, decay, distance = _kernel(points, points, shape, precision)
    if shape == "rbf":
        return kernel, 2 * kernel
    if (slope := MATERN[shape][0]) != 1:
        decay *= np.add(np.divide(1 - slope, distance, out=distance), slope, out=distance)
    return kernel, decay


def _by_factor(weights: Array, points: Array) -> Array:
    """For each column, minus the weighted sum of its squared differences over all pairs of points."""
    points = points.astype(weights.dtype)
    return -2 * (weights.sum(axis=1) @ points**2 - np.einsum("ij,ij->j", points, weights @ points))

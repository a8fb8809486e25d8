"""The Gaussian process's covariance, and the search for its hyperparameters."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from stoker.runtime.forms import similarity, squared_distances
from stoker.runtime.parts import Array

# Variances, of the standardised target: the smooth trend, the linear trend, a feedstock's offset and its deviation,
# a study's offset and its deviation, and the noise.
SMOOTH, LINEAR, OWN_OFFSET, OWN, STUDY_OFFSET, STUDY, NOISE = range(7)
_PRIOR_VARIANCES = np.log([0.6, 0.3, 0.03, 0.03, 0.05, 0.05, 0.04])
_PRIOR_SPREAD = 1.5
_LEAST_NOISE = 1e-6
_ITERATIONS = 25


@dataclass(frozen=True)
class Rows:
    """Standardised rows, with the feedstock and the study of each."""

    z: Array
    feedstocks: Array
    studies: Array

    def take(self, rows: Array) -> "Rows":
        return Rows(self.z[rows], self.feedstocks[rows], self.studies[rows])


@dataclass(frozen=True)
class Covariance:
    """Matérn 3/2 with a length scale for each column, a linear trend, and terms within feedstocks and studies."""

    variances: Array
    factors: Array
    """Inverse length scales of the trend."""
    local_factors: Array
    """Inverse length scales of the deviations; zero for the columns that identify a feedstock."""

    def between(self, a: Rows, b: Rows) -> Array:
        v = self.variances
        matrix = v[SMOOTH] * similarity(squared_distances(a.z * self.factors, b.z * self.factors), "matern32")
        matrix += 1.0 + v[LINEAR] / a.z.shape[1] * a.z @ b.z.T
        for study in np.intersect1d(a.studies[a.studies >= 0], b.studies):
            i, j = np.flatnonzero(a.studies == study), np.flatnonzero(b.studies == study)
            near = similarity(squared_distances(a.z[i] * self.local_factors, b.z[j] * self.local_factors), "matern32")
            own = a.feedstocks[i, None] == b.feedstocks[j]
            matrix[np.ix_(i, j)] += v[STUDY_OFFSET] + v[STUDY] * near + own * (v[OWN_OFFSET] + v[OWN] * near)
        return matrix


class Likelihood:
    """The negative log posterior of the log hyperparameters, with its gradient.

    The length scales share a mean that is learned, and `freedom` is how far their logarithms may stray from it.
    """

    def __init__(self, rows: Rows, y: Array, local: Array, freedom: float) -> None:
        self.rows, self.y, self.local, self.freedom = rows, y, local, freedom
        self.noise_factors = np.ones(len(y))
        z, count = rows.z, rows.z.shape[1]
        self._linear = z @ z.T / count
        # Only pairs within a study have local terms, and only the lower triangle is factorised.
        i, j = np.nonzero(np.tril((rows.studies[:, None] == rows.studies) & (rows.studies >= 0)))
        self._pairs = i * len(y) + j
        self._both_ways = np.where(i == j, 1.0, 2.0)
        self._own = (rows.feedstocks[i] == rows.feedstocks[j]).astype(float)
        self._gaps = (z[:, local][i] - z[:, local][j]) ** 2
        self.prior = np.concatenate(
            [
                _PRIOR_VARIANCES,
                np.full(count, np.log(1.0 / np.sqrt(count))),
                np.full(local.sum(), np.log(1.0 / np.sqrt(max(local.sum(), 1)))),
            ]
        )
        self._trend = slice(len(_PRIOR_VARIANCES), len(_PRIOR_VARIANCES) + count)

    def maximise(self, start: Array | None = None, iterations: int = _ITERATIONS) -> Array:
        bounds = [(centre - 12, centre + 6) for centre in self.prior]
        options = {"maxiter": iterations, "maxfun": iterations + 8, "ftol": 1e-4}
        start = self.prior if start is None else start
        return minimize(self, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x

    def covariance(self, theta: Array) -> Covariance:
        values = np.exp(theta)
        local_factors = np.zeros(len(self.local))
        local_factors[self.local] = values[self._trend.stop :]
        variances = values[: self._trend.start]
        variances[NOISE] += _LEAST_NOISE
        return Covariance(variances, values[self._trend], local_factors)

    def __call__(self, theta: Array) -> tuple[float, Array]:
        covariance = self.covariance(theta)
        v, local_factors = covariance.variances, covariance.local_factors[self.local]
        scaled = self.rows.z * covariance.factors
        distance = np.sqrt(squared_distances(scaled, scaled))
        decay = np.exp(-distance)
        smooth = (1.0 + distance) * decay
        local_distance = np.sqrt(self._gaps @ local_factors**2)
        local_decay = np.exp(-local_distance)
        near = (1.0 + local_distance) * local_decay

        matrix = v[SMOOTH] * smooth + (1.0 + v[LINEAR] * self._linear)
        matrix.flat[self._pairs] += v[STUDY_OFFSET] + v[STUDY] * near + self._own * (v[OWN_OFFSET] + v[OWN] * near)
        matrix.flat[:: len(matrix) + 1] += v[NOISE] * self.noise_factors
        # LAPACK's upper triangle of the transpose is this matrix's lower one, with no copy.
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        if failed:
            return 1e12, np.zeros_like(theta)
        alpha = lapack.dpotrs(factor, self.y)[0]
        value = 0.5 * self.y @ alpha + np.log(factor.diagonal()).sum()

        # d value = sum(w * d matrix) / 2, where w = inverse - alpha alpha'.
        upper = lapack.dpotri(factor, overwrite_c=True)[0]
        w = upper + upper.T
        w.flat[:: len(w) + 1] /= 2
        w -= np.outer(alpha, alpha)
        paired = w.flat[self._pairs] * self._both_ways
        by_variance = v * np.array(
            [
                np.vdot(w, smooth),
                np.vdot(w, self._linear),
                paired @ self._own,
                paired @ (self._own * near),
                paired.sum(),
                paired @ near,
                w.diagonal() @ self.noise_factors * (1 - _LEAST_NOISE / v[NOISE]),
            ]
        )
        w *= decay
        by_factor = -2 * v[SMOOTH] * (w.sum(axis=1) @ scaled**2 - np.einsum("ij,ij->j", scaled, w @ scaled))
        by_local = -(paired * (v[STUDY] + v[OWN] * self._own) * local_decay) @ self._gaps * local_factors**2
        gradient = 0.5 * np.concatenate([by_variance, by_factor, by_local])

        offset = theta - self.prior
        pull = offset / _PRIOR_SPREAD**2
        shared = offset[self._trend].mean()
        pull[self._trend] = (offset[self._trend] - shared) / self.freedom**2 + shared / len(covariance.factors)
        return float(value + 0.5 * offset @ pull), gradient + pull

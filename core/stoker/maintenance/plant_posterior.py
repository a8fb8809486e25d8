"""The Bayesian update: what a plant's runs say about each part of a model's error."""

from collections.abc import Mapping
from itertools import product

import numpy as np
from scipy import linalg, optimize, special

from stoker.ensemble.intervals import COVERAGE
from stoker.model.plant_errors import covariances, variances
from stoker.model.plant_prior import Prior
from stoker.runtime import Array

_LASTING = {0.3: 0.3, 1.0: 0.5, 4.0: 0.19, 100.0: 0.01}
_SCATTERED = {0.1: 0.1, 0.35: 0.35, 1.0: 0.4, 4.0: 0.145, 30.0: 0.005}
"""Plants differ in how large their errors are. These are factors on the variances of the parts that hold throughout
a plant and of those that do not, each with its probability."""
_STEPS, _LONGEST_STEP, _FARTHEST = 4, 2.0, 6.0
"""Gauss-Newton steps; then the longest and the largest shift, in prior standard deviations."""
_LEAST_SLOPE = 0.1
_MARGIN = 1.1
"""On the intervals, since the spreads are estimates themselves and the equations are linearised."""


class Posterior:
    """A plant's `shifts`, and the rest of its errors, given the runs `x` with the measurements `y`."""

    def __init__(self, prior: Prior, x: Array, y: Array, known: Array) -> None:
        self.prior, self.x, self.y, self.known, self.given = prior, x, y, known, ~np.isnan(y).ravel()
        self.unit, self._learned = np.array(prior.spreads["unit"]), prior.learned(x, known)
        reach = np.array(prior.spreads["shifts"])
        self.shifts = np.zeros(len(reach))
        self._linearise()
        self._weigh_scales()
        self._first = self._total(self.lasting, self.scattered), self.errors
        for _ in range(_STEPS if len(reach) else 0):
            weights = np.linalg.solve(self._total(self.lasting, self.scattered), self._unshifted)
            step = min(self.lasting, 1.0) * reach * (weights @ self.cells.slopes) - self.shifts
            step *= _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)
            self.shifts = (self.shifts + step).clip(-_FARTHEST, _FARTHEST)
            self._linearise()
        # The shifts are settled, and the other parts take up what they leave.
        rest = _scaled({**self._parts, "shifts": 0.0}, self.lasting, self.scattered)
        self._weights = np.linalg.solve(rest, self.errors)

    def line(self) -> tuple[Array, Array]:
        """Each target's slope and bias, to apply to the shifted model's values."""
        spreads, cells = self.prior.spreads, self.cells
        bias = self._pull("bias") @ cells.size * self.lasting
        tilt = self._pull("slope") @ cells.level * self.scattered / spreads["spread"]
        relative, centre = np.array([head.log_width for head in self.prior.heads]), np.array(spreads["centre"])
        slope = np.maximum(1 + tilt + relative * bias / np.where(relative, centre, 1.0), _LEAST_SLOPE)
        return slope, bias + (1 - slope) * centre

    def kernel_weights(self, part: str) -> Array:
        """(runs, targets): the weight of each run in the part "fuel" or "nearby"."""
        return (self._pull(part) @ np.eye(len(self.x))[self.cells.run]).T * self.scattered

    def held_out(self, samples: Array) -> Array:
        """(runs, targets): each value as predicted without its sample, by the model linearised before any run."""
        (total, errors), values = self._first, np.full(self.y.size, np.nan)
        precision, left = np.linalg.inv(total), np.empty(len(errors))
        weights = precision @ errors
        for sample in np.unique(samples):
            own = samples[self.cells.run] == sample
            left[own] = np.linalg.solve(precision[np.ix_(own, own)], weights[own])
        values[self.given] = left
        return self.y - values.reshape(self.y.shape) * self.unit

    def expected(self, x: Array) -> tuple[Array, Array]:
        """For each target: the expected RMSE on new runs like `x`, and the half-width of their 90% interval."""
        prior = self.prior
        values, slopes = prior.physical(x, self.shifts)
        values += prior.learned(x, np.full(len(x), not prior.new_plant))
        cells = prior.cells(x, values, slopes, len(self.x))
        between, own = covariances(prior.spreads, self.cells, cells), variances(prior.spreads, cells)
        likely = self._chances > 1e-3
        chances, left = self._chances[likely] / self._chances[likely].sum(), []
        for scales in self._scales[likely]:
            shared = _scaled(between, *scales)
            explained = (shared * np.linalg.solve(self._total(*scales), shared)).sum(axis=0)
            left.append(np.maximum(_scaled(own, *scales) - explained, 1e-12).reshape(values.shape))
        deviations = np.sqrt(left) * self.unit
        sizes = cells.size.reshape(values.shape) * prior.spreads["centre"]
        widths = [
            _half_width(deviations[:, :, t] / (sizes[:, t] if head.log_width else 1.0), chances)
            for t, head in enumerate(prior.heads)
        ]
        return np.sqrt(chances @ (deviations**2).mean(axis=1)), _MARGIN * np.array(widths)

    @property
    def _unshifted(self) -> Array:
        return self.errors + self.cells.slopes @ self.shifts

    def _linearise(self) -> None:
        values, slopes = self.prior.physical(self.x, self.shifts)
        values += self._learned
        self.cells = self.prior.cells(self.x, values, slopes).take(self.given)
        self.errors = ((self.y - values) / self.unit).ravel()[self.given]
        self._parts = covariances(self.prior.spreads, self.cells, self.cells)

    def _total(self, lasting: float, scattered: float) -> Array:
        return _scaled(self._parts, lasting, scattered)

    def _weigh_scales(self) -> None:
        self._scales, logs = np.array(list(product(_LASTING, _SCATTERED))), []
        for lasting, scattered in self._scales.tolist():
            factors = linalg.lu_factor(self._total(lasting, scattered).T, overwrite_a=True)
            misfit = self.errors @ linalg.lu_solve(factors, self.errors) + np.log(np.abs(factors[0].diagonal())).sum()
            logs.append(np.log(_LASTING[lasting] * _SCATTERED[scattered]) - misfit / 2)
        self._chances = special.softmax(logs)
        self.lasting, self.scattered = np.exp(self._chances @ np.log(self._scales))

    def _pull(self, part: str) -> Array:
        """(targets, cells): how far each cell pulls each target through this part."""
        return np.asarray(self.prior.spreads["parts"][part])[:, self.cells.target] * self._weights * self.unit[:, None]


def _scaled(parts: Mapping[str, Array | float], lasting: float, scattered: float) -> Array:
    """The sum of the parts. Shifts are not made larger, since the equations hold only so far."""
    factors = {"bias": lasting, "shifts": min(lasting, 1.0)}
    total = np.zeros(np.shape(parts["noise"]))
    for name, each in parts.items():
        total += factors.get(name, scattered) * each
    return total


def _half_width(deviations: Array, chances: Array) -> float:
    """For a mixture of normal errors, whose standard `deviations` are (scales, runs)."""

    def excess(width: float) -> float:
        return float(chances @ special.erf(width / deviations / np.sqrt(2)).mean(axis=1)) - COVERAGE

    return float(optimize.brentq(excess, 0.0, 2 * deviations.max(), xtol=1e-9 * deviations.max()))

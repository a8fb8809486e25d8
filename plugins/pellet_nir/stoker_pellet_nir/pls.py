"""PLS regression on pretreated spectra: one model a target."""

from typing import Any

import numpy as np

from stoker import Context, FormRegressor
from stoker.runtime.forms import Form
from stoker.runtime.parts import Array

from .latent import fit_pls, press
from .pretreatment import linear_form, pretreat

MOST_COMPONENTS = 20
_FOLDS = 10
_PARSIMONY = 1.02


def inner_folds(samples: Array, folds: int = _FOLDS) -> Array:
    """A fold for each row, with a sample's replicates together."""
    return np.unique(samples, return_inverse=True)[1] % folds


class PLS(FormRegressor):
    """With no `components`, the fewest whose cross-validated error is within 1% of the least."""

    multi_target = True

    def __init__(self, pretreatment: str = "raw", components: int | None = None) -> None:
        self.pretreatment = pretreatment
        self.components = components

    def fit_form(self, x: Array, y: Array, context: Context) -> Form:
        steps, z = pretreat(self.pretreatment, x)
        everything = np.arange(z.shape[1])
        return linear_form(steps, *self._calibrate(z, y, [everything] * y.shape[1], context))

    def describe(self) -> dict[str, Any]:
        return {"pretreatment": self.pretreatment, "by_target": self.calibrations_}

    def _calibrate(self, z: Array, y: Array, columns: list[Array], context: Context) -> tuple[Array, Array]:
        """Fit each target on its columns of the pretreated spectra; the other coefficients are zero."""
        coefficients, intercept = np.zeros((z.shape[1], y.shape[1])), np.zeros(y.shape[1])
        self.calibrations_: dict[str, dict[str, Any]] = {}
        for t, (target, used) in enumerate(zip(y.T, columns, strict=True)):
            seen = ~np.isnan(target)
            own, values = z[np.ix_(seen, used)], target[seen]
            count = self.components or _best_count(own, values, context.samples[seen])
            vip = np.zeros(z.shape[1])
            coefficients[used, t], intercept[t], vip[used], count = fit_pls(own, values, min(count, *own.shape))
            misses = values - own @ coefficients[used, t] - intercept[t]
            self.calibrations_[context.targets[t] if context.targets else f"y{t}"] = {
                "components": count,
                "r2_calibration": 1 - misses.var() / values.var() if values.var() else np.nan,
                "sec": float(np.sqrt(misses @ misses / max(len(values) - 1, 1))),
                "vip": vip,
            }
        return coefficients, intercept


def _best_count(x: Array, y: Array, samples: Array) -> int:
    errors = press(x[None], y[:, None], inner_folds(samples), min(MOST_COMPONENTS, *x.shape))[0, 0, 1:]
    return 1 + int(np.argmax(errors <= _PARSIMONY * errors.min()))

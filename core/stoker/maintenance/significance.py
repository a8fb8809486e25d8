"""The three tests of ISO 12099 for a validation set: of the bias, the slope and the standard error of prediction.

Each is at the 5% level, and `scores` has its `_p`, `_limit` and `_significant`. The bias is significant over t(n − 1) ×
SEP / √n, and the slope over t(n − 2) standard errors from 1. The SEP is significant over SECV × √F(n − 1, m − 1), for m
training samples. A bias or a slope is large if the error that it causes is over half the training's RMSE, and an SEP if
it is over 1.3 × SECV.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from stoker.evaluation.metrics import agreement
from stoker.maintenance.comparison import LEAST_BIAS, LEAST_SPREAD, Comparison

LEVEL = 0.05
TESTS = ("bias", "slope", "sep")
_FEWEST_SAMPLES = 3


class Outcome(NamedTuple):
    """The result of one test. It is significant if `p` is under `LEVEL`."""

    p: float
    limit: float
    """How far the bias may lie from 0, the slope from 1, or the SEP from 0, before it is significant."""
    matters: bool
    """Whether the departure is large beside the error that the model claims."""


def run_tests(compared: Comparison) -> dict[str, Outcome]:
    """Each test's outcome on the samples' means. `p` and `limit` are NaN where there is too little to test."""
    measured, predicted = compared.by_sample(compared.measured), compared.by_sample(compared.predicted)
    n, found, claims = len(measured), agreement(measured, predicted), compared.figures()
    if n < _FEWEST_SAMPLES:
        return dict.fromkeys(TESTS, Outcome(np.nan, np.nan, False))
    least, claimed, freedom = LEAST_BIAS * claims["claimed_rmse"], claims["claimed_sep"], compared.claimed_samples - 1
    residuals = measured - found["intercept"] - found["slope"] * predicted
    tilt, spread = found["slope"] - 1, predicted.std(ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope_error = np.sqrt(residuals @ residuals / (n - 2)) / (spread * np.sqrt(n - 1))
        return {
            "bias": _t_test(found["bias"], found["sep"] / np.sqrt(n), n - 1, abs(found["bias"]) > least),
            "slope": _t_test(tilt, slope_error, n - 2, abs(tilt) * spread > least),
            "sep": Outcome(
                float(special.fdtrc(n - 1, freedom, np.divide(found["sep"], claimed) ** 2)),
                float(claimed * np.sqrt(special.fdtri(n - 1, freedom, 1 - LEVEL))),
                found["sep"] > LEAST_SPREAD * claimed,
            ),
        }


def _t_test(departure: float, standard_error: float, freedom: int, matters: bool) -> Outcome:
    p = 2 * special.stdtr(freedom, -abs(np.divide(departure, standard_error)))
    return Outcome(float(p), float(special.stdtrit(freedom, 1 - LEVEL / 2) * standard_error), bool(matters))

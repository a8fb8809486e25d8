"""Learning a target from a related one too, for trials with `across_targets=True`.

The family first fits the related target, on all the training rows that have it. A multiple of that fit is the trend,
and a second fit learns what is left. Only the related target's *predictions* are used, so a new row need not have it.
"""

import numpy as np

from stoker.evaluation.compositions import spread
from stoker.runtime.parts import Array

_LEAST_ROWS = 5
_DOUBT = 0.01
"""The squared correlation that is assumed where too few rows have both targets."""
_TREND_SCALE = 10.0


def related_target(y: Array, target: int) -> int | None:
    """The other column of `y` with most to give: its rows, times its squared correlation with the `target`."""
    measured, gains = ~np.isnan(y), {}
    for other in np.flatnonzero(measured.sum(axis=0) >= _LEAST_ROWS).tolist():
        both = y[measured[:, target] & measured[:, other]][:, [target, other]]
        correlation = np.cov(both.T / spread(both)[:, None], ddof=0)[0, 1] if len(both) >= _LEAST_ROWS else 0.0
        gains[other] = measured[:, other].sum() * max(correlation**2, _DOUBT)
    gains.pop(target, None)
    return max(gains, key=gains.__getitem__, default=None)


def multiple_of(trend: Array, x: Array, y: Array) -> float:
    """How much of the `trend` is in `y`, beside slopes on `x` that the second fit can learn for itself."""
    from sklearn.linear_model import Ridge

    columns = np.column_stack([trend, x])
    factors = np.append(_TREND_SCALE, np.ones(x.shape[1])) / spread(columns)  # The trend's slope is hardly penalised.
    return float(Ridge(x.shape[1]).fit(columns * factors, y).coef_[0] * factors[0])

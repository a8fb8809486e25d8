"""Learning a target from a related one too, for trials with `across_targets=True`.

The family first fits the related target, on all the training rows that have it. A multiple of that fit is the trend,
and a second fit learns what is left. Only the related target's *predictions* are used, so a new row need not have it.
"""

import numpy as np

from stoker.families.ridge import ridge_path
from stoker.families.scaling import standardise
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
        correlation = standardise(both).apply(both).prod(axis=1).mean() if len(both) >= _LEAST_ROWS else 0.0
        gains[other] = measured[:, other].sum() * max(correlation**2, _DOUBT)
    gains.pop(target, None)
    return max(gains, key=gains.__getitem__, default=None)


def multiple_of(trend: Array, x: Array, y: Array) -> float:
    """How much of the `trend` is in `y`, beside slopes on `x` that the second fit can learn for itself."""
    columns = np.column_stack([trend, x])
    scale = standardise(columns)
    factors = scale.factor * np.append(_TREND_SCALE, np.ones(x.shape[1]))  # The trend's slope is hardly penalised.
    slopes = ridge_path((columns - scale.centre) * factors, y, np.ones(len(y)), np.array([x.shape[1] / len(y)]))[0]
    return float(slopes[0, 0] * factors[0])

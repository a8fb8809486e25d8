"""Half-widths of 90% intervals, from held-out residuals."""

import numpy as np

from stoker.ensemble.candidates import Candidates
from stoker.evaluation.splits import Fold
from stoker.runtime.blends import growth_factor
from stoker.runtime.parts import Array

COVERAGE = 0.9
_LEAST_SLOTS = 12
_PROPORTIONAL_SHARES = np.linspace(0.0, 0.95, 20)
_PULL_OF_SKEW = 5.0


def conformal_width(errors: Array, units: Array) -> float:
    """The absolute error that 90% of new rows stay under.

    The level is raised as for a conformal interval. Errors within a unit go together, so the count that it uses lies
    between the number of units and the number of rows.
    """
    level = COVERAGE * (1 + 1 / np.sqrt(len(errors) * len(np.unique(units))))
    return float(np.quantile(errors, min(level, 1.0), method="higher") * max(level, 1.0))


def fit_growth(values: Array, errors: Array, units: Array) -> tuple[float, float]:
    """`Head.growth` for an amount, from its held-out `values` and their absolute `errors`; 1 at the mean value.

    Part of an error is constant, and the rest is proportional to the value. That share is the likeliest for Laplace
    errors. A few dozen samples tell little about it, so it starts from the values' skewness.
    """
    values = np.maximum(values, 0.0)
    if len(values) < _LEAST_SLOTS or not errors.any() or np.ptp(values) <= 1e-9 * values.max():
        return 1.0, 0.0
    shares = _PROPORTIONAL_SHARES
    factors = 1 - shares[:, None] + np.outer(shares, values / values.mean())
    misfit = len(np.unique(units)) * (np.log(factors).mean(axis=1) + np.log((errors / factors).mean(axis=1)))
    skew = np.mean(((values - values.mean()) / values.std()) ** 3)
    share = shares[np.argmin(misfit + _PULL_OF_SKEW * (shares - np.clip(skew, 0.0, 0.9)) ** 2)]
    return float(1 - share), float(share / values.mean())


class Calibration:
    """One target's held-out residuals, by blend and by the inputs that were left out.

    With `may_grow`, the interval of a target that is never negative follows its level.
    """

    def __init__(self, candidates: Candidates, values: Array, may_grow: bool = False) -> None:
        self.candidates, truth, schemes = candidates, candidates.truth, candidates.plan.schemes
        with np.errstate(all="ignore"):
            self._errors = np.abs(np.log(truth / values) if candidates.log else truth - values)
        self.growth = (1.0, 0.0)
        if may_grow and not candidates.log and np.nanmin(candidates.y) >= 0:
            slots = candidates.selection_slots("known")
            self.growth = fit_growth(values[slots], self._errors[slots], candidates.samples[slots])
            self._errors /= growth_factor(self.growth, values)
        self._slots = {
            name: np.concatenate([fold.split.slots for fold in schemes[name]]) for name in schemes if schemes[name]
        }

    def width(self, blend: str, pattern: int = -1, fold: Fold | None = None) -> float:
        """For the final model, or for a fold from the other rows. An unseen feedstock's is never the narrower."""
        return max(self._width(each, pattern, fold) for each in {"known", blend})

    def _width(self, blend: str, pattern: int, fold: Fold | None) -> float:
        candidates, scheme = self.candidates, self.candidates.blend_scheme[blend]
        slots = self._slots[scheme][candidates.plan.pattern[self._slots[scheme]] == pattern]
        slots = candidates.of_blend(candidates.apart_from(slots, fold), blend)
        if blend == "known" and len(near := slots[candidates.plan.explored[slots] >= 0.5]) >= _LEAST_SLOTS:
            slots = near  # The others get a wider interval.
        units = candidates.groups if scheme == "groups" else candidates.samples
        return conformal_width(self._errors[slots], units[slots]) if len(slots) else np.inf

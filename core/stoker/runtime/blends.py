"""How members' predictions become one value and one interval for each target."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .columns import Column
from .forms import Form
from .parts import Array, Part


class Member(Part, kind="member"):
    """One fitted candidate; its form's outputs are its `targets`, in that order."""

    family: str
    targets: Sequence[str]
    params: Mapping[str, Any]
    form: Form
    details: Mapping[str, Any]
    """What the estimator's `describe` returned: an equation, chosen bands, a convergence curve."""


class Blend(Part, kind="blend"):
    """Weights on members, and the half-widths of the 90% interval that `scheme` earned for them."""

    scheme: str
    members: Sequence[int]
    weights: Array
    width: float
    gap_widths: Array
    """The half-width with each of the predictor's `gap_patterns` left out."""
    offset: float = 0.0


class Head(Part, kind="head"):
    """One target: a blend for rows of a known feedstock, and one for all other rows."""

    column: Column
    known: Blend
    unseen: Blend
    limits: Sequence[float]
    """Each member is held between these before blending, so that none can run away."""
    log_width: bool = False
    """Whether half-widths apply to the logarithm, so that the interval grows with the value."""

    def interval(self, values: Array, widths: Array) -> tuple[Array, Array]:
        if self.log_width:
            low, high = values * np.exp(-widths), values * np.exp(widths)
        else:
            low, high = values - widths, values + widths
        least, most = self.column.bounds
        return low.clip(least, most), high.clip(least, most)


class Total(Part, kind="total"):
    """Targets that sum to a constant; the least certain take most of the correction."""

    targets: Array
    total: float
    shares: Array

    def close(self, values: Array) -> Array:
        """(rows, all targets) with these targets summing to the total, none below zero."""
        parts = values[:, self.targets]
        parts = np.maximum(parts + (self.total - parts.sum(axis=1, keepdims=True)) * self.shares, 0.0)
        closed = values.copy()
        closed[:, self.targets] = parts * (self.total / parts.sum(axis=1, keepdims=True))
        return closed

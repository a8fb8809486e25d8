"""How members' predictions become one value and one interval for each target."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .columns import Column
from .forms import Form
from .parts import Array, Part, parts_of


class Member(Part, kind="member"):
    """One fitted candidate; its form's outputs are its `targets`, in that order."""

    family: str
    targets: Sequence[str]
    params: Mapping[str, Any]
    form: Form
    details: Mapping[str, Any]
    """What the estimator's `describe` returned: an equation, chosen bands, a convergence curve."""

    def __post_init__(self) -> None:
        for part in parts_of(self.form):
            part.stored()  # A form that cannot be traced fails when it is fitted, and not when the model is saved.


class Blend(Part, kind="blend"):
    """Weights on members, and the half-widths of their 90% interval, as the validation `scheme` measured them."""

    scheme: str
    members: Sequence[int]
    """Positions among the predictor's members."""
    weights: Array
    width: float
    gap_widths: Array
    """The half-width with each of the predictor's `gap_patterns` left out."""
    offset: float = 0.0
    """What is added to the weighted sum."""


class Head(Part, kind="head"):
    """One target: a blend for rows of a known feedstock, and one for all other rows."""

    column: Column
    known: Blend
    unseen: Blend
    limits: Sequence[float]
    """Each member is held between these before blending, so that one wild prediction cannot dominate."""
    log_width: bool = False
    """Whether half-widths apply to the logarithm, so that the interval grows with the value."""
    growth: Sequence[float] = (1.0, 0.0)
    """Otherwise, half-widths are multiplied by the first number plus the second times the value."""

    @cached_property
    def has_two_blends(self) -> bool:
        """Whether a known feedstock gets other members, weights or an offset than an unseen one."""
        return len({(*blend.members, *blend.weights, blend.offset) for blend in (self.known, self.unseen)}) > 1

    def blended(self, blend: Blend, outputs: Array) -> Array:
        """(rows,) from the outputs of the blend's members, (rows, members)."""
        held = outputs.clip(self.limits[0], self.limits[1])
        # A matrix product with one column is slow.
        return (held @ blend.weights if len(blend.weights) > 1 else held[:, 0] * blend.weights[0]) + blend.offset

    def width(self, explored: Array, pattern: int | None = None) -> Array:
        """Half-widths for these `explored` shares, without the inputs of one of the predictor's `gap_patterns`."""
        known, unseen = (b.width if pattern is None else b.gap_widths[pattern] for b in (self.known, self.unseen))
        return mixed(explored, float(known), float(unseen))

    def interval(self, values: Array, widths: Array) -> tuple[Array, Array]:
        """The low and the high ends for these half-widths, within the target's bounds."""
        if self.log_width:
            factors = np.exp(widths)
            low, high = values / factors, values * factors
        else:
            widths = widths * growth_factor(self.growth, values) if self.growth[1] else widths
            low, high = values - widths, values + widths
        least, most = self.column.bounds
        return low.clip(least, most), high.clip(least, most)


def growth_factor(growth: Sequence[float], values: Array) -> Array:
    """What a `Head`'s half-widths are multiplied by at these `values`."""
    return growth[0] + growth[1] * np.maximum(values, 0.0)


def mixed(share: Array, known: Any, unseen: Any) -> Array:
    """`share` of `known` plus the rest of `unseen`. One that has no share may be infinite or undefined."""
    if isinstance(known, float) and isinstance(share, np.ndarray) and math.isfinite(known + unseen):
        return share * known + (1 - share) * unseen if known != unseen else np.full(share.shape, known)
    with np.errstate(invalid="ignore"):
        return np.where(share >= 1, known, np.where(share <= 0, unseen, share * known + (1 - share) * unseen))

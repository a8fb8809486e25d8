"""What ties a model's targets together: bounds, sums and formulas."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .columns import Column
from .formula import defined, evaluate
from .operations import named
from .parts import Array, Part
from .rows import outer, stacked


class Total(Part, kind="total"):
    """Targets that sum to a constant; the least certain take most of the correction."""

    targets: Array
    """Positions among the predictor's heads."""
    total: float
    shares: Array
    """How the shortfall is shared out. A target with no share keeps its value, and so its declared directions."""
    at_most: bool = False
    """Whether a smaller sum is left as it is."""

    def moved(self, targets: Sequence[Column]) -> list[int]:
        """The positions of the targets that `close` can change."""
        return list(self.targets)

    def close(self, values: Array, targets: Sequence[Column], inputs: Mapping[str, Any]) -> Array:
        """(rows, all `targets`) with these targets summing to the total, none below zero."""
        names, free = [targets[t].name for t in self.targets], self.shares > 0
        parts = named(values[:, self.targets], [f"{name} open" for name in names])
        total = named(np.minimum(parts.sum(axis=1), self.total), "total") if self.at_most else self.total
        shortfall = named(total - parts.sum(axis=1), "shortfall")
        parts = named(np.maximum(parts + outer(shortfall, self.shares), 0.0), [f"{name} shared" for name in names])
        if not free.all():
            room = np.maximum(total - parts @ (1.0 * ~free), 0.0)
            parts = parts * np.where(free, named(_ratio(room, parts @ (1.0 * free)), "free closure")[:, None], 1.0)
        closure = named(_ratio(total, parts.sum(axis=1)) if self.at_most else total / parts.sum(axis=1), "closure")
        return _with_columns(values, self.targets, parts * closure[:, None], len(targets))


class Identity(Part, kind="identity"):
    """A target that equals a formula of other targets and inputs. A row that lacks one keeps its own value."""

    targets: Array
    """The target, then those that the formula reads."""
    formula: str
    """It reads and gives the process's declared units."""
    constants: Mapping[str, float]
    """The inputs that it reads and that never varied in training."""
    at_least: bool = False
    """Whether a greater value is left as it is."""
    slack: str = ""
    """A target that the formula is linear in. It gives way where the first must not move, as at a bound."""
    keeps_own: bool = False
    """Whether the first target keeps its own value, and so its directions, while `slack` gives way."""

    def moved(self, targets: Sequence[Column]) -> list[int]:
        """The positions of the targets that `close` can change: the first, then any `slack`."""
        return [int(self.targets[0]), *(int(t) for t in self.targets if targets[t].name == self.slack)]

    def close(self, values: Array, targets: Sequence[Column], inputs: Mapping[str, Any]) -> Array:
        """(rows, all `targets`) that obey the formula. `inputs` are in their declared units, with NaN for a gap."""
        first, *slack = self.moved(targets)
        column, own = targets[first], named(values[:, first], f"{targets[first].name} own")
        given = {targets[t].name: in_declared_unit(targets[t], values[:, t]) for t in self.targets[1:]}
        given = {**inputs, **self.constants, **given}

        def result(**changed: Any) -> Any:
            value, (scale, offset) = evaluate(self.formula, given | changed), column.to_declared
            return value if (scale, offset) == (1, 0) else (value - offset) / scale

        found = named(result(), f"{column.name} by formula")
        for t in slack:
            miss = (own if self.keeps_own else found.clip(*column.bounds)) - found
            slope = result(**{self.slack: given[self.slack] + targets[t].to_declared[0]}) - found
            moved = values[:, t] + defined((np.minimum(miss, 0.0) if self.at_least else miss) / slope, 0.0)
            moved = named(moved.clip(*targets[t].bounds), f"{self.slack} balanced")
            values = _with_columns(values, [t], moved[:, None], len(targets))
            found = result(**{self.slack: in_declared_unit(targets[t], moved)})
        found = defined(found, own)
        found = np.maximum(found, own) if self.at_least else found
        return _with_columns(values, [first], found.clip(*column.bounds)[:, None], len(targets))


def settle(
    values: Array, targets: Sequence[Column], totals: Sequence[Total | Identity], inputs: Mapping[str, Any]
) -> Array:
    """Hold blended `values` within their bounds, then make them obey each sum and formula in turn."""
    low, high = np.transpose([column.bounds for column in targets])
    values = values.clip(low, high)
    with np.errstate(all="ignore"):
        for total in totals:
            values = total.close(values, targets, inputs)
    return values


def declared_inputs(columns: Sequence[Column], x: Iterable[Any]) -> dict[str, Any]:
    """The `inputs` of `settle`, from the values of each of these `columns`."""
    return {column.name: in_declared_unit(column, values) for column, values in zip(columns, x, strict=False)}


def in_declared_unit(column: Column, values: Any) -> Any:
    """A column's values in the unit that formulas expect."""
    scale, offset = column.to_declared
    return values if (scale, offset) == (1, 0) else values * scale + offset


def _ratio(a: Any, b: Array) -> Any:
    return a / np.maximum(b, 1e-12)


def _with_columns(values: Array, positions: Sequence[int] | Array, columns: Array, count: int) -> Array:
    order = np.arange(count)
    order[positions] = count + np.arange(len(positions))
    return stacked([values, columns])[:, order]

"""The inputs that a search may change, and how far."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stoker.decisions.goals import Constraint, Texts, as_list, find_column, look_up, read_number
from stoker.model.columns import analysis_mask, declares_roles
from stoker.model.training_rows import usual_range
from stoker.runtime import Array, Column, Predictor, StokerError
from stoker.runtime.texts import label_key

Vary = Texts | Mapping[str, Any]
"""Names, or for each name None, a `(low, high)` tuple, a list of levels, or the text "low:high" or "a,b,c"."""

_STEPS_ACROSS = 200
_OVERSHOOT = 0.15
_MOST_LEVELS = 12
_COUNT_WORDS = re.compile(r"#|\b(?:number|num|n|no|nr|count|counts|pcs|pieces|times|on off|0 1|switch)\b")
_MEASURE_WORDS = re.compile(
    r"\b(?:t|temp|temperature|time|duration|hours|minutes|seconds|p|pressure|ph|ratio|rate|speed|flow|to|per|"
    r"fraction|share|percent|content|concentration|dose|loading|mass|weight|size|length|diameter|power)\b"
)


@dataclass(frozen=True)
class Setting:
    """An input and its position `j`, with its range or its levels."""

    j: int
    column: Column
    low: float
    high: float
    levels: Sequence[float] = ()
    remark: str = ""
    whole: bool = False
    """Whether it is a count or a switch, which can be any whole number in its range."""

    @property
    def step(self) -> float:
        return 1.0 if self.whole else rounding_step(self.low, self.high)

    def at(self, share: Array) -> Array:
        """The values at shares from 0 to 1, rounded as an operator would set them."""
        if self.levels:
            return np.array(self.levels)[np.minimum((share * len(self.levels)).astype(int), len(self.levels) - 1)]
        values = self.low + share * (self.high - self.low)
        if self.high > self.low:
            values = values.round(-round(math.log10(self.step)))
        return np.where(share <= 0, self.low, np.where(share >= 1, self.high, values.clip(self.low, self.high)))

    def share_of(self, values: Array) -> Array:
        if self.levels:
            return (np.abs(values[:, None] - self.levels).argmin(axis=1) + 0.5) / len(self.levels)
        return np.nan_to_num((values - self.low) / (self.high - self.low or 1.0), nan=0.5).clip(0, 1)

    @property
    def extrapolates(self) -> bool:
        return self.column.categories is None and (self.low < self.column.span[0] or self.high > self.column.span[1])

    def within_training(self) -> "Setting":
        """Cut to the training range, unless nothing would be left."""
        low, high = max(self.low, self.column.span[0]), min(self.high, self.column.span[1])
        levels = [level for level in self.levels if low <= level <= high]
        keep = not self.extrapolates or low > high or (self.levels and not levels)
        return self if keep else replace(self, low=low, high=high, levels=levels)


def rounding_step(low: float, high: float) -> float:
    """The power of ten to which an operator would set a value in this range."""
    return 10.0 ** math.floor(math.log10((high - low) / _STEPS_ACROSS)) if 0 < high - low < math.inf else 1e-6


def is_count(column: Column, values: Array) -> bool:
    """Whether an input counts things or is a switch: its training `values` are whole, and it measures nothing.

    Whole values alone prove little, since people set temperatures and times to round numbers.
    """
    values = values[~np.isnan(values)]
    if column.categories is not None or (values != values.round()).any():
        return False
    name, unit = (re.sub(r"[^\w#]+|_", " ", text).strip().casefold() for text in (column.name, column.unit))
    if _COUNT_WORDS.search(unit) and (unit, column.unit) != ("n", "N"):
        return True
    switch = set(values) <= {-1, 0, 1} and not column.spellings
    plain = not unit and column.unit != "%"
    return plain and (switch or bool(_COUNT_WORDS.search(name)) or not _MEASURE_WORDS.search(name))


def latin_hypercube(count: int, dimensions: int, random: np.random.Generator, to_edges: bool = True) -> Array:
    """(count, dimensions) shares. With `to_edges`, some lie at the ends of the ranges, where optima often are."""
    strata = random.permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1).T
    shares = (strata + random.random(strata.shape)) / count
    return (shares * (1 + 2 * _OVERSHOOT) - _OVERSHOOT).clip(0, 1) if to_edges else shares


def of_feedstock(model: Predictor) -> Array:
    """A mask of the inputs that come with the feedstock."""
    return analysis_mask(model) | [column.role == "feedstock" for column in model.inputs]


def read_value(column: Column, typed: Any) -> float:
    """A number, or a label's code."""
    if column.categories is None:
        value = read_number(typed, column.name, column.unit)
        if not column.bounds[0] <= value <= column.bounds[1]:
            possible = f"{column.bounds[0]:g} to {column.bounds[1]:g}"
            raise StokerError(f"{column.name} {value:g} is impossible. Give {column.label} from {possible}.")
        return value
    for same in (str, lambda label: label_key(str(label))):
        if same(typed) in (labels := [same(label) for label in column.categories]):
            return labels.index(same(typed))
    raise StokerError(f"{column.name} {typed!r} was not in training. Choose from: {', '.join(column.categories)}.")


def describe_value(column: Column, value: float) -> str:
    if np.isnan(value):
        return f"no {column.name}"
    return f"{column.name} {column.categories[int(value)] if column.categories else f'{value:g} {column.unit}'}".strip()


def read_values(model: Predictor, given: Mapping[str, Any] | None) -> dict[int, float]:
    """By the input's position."""
    columns = [(find_column(model.inputs, name), value) for name, value in (given or {}).items()]
    return {model.inputs.index(column): read_value(column, value) for column, value in columns}


def choose_settings(
    model: Predictor, vary: Vary, fixed: Mapping[int, float], constraints: Sequence[Constraint]
) -> list[Setting]:
    """Those named, or else every input of the operator's that varied in training and is not fixed."""
    if isinstance(vary, Mapping):
        named = list(vary.items())
    else:
        named = [
            (typed, None) if "=" not in typed or look_up(model.inputs, typed) else typed.rpartition("=")[::2]
            for typed in as_list(vary)
        ]
    if named:
        settings = {(s := _setting(model, find_column(model.inputs, name), extent)).j: s for name, extent in named}
        if both := [model.inputs[j].name for j in settings if j in fixed]:
            raise StokerError(f"{both[0]} is both set and varied. Leave it out of --set or of --vary.")
    elif not declares_roles(model):
        names = ", ".join(column.name for column in model.inputs)
        raise StokerError(f"Say which inputs can be set, with --vary NAME for each. The inputs are: {names}.")
    else:
        held = of_feedstock(model) | [
            c.name in model.record.get("starter", {}).get("assumed", ()) for c in model.inputs
        ]
        free = [column for j, column in enumerate(model.inputs) if j not in fixed and not held[j]]
        settings = {s.j: s for column in free if (s := _setting(model, column, None)).high > s.low}
    if not settings:
        raise StokerError("No setting is left to vary. Name one with --vary, or fix fewer with --set.")
    return [_counted(model, _narrowed(setting, constraints)) for setting in settings.values()]


def _setting(model: Predictor, column: Column, extent: Any) -> Setting:
    j = model.inputs.index(column)
    if isinstance(extent, str):
        whole_label = extent.strip() in (column.categories or ())
        ranged = column.categories is None and ":" in extent
        extent = [extent.strip()] if whole_label else tuple(extent.split(":", 1)) if ranged else extent.split(",")
    if extent is None and column.categories is None:
        low, high = usual_range(model.evidence.x[:, j])
        remark = (
            f"{column.name} is varied from {low:g} to {high:g}, leaving out a few far training values. "
            f"For the whole range, give --vary {column.name}={column.span[0]:g}:{column.span[1]:g}."
        )
        cut = "starter" not in model.record and (low > column.span[0] or high < column.span[1])
        return Setting(j, column, low, high, remark=remark if cut else "")
    if extent is None:
        extent = column.categories
    elif isinstance(extent, tuple) and len(extent) == 2 and column.categories is None:
        low, high = (read_value(column, end) for end in extent)
        if low > high:
            raise StokerError(f"The range of {column.name} runs from {low:g} down to {high:g}. Give the least first.")
        return Setting(j, column, low, high)
    levels = sorted({read_value(column, level) for level in np.atleast_1d(np.array(extent, dtype=object))})
    if not levels:
        raise StokerError(f"The list of levels for {column.name} is empty. Give at least one.")
    return Setting(j, column, levels[0], levels[-1], levels)


def _narrowed(setting: Setting, constraints: Sequence[Constraint]) -> Setting:
    """A limit on the setting itself shortens its range, so that the search can land exactly on it."""
    limits = [c for c in constraints if not c.quantity.formula and c.quantity.name == setting.column.name]
    low = max([setting.low, *(c.limit for c in limits if c.sign > 0)])
    high = min([setting.high, *(c.limit for c in limits if c.sign < 0)])
    return setting if setting.levels or low > high else replace(setting, low=low, high=high)


def _counted(model: Predictor, setting: Setting) -> Setting:
    """A count or a switch takes whole values, unless the user listed its levels."""
    values, low, high = model.evidence.x[:, setting.j], math.ceil(setting.low), math.floor(setting.high)
    if setting.levels or not is_count(setting.column, values):
        return setting
    if low > high:
        name = setting.column.name
        raise StokerError(f"{name} is a whole number, and none lies from {setting.low:g} to {setting.high:g}.")
    if set(values[~np.isnan(values)]) == {-1, 1} and (low, high) == (-1, 1):
        return replace(setting, levels=[-1.0, 1.0])
    levels = np.arange(low, high + 1.0).tolist() if high - low < _MOST_LEVELS else ()
    return replace(setting, low=float(low), high=float(high), levels=levels, whole=True)

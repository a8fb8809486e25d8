"""A family's search space for one job, with the process's and the user's changes."""

from collections.abc import Mapping, Sequence
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from stoker.declare.family import ENGINE_PARAMETERS, IMPUTING, Family, Shape, for_shape
from stoker.declare.process import Process
from stoker.runtime import StokerError

Distributions = dict[str, BaseDistribution]


def resolve_space(family: Family, process: Process, shape: Shape, changes: Mapping[str, Any]) -> Distributions:
    space = dict(for_shape(family.space, shape)) | dict(for_shape(process.spaces.get(family.name, {}), shape))
    space |= {name: as_distribution(value) for name, value in changes.items()}
    check_conditions(family, space)
    if "imputing" in space and not set(values_of(space["imputing"]) or [None]) <= set(IMPUTING):
        raise StokerError(f"In the family {family.name}, imputing must be {' or '.join(IMPUTING)}.")
    if not shape.other_rows and "across_targets" in changes:
        raise StokerError(
            f"across_targets does not apply to {family.name} here. "
            "It needs a table with several targets, and a family that fits one target at a time."
        )
    return {name: each for name, each in space.items() if name != "across_targets" or shape.other_rows}


def check_conditions(family: Family, space: Mapping[str, Any]) -> None:
    """Refuse a condition on a parameter that is not drawn before the one that it governs."""
    for position, name in enumerate(space):
        for other, values in family.conditions.get(name, {}).items():
            if not isinstance(values, list | tuple | set | range):
                raise StokerError(f"In the family {family.name}, the condition on {other} must be a list of values.")
            if other not in list(space)[:position]:
                raise StokerError(
                    f"In the family {family.name}, {name} has a condition on {other!r}. "
                    f"Put {other} before {name} in the space."
                )


def check_changes(families: Sequence[Family], changes: Mapping[str, Mapping[str, Any]]) -> None:
    """Refuse a change to a family that is not searched, or to a parameter that it does not have."""
    by_name = {family.name: family for family in families}
    for name, params in changes.items():
        if name not in by_name:
            raise StokerError(f"A search space is given for {name!r}, but the families are {', '.join(by_name)}.")
        known = [*by_name[name].build({}, 0).get_params(), *ENGINE_PARAMETERS]
        for param in params:
            if param not in known:
                raise StokerError(f"The family {name} has no parameter {param!r}. It has: {', '.join(known)}.")


def as_distribution(value: Any) -> BaseDistribution:
    """A distribution as it is, a list as its choices, `{"low", "high", "log", "step"}` as a range, or one value."""
    if isinstance(value, BaseDistribution):
        return value
    try:
        if isinstance(value, Mapping):
            whole = isinstance(value["low"], int) and isinstance(value["high"], int)
            return (IntDistribution if whole else FloatDistribution)(**value)
        return CategoricalDistribution(list(value) if isinstance(value, list | tuple | range) else [value])
    except (KeyError, TypeError, ValueError) as error:
        raise StokerError(
            f"{value!r} is not a search space ({error}). Give a value, a list, or low and high."
        ) from error


def as_plain(distribution: BaseDistribution) -> Any:
    """The JSON spelling that `as_distribution` reads."""
    if isinstance(distribution, IntDistribution | FloatDistribution):
        return {name: getattr(distribution, name) for name in ("low", "high", "log", "step")}
    return list(values_of(distribution) or ())


def describe(distribution: BaseDistribution, condition: Mapping[str, Sequence[Any]]) -> str:
    plain = as_plain(distribution)
    clauses = " and ".join(f"{name} is {' or '.join(map(str, values))}" for name, values in condition.items())
    when = f" if {clauses}" if clauses else ""
    if isinstance(plain, list):
        return ", ".join(map(str, plain)) + when
    return f"{plain['low']:g} to {plain['high']:g}{' (log)' if plain['log'] else ''}{when}"


def contains(distribution: BaseDistribution, value: Any) -> bool:
    if isinstance(distribution, FloatDistribution) and not distribution.step:
        return isinstance(value, int | float) and distribution.low <= value <= distribution.high
    return value in (values_of(distribution) or ())


def values_of(distribution: Any) -> Sequence[Any] | None:
    """All the values that a distribution can take, or None if it is continuous."""
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices
    if isinstance(distribution, IntDistribution):
        return range(distribution.low, distribution.high + 1, distribution.step)
    if distribution.single():
        return [distribution.low]
    if not distribution.step:
        return None
    steps = round((distribution.high - distribution.low) / distribution.step)
    return [min(distribution.low + k * distribution.step, distribution.high) for k in range(steps + 1)]

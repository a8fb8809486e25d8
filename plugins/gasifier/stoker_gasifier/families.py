"""The gasifier's families."""

from functools import partial
from math import comb
from typing import Any

from stoker import Family, Shape
from stoker.families import mechanistic_family

# The search holds a square of the terms for each fold, and a few copies of the table of rows by terms.
MOST_CANDIDATES = 1250
MOST_CELLS = 25_000_000


def _linear_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution

    return {"refit": CategoricalDistribution(["cv", 1.0])}


def _quadratic_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution

    return _linear_space(shape) | {"centre": CategoricalDistribution([False, True])}


def _too_large(degree: int, shape: Shape) -> str | None:
    terms = comb(shape.columns + degree, degree) - 1
    limit = min(MOST_CANDIDATES, MOST_CELLS // max(shape.rows, 1))
    if terms <= limit:
        return None
    return (
        f"{shape.columns:,} input columns give up to {terms:,} terms, "
        f"and with {shape.rows:,} rows it chooses among at most {limit:,}"
    )


_equation = partial(Family, plain=True, leaderboard=["terms"])

LINEAR = _equation(
    "linear",
    "stoker_gasifier.estimators:FullLinear",
    summary="Least squares on every input",
    trials=1,
)
LASSO_LINEAR = _equation(
    "lasso_linear",
    "stoker_gasifier.estimators:LassoLinear",
    _linear_space,
    summary="A linear equation in the inputs that the LASSO keeps",
    starts=[{"refit": "cv"}],
    trials=1,
    unsuited=partial(_too_large, 1),
)
LASSO_QUADRATIC = _equation(
    "lasso_quadratic",
    "stoker_gasifier.estimators:LassoQuadratic",
    _quadratic_space,
    summary="An equation in the inputs, squares and products that the LASSO keeps",
    starts=[{"refit": "cv", "centre": False}, {"refit": "cv", "centre": True}],
    trials=2,
    unsuited=partial(_too_large, 2),
)


EQUILIBRIUM = mechanistic_family(
    "equilibrium",
    "stoker_gasifier.equilibrium:Equilibrium",
    summary="Element balances with the shift and methane equilibria, and fitted corrections",
    # The priors suit a new reactor. One gasifier's own runs can move the constants further.
    starts=[{"freedom": 1.0}, {"freedom": 3.0}],
    trials=2,
    targets=("h2", "co", "co2", "ch4", "n2", "gas_yield", "gas_fuel_ratio", "gas_lhv", "cold_gas_efficiency"),
)

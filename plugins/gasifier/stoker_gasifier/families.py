"""The gasifier's families."""

from functools import partial
from typing import Any

from stoker import Family, Shape


def _linear_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution

    return {"refit": CategoricalDistribution(["cv", 1.0])}


def _quadratic_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution

    return _linear_space(shape) | {"centre": CategoricalDistribution([False, True])}


def _too_wide(limit: int, shape: Shape) -> str | None:
    if shape.columns <= limit:
        return None
    return f"{shape.columns:,} input columns give too many terms to choose from; it takes up to {limit:,}"


LINEAR = Family(
    "linear",
    "stoker_gasifier.estimators:FullLinear",
    summary="Least squares on every input",
    trials=1,
    plain=True,
)
LASSO_LINEAR = Family(
    "lasso_linear",
    "stoker_gasifier.estimators:LassoLinear",
    _linear_space,
    summary="A linear equation in the inputs that the LASSO keeps",
    starts=[{"refit": "cv"}],
    trials=1,
    plain=True,
    unsuited=partial(_too_wide, 1200),
)
LASSO_QUADRATIC = Family(
    "lasso_quadratic",
    "stoker_gasifier.estimators:LassoQuadratic",
    _quadratic_space,
    summary="An equation in the inputs, squares and products that the LASSO keeps",
    starts=[{"refit": "cv", "centre": False}, {"refit": "cv", "centre": True}],
    trials=2,
    plain=True,
    unsuited=partial(_too_wide, 30),
)

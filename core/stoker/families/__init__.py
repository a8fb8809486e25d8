"""The general families, which any process can use."""

from dataclasses import replace
from functools import partial
from typing import Any

from stoker.declare.family import IMPUTING, Family, Shape
from stoker.declare.hookspecs import hookimpl

STOKER_API = 1

_ENGINE_CHOICES: dict[str, Any] = {"plain": (False, True), "imputing": IMPUTING, "across_targets": (False, True)}
_USUAL_PROCESS = {"freedom": 1.0, "tolerance": 3.0, "kernel": "rough", "skew": 0.0}
# The Gaussian process has most of a blend's weight, so its first further trials each change one choice that matters.
_PROCESS_CHANGES: list[dict[str, Any]] = [
    {"plain": True},
    {"plain": True, "skew": -1.5},
    {"plain": True, "skew": 1.5},
    {"plain": True, "freedom": 2.2},
    {"freedom": 0.3},
]


@hookimpl
def stoker_families() -> list[Family]:
    return [
        Family(
            "ridge",
            "stoker.families.ridge:RobustRidge",
            _ridge_space,
            summary="Ridge regression that gives outliers less weight",
            starts=partial(_starts, [{"tolerance": 2.0, "curved": curved} for curved in (False, True)], []),
            trials=2,
            trust=(1.0, 6.0),
        ),
        Family(
            "gaussian_process",
            "stoker.families.gaussian_process:GaussianProcess",
            _gaussian_process_space,
            summary="A smooth trend, plus an offset and a deviation for each feedstock and study",
            starts=partial(_starts, [_USUAL_PROCESS], _PROCESS_CHANGES),
            trials=1,
            trust=(20.0, 7.0),
        ),
        Family(
            "extra_trees",
            "stoker.families.trees:ExtraTrees",
            _extra_trees_space,
            summary="Extremely randomised trees; the safest on unseen feedstocks",
            starts=partial(_starts, [{"feature_share": 0.7, "group_share": 0.7, "leaf_rows": 1}], []),
            trials=1,
            trust=(2.0, 12.0),
        ),
        Family(
            "boosted_trees",
            "stoker.families.trees:BoostedTrees",
            _boosted_trees_space,
            summary="Gradient boosting of small randomised trees",
            starts=partial(_starts, [{"depth": 6, "learning_rate": 0.09, "feature_share": 0.8}], []),
            trials=1,
            trust=(5.0, 2.0),
        ),
    ]


def mechanistic_family(name: str, estimator: str, **declared: Any) -> Family:
    """The family of a `MechanisticRegressor`. Its `freedom` is searched, and it is trusted most on unseen feedstocks.

    Args:
        name: The family's name.
        estimator: The subclass, as "module:Class".
        **declared: Further fields of `Family`, such as `summary` and `targets`.
    """
    usual: dict[str, Any] = {"starts": [{"freedom": 1.0}], "trials": 1, "tuned_trials": 6, "trust": (1.0, 12.0)}
    return Family(name, estimator, _mechanistic_space, multi_target=True, plain=True, **usual | declared)


def _mechanistic_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import FloatDistribution

    return {"freedom": FloatDistribution(0.25, 4.0, log=True)}


def _ridge_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    tolerance = FloatDistribution(1.0, 5.0, log=True)
    engine = _engine_space(replace(shape, gaps=False))  # Imputing would clutter its printed equation.
    return {"tolerance": tolerance, "curved": CategoricalDistribution([False, True]), **engine}


def _gaussian_process_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    return {
        "freedom": FloatDistribution(0.2, 3.0, log=True),
        "tolerance": FloatDistribution(2.5, 8.0, log=True),
        "kernel": CategoricalDistribution(["rough", "matern32", "rbf"]),
        "skew": FloatDistribution(-2.0, 2.0),
        **_engine_space(shape),
    }


def _extra_trees_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import FloatDistribution, IntDistribution

    return {
        "feature_share": FloatDistribution(0.3, 1.0),
        "group_share": FloatDistribution(0.4, 1.0),
        "leaf_rows": IntDistribution(1, max(2, min(20, shape.samples // 15)), log=True),
        **_engine_space(shape),
    }


def _boosted_trees_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import FloatDistribution, IntDistribution

    return {
        "depth": IntDistribution(2, 8),
        "learning_rate": FloatDistribution(0.02, 0.2, log=True),
        "feature_share": FloatDistribution(0.3, 1.0),
        **_engine_space(shape),
    }


def _engine_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution

    applies = {"plain": shape.derived, "imputing": shape.gaps, "across_targets": shape.other_rows}
    return {name: CategoricalDistribution(choices) for name, choices in _ENGINE_CHOICES.items() if applies[name]}


def _starts(usual: list[dict[str, Any]], changes: list[dict[str, Any]], shape: Shape) -> list[dict[str, Any]]:
    """The `usual` settings, then the first with one change at a time. A study skips a change that does not apply."""
    usual = [{name: choices[0] for name, choices in _ENGINE_CHOICES.items()} | each for each in usual]
    changes = [{"across_targets": shape.other_rows > shape.rows}, {"imputing": "regression"}, *changes]
    return usual + [usual[0] | change for change in changes]

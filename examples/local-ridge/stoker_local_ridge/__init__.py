"""Locally weighted ridge regression: a family with an estimator of its own."""

from stoker import Family, hookimpl

STOKER_API = 1


def space(shape):
    from optuna.distributions import FloatDistribution, IntDistribution

    return {
        "neighbours": IntDistribution(5, max(20, shape.samples), log=True),
        "alpha": FloatDistribution(0.01, 100.0, log=True),
    }


LOCAL_RIDGE = Family(
    "local_ridge",
    "stoker_local_ridge.estimator:LocalRidge",
    space,
    summary="A ridge regression for each row, on the training rows that are nearest to it",
    starts=[{"neighbours": 20, "alpha": 1.0}],
    trials=6,
    unsuited=lambda shape: "it takes up to 50 columns" if shape.columns > 50 else None,
    trusted_types=["stoker_local_ridge.estimator.LocalRidge"],
)


@hookimpl
def stoker_families():
    return [LOCAL_RIDGE]

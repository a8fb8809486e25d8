"""Training on tables: the default beside AutoGluon and FLAML, each general family beside scikit-learn.

python benchmarks/training.py [PYTHON_OF_THE_PEERS]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits
from timing import Comparison, show

import stoker

TARGET = "mass_yield"
SECONDS_GIVEN = {"AutoGluon": 20, "FLAML": 10}
PLAIN: dict[str, Callable[[int], Any]] = {
    "ridge": lambda _: make_pipeline(StandardScaler(), PolynomialFeatures(), RidgeCV([10.0**k for k in range(-3, 4)])),
    "gaussian_process": lambda columns: make_pipeline(
        StandardScaler(),
        GaussianProcessRegressor(1.0 * kernels.Matern([3.0] * columns) + kernels.WhiteKernel(0.05), normalize_y=True),
    ),
    "extra_trees": lambda _: ExtraTreesRegressor(random_state=0),
    "boosted_trees": lambda _: GradientBoostingRegressor(n_estimators=250, max_depth=6, subsample=0.75, random_state=0),
}


def simulated(rows: int, seed: int) -> pd.DataFrame:
    """Torrefaction runs under the process's own names: the feedstock's name, its inputs, and one target."""
    runs = stoker.example("torrefaction", rows, seed)
    inputs = [each["name"] for each in stoker.describe_process("torrefaction")["inputs"]]
    return stoker.check("torrefaction", runs).frame.filter([*inputs, TARGET]).assign(feedstock=runs["feedstock"].array)


def ours(train: pd.DataFrame, test: pd.DataFrame, family: str | None) -> tuple[float, float]:
    start = time.perf_counter()
    model = stoker.train("torrefaction", train, families=family, tune=False, workers=1, register=False).model
    return time.perf_counter() - start, root_mean_squared_error(test[TARGET], model.predict(test)[TARGET])


def plain(train: pd.DataFrame, test: pd.DataFrame, family: str) -> tuple[float, float]:
    """What a careful user writes: both cross-validations, then the final fit."""
    x, y = train.drop(columns=[TARGET, "feedstock"]), train[TARGET]
    estimator = PLAIN[family](x.shape[1])
    start = time.perf_counter()
    cross_val_predict(estimator, x, y, cv=KFold(shuffle=True, random_state=0))
    cross_val_predict(estimator, x, y, cv=GroupKFold(), groups=train["feedstock"])
    estimator.fit(x, y)
    return time.perf_counter() - start, root_mean_squared_error(test[TARGET], estimator.predict(test[x.columns]))


def automl(train: pd.DataFrame, test: pd.DataFrame, peer: str, python: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, "train.csv"), Path(folder, "test.csv")]
        for table, file in zip((train, test), files, strict=True):
            table.drop(columns="feedstock").rename(columns={TARGET: "y"}).to_csv(file, index=False)
        arguments = [
            python,
            Path(__file__).parent / "peers" / "automl.py",
            peer.lower(),
            str(SECONDS_GIVEN[peer]),
            *files,
        ]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(arguments, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    seconds, error = map(float, done.stdout.split()[-2:])
    return seconds, error


def beside(job: str, own: tuple[float, float], peer: str, theirs: tuple[float, float]) -> Comparison:
    return Comparison(job, own[0], peer, theirs[0], f"RMSE {own[1]:.2f} against {theirs[1]:.2f}")


def comparisons(peers: str | None) -> Iterator[Comparison]:
    test = simulated(2000, seed=12)
    ours(test[:70], test, None)  # Imports are start-up's cost.
    for rows in (40, 200, 2000):
        train = simulated(rows, seed=11)
        job, own = f"Train the default, {rows:,} rows", ours(train, test, None)
        for peer in SECONDS_GIVEN if peers else ():
            yield beside(job, own, f"{peer}, given {SECONDS_GIVEN[peer]} s", automl(train, test, peer, peers))
        if not peers:
            yield Comparison(job, own[0], remark=f"RMSE {own[1]:.2f}")
        for family in PLAIN:
            job, own = f"Train `{family}`, {rows:,} rows", ours(train, test, family)
            if family == "gaussian_process" and rows > 1000:
                yield Comparison(job, own[0], remark=f"RMSE {own[1]:.2f}; scikit-learn's is too slow to include")
            else:
                yield beside(job, own, "scikit-learn script", plain(train, test, family))


def run(peers: str | None = None) -> list[Comparison]:
    with threadpool_limits(1):
        return list(comparisons(peers))


if __name__ == "__main__":
    show(run(*sys.argv[1:]))

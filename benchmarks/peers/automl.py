"""Fit a general AutoML tool on one core, and print its seconds and its RMSE. Runs in the peers' own environment.

python automl.py autogluon|flaml SECONDS TRAIN.csv TEST.csv
"""

import sys
import tempfile
import time
from collections.abc import Callable

import pandas as pd

Fit = Callable[[pd.DataFrame, str], Callable[[pd.DataFrame], object]]


def autogluon(seconds: int) -> Fit:
    from autogluon.tabular import TabularPredictor

    return lambda table, folder: (
        TabularPredictor("y", "regression", path=folder, verbosity=0)
        .fit(
            table,
            presets="best_quality",
            time_limit=seconds,
            num_bag_folds=5,
            num_stack_levels=0,
            dynamic_stacking=False,
            excluded_model_types=["FASTAI"],
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        .predict
    )


def flaml(seconds: int) -> Fit:
    from flaml import AutoML

    def fit(table: pd.DataFrame, _: str) -> Callable[[pd.DataFrame], object]:
        automl = AutoML(task="regression", metric="rmse", time_budget=seconds, n_jobs=1, verbose=0, seed=0)
        automl.fit(dataframe=table, label="y")
        return automl.predict

    return fit


if __name__ == "__main__":
    fit = {"autogluon": autogluon, "flaml": flaml}[sys.argv[1]](int(sys.argv[2]))
    train, test = map(pd.read_csv, sys.argv[3:])
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        predict = fit(train, folder)
        seconds = time.perf_counter() - start
        print(seconds, ((predict(test.drop(columns="y")) - test["y"]) ** 2).mean() ** 0.5)

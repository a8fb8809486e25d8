"""Loading, predicting and exporting, beside equal scikit-learn models stored by MLflow.

"Equal" is the same inputs, targets and kind of estimator: a ridge regression, 100 extra trees a target, or PLS. The
peer gives point predictions only; Stoker also gives intervals, the domain flag and notes.
"""

import compileall
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from serving import inputs
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import STOKER, Comparison, best_time, command, show

import stoker

PEER = "scikit-learn through MLflow"
_SCRIPT = """
import sys, mlflow.pyfunc, pandas
pandas.DataFrame(mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.read_csv(sys.argv[2]))).to_csv(sys.stdout)
"""
_CASES = (
    ("gasifier", "ridge", Ridge(), (1, 10_000, 100_000)),
    (
        "torrefaction",
        "extra_trees",
        MultiOutputRegressor(ExtraTreesRegressor(100, max_features=0.7)),
        (1, 10_000, 100_000),
    ),
    ("pellet_nir", "pls", PLSRegression(10), (1, 1000, 10_000)),
)


def compare(process: str, family: str, estimator: Any, sizes: tuple[int, ...], folder: Path) -> Iterator[Comparison]:
    import mlflow.pyfunc
    import mlflow.sklearn

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    path, logged, data = folder / f"{family}.stoker", folder / family, folder / "rows.csv"
    model = stoker.train(process, stoker.example(process), families=family, trials=1, register=False).model
    model.save(path)
    names, y = list(inputs(model, 10)), SimpleImputer().fit_transform(model.evidence.y)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), estimator).fit(
        pd.DataFrame(model.evidence.x, columns=names), y
    )
    mlflow.sklearn.save_model(pipeline, logged, serialization_format="cloudpickle", pip_requirements=["scikit-learn"])
    peer = mlflow.pyfunc.load_model(logged)

    loads = best_time(lambda: stoker.load(path)), best_time(lambda: mlflow.pyfunc.load_model(logged))
    yield Comparison(f"Load {family} in Python", loads[0], PEER, loads[1])
    for rows in sizes:
        frame, size = inputs(model, max(rows, 10)).head(rows), f"{rows:,} row{'s' * (rows > 1)}"
        repeats = 20 if rows == 1 else 5 if family != "extra_trees" else 3 if rows < sizes[-1] else 1
        ours, theirs = (best_time(lambda m=each, f=frame: m.predict(f), repeats) for each in (model, peer))
        yield Comparison(f"Predict {size} with {family} in Python", ours, PEER, theirs)
        if rows != sizes[1]:
            frame.to_csv(data, index=False)
            seconds, megabytes = command(STOKER, "predict", path, data, repeats=3 if rows == 1 else 1)
            theirs = command(sys.executable, "-c", _SCRIPT, logged, data, repeats=1 + (rows == 1))[0]
            yield Comparison(f"`stoker predict` {size} with {family}, cold", seconds, PEER, theirs, megabytes=megabytes)

    for suffix in (".onnx",) if family == "extra_trees" else (".onnx", ".xlsx", ".tex"):
        seconds = best_time(lambda s=suffix: stoker.export(model, path.with_suffix(s)), 2)
        yield Comparison(f"Export {family} as {suffix} in Python", seconds, remark="checked against the model")
    seconds, megabytes = command(STOKER, "export", path, "-o", path.with_suffix(".onnx"), repeats=1)
    yield Comparison(f"`stoker export` {family} as .onnx, cold", seconds, megabytes=megabytes)


def upkeep() -> Iterator[Comparison]:
    data = stoker.example("pellet_nir", 2100, seed=2)
    model = stoker.train("pellet_nir", data[:100], families="pls", trials=2, register=False).model
    aged = data.copy()
    aged.iloc[:, -256:] *= np.linspace(0.8, 0.97, 256)
    for rows in (200, 2000):
        yield Comparison(
            f"Monitor {rows:,} spectra in Python", best_time(lambda n=rows: stoker.monitor(model, aged[-n:]), 3)
        )
    for job, samples in (("bias and slope", aged[100:115]), ("PDS", aged[:15])):
        seconds = best_time(lambda s=samples: stoker.adjust(model, s, register=False), 2)
        yield Comparison(f"Adjust on 15 samples by {job} in Python", seconds, remark="with its validation")


def run() -> list[Comparison]:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    # An install compiles its modules; a checkout may not have.
    compileall.compile_dir(Path(stoker.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        return [*(row for case in _CASES for row in compare(*case, Path(folder))), *upkeep()]


if __name__ == "__main__":
    show(run())

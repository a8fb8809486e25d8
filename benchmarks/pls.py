"""Calibrations on simulated pellets: scoring band subsets, the paper's grid, and the default training.

python benchmarks/pls.py [--large] [--nirs4all PYTHON]

Stoker's times include scoring the model by cross-validation around all its choices, which the peers do not do.
`--large` adds 1,400 × 256 and 2,000 × 2,000. `--nirs4all` names the Python of an environment with nirs4all-aom.
"""

import argparse
import contextlib
import io
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from ikpls.fast_cross_validation.numpy import PLS as FastPLS
from scipy.interpolate import CubicSpline
from scipy.signal import savgol_filter
from scipy.stats import zscore
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV
from timing import STOKER, Comparison, best_time, command, show

import stoker
from stoker_pellet_nir.families import PAPER_BUDGETS, PAPER_PRETREATMENTS
from stoker_pellet_nir.nipals import press
from stoker_pellet_nir.simulator import AXIS, example

COMPONENTS = 15
PAPER_PLS = {"pls": {"pretreatment": list(PAPER_PRETREATMENTS)}}
PAPER_GRID = {
    "families": ["pls", "ispa_pls", "iga_pls"],
    "trials": 20,
    "space": PAPER_PLS | {"iga_pls": {"generations": 10}},
}
NIRS4ALL = """
import sys, time, numpy as np
from aom_nirs.ridge.blender import AOMRidgeBlender
data = np.load(sys.argv[1])
start = time.perf_counter()
model = AOMRidgeBlender().fit(data["x"], data["y"])
seconds = time.perf_counter() - start
print(seconds, np.sqrt(np.mean((model.predict(data["new_x"]).ravel() - data["new_y"]) ** 2)))
"""


def arrays(data: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The spectra and the ash."""
    return data.iloc[:, 5:].to_numpy(), data.iloc[:, 4].to_numpy()


def subset_scoring(folds: int, job: str) -> Comparison:
    """Subsets of each of the paper's sizes, in batches as the selectors score them."""
    x, y = arrays(example(140, 1))
    rng, fold = np.random.default_rng(0), np.arange(140) % folds
    batches = [
        [np.sort(rng.choice(256, size, replace=False)) for _ in range(6 if folds > 10 else 24)]
        for size in PAPER_BUDGETS
    ]

    def ours() -> list[np.ndarray]:
        return [press([x[:, s] for s in batch], y[:, None], fold, min(COMPONENTS, len(batch[0]))) for batch in batches]

    def theirs(subset: np.ndarray, algorithm: int) -> np.ndarray:
        peer = FastPLS(algorithm=algorithm, scale_X=False, scale_Y=False)
        with contextlib.redirect_stdout(io.StringIO()):
            by_fold = peer.cross_validate(
                x[:, subset], y, min(COMPONENTS, len(subset)), fold, _squared_error, n_jobs=1, verbose=0
            )
        return sum(by_fold.values())

    gap = max(np.abs(own[0, 0, 1:] / theirs(b[0], 1) - 1).max() for own, b in zip(ours(), batches, strict=True))
    peer_seconds = sum(
        min(best_time(lambda s=batch[0], a=algorithm: theirs(s, a), 3, time.process_time) for algorithm in (1, 2))
        for batch in batches
    )
    return Comparison(
        f"Score a band subset of 140 × 256, {job}",
        best_time(ours, clock=time.process_time) / sum(map(len, batches)),
        "ikpls, its faster algorithm",
        peer_seconds / len(batches),
        f"mean over 12 to 150 bands; PRESS agrees to {gap:.0e}",
    )


def _squared_error(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return ((predicted - truth) ** 2).sum(axis=(1, 2))


def timed_training(data: pd.DataFrame, **options: object) -> tuple[float, stoker.Result]:
    results = []
    seconds = best_time(
        lambda: results.append(stoker.train("pellet_nir", data, register=False, workers=1, **options)), 1
    )
    return seconds, results[0]


def tuned_pls(x: np.ndarray, y: np.ndarray, new_x: np.ndarray) -> np.ndarray:
    """What a chemometrician scripts: the paper's pretreatments and 1 to 15 components, by ten folds."""
    treatments = [
        lambda x: x,
        lambda x: zscore(x, axis=1, ddof=1),
        lambda x: savgol_filter(x, 11, 2, deriv=1),
        lambda x: savgol_filter(x, 11, 2, deriv=2),
    ]
    grid, folds = {"n_components": range(1, COMPONENTS + 1)}, np.arange(len(y)) % 10
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(10)]
    searches = [
        GridSearchCV(PLSRegression(scale=False), grid, cv=splits, scoring="neg_mean_squared_error").fit(treat(x), y)
        for treat in treatments
    ]
    best = int(np.argmax([search.best_score_ for search in searches]))
    return searches[best].predict(treatments[best](new_x))


def trainings(rows: int, nirs4all: str | None) -> list[Comparison]:
    data, fresh = example(rows, 2), example(1000, 3)
    (x, y), (new_x, new_y) = arrays(data), arrays(fresh)
    scripted = []
    script_seconds = best_time(lambda: scripted.append(tuned_pls(x, y, new_x)), 1)
    script = ("scikit-learn PLS, four pretreatments", script_seconds, np.sqrt(np.mean((scripted[0] - new_y) ** 2)))
    jobs = [
        ("PLS on the same four", {"families": "pls", "space": PAPER_PLS}, [script]),
        ("PLS on all its pretreatments", {"families": "pls"}, [script]),
        ("the default", {}, [script]),
    ]
    if nirs4all:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(file := Path(folder) / "data.npz", x=x, y=y, new_x=new_x, new_y=new_y)
            done = subprocess.run([nirs4all, "-c", NIRS4ALL, file], capture_output=True, text=True, check=True)
        jobs[-1][2].append(("nirs4all", *map(float, done.stdout.split()[-2:])))
    comparisons = []
    for name, options, peers in jobs:
        seconds, result = timed_training(data, targets="ash", **options)
        error = np.sqrt(np.mean((result.model.predict(fresh)["ash"] - new_y) ** 2))
        comparisons += [
            Comparison(f"Train {name}, {rows:,} × 256", seconds, peer, taken, f"RMSE {error:.3f} against {theirs:.3f}")
            for peer, taken, theirs in peers
        ]
    return comparisons


def from_the_command_line(data: pd.DataFrame) -> Comparison:
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(file := Path(folder) / "pellets.csv", index=False)
        seconds, megabytes = command(
            "env", f"STOKER_HOME={folder}/home", STOKER, "train", "pellet_nir", file, repeats=1
        )
    job = f"`stoker train`, four targets, {len(data):,} × {data.shape[1] - 5:,}"
    return Comparison(job, seconds, remark="on every core, with registering", megabytes=megabytes)


def wide_pellets(rows: int, bands: int) -> pd.DataFrame:
    data, axis = example(rows, 4), np.linspace(900, 1700, bands).round(2)
    x = CubicSpline(AXIS, arrays(data)[0], axis=1)(axis) + np.random.default_rng(0).normal(0, 3e-4, (rows, bands))
    return data.iloc[:, :5].join(pd.DataFrame(x.round(5), columns=[f"{band:g}" for band in axis]))


def run(large: bool = False, nirs4all: str | None = None) -> list[Comparison]:
    timed_training(example(20, 0))  # Imports are not part of the jobs.
    comparisons = [subset_scoring(140, "leave-one-out"), subset_scoring(10, "ten folds")]
    for rows in (40, 140):
        comparisons += trainings(rows, nirs4all)
    seconds, result = timed_training(example(140, 0), **PAPER_GRID)
    remark = f"{len(result.trials)} settings, each selecting inside five folds"
    comparisons.append(Comparison("The paper's grid, four targets, 140 × 256", seconds, remark=remark))
    comparisons.append(from_the_command_line(example(140, 0)))
    if large:
        comparisons += [*trainings(1400, None), from_the_command_line(wide_pellets(2000, 2000))]
    return comparisons


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--nirs4all", metavar="PYTHON")
    show(run(**vars(parser.parse_args())))

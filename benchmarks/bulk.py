"""The default blend on 100,000 rows, beside a random forest of 300 trees with the same training rows and inputs.

Stoker reads a DataFrame, and gives values, intervals, the domain flag and notes. The forest has scikit-learn's other
defaults, and gives bare values for an array. Each side has one thread. All data are simulated, and the rows to predict
are all different. The remark has both errors, as shares of the target's standard deviation, and Stoker's coverage.

python benchmarks/bulk.py [all]
"""

import sys
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.multioutput import MultiOutputRegressor
from timing import Comparison, best_time, show

import stoker

ROWS = 100_000
_SCORED_ROWS = 2000
Case = tuple[str, int, str | None]
"""A process, its number of training rows, and its one target, or None for all six."""
_USUAL: list[Case] = [("torrefaction", 40, "mass_yield"), ("gasifier", 500, "h2"), ("table", 500, "y")]
_USUAL += [("torrefaction", 100, None)]
_FURTHER: list[Case] = [("torrefaction", 500, "mass_yield"), ("torrefaction", 2000, "mass_yield")]
_FURTHER += [("gasifier", 40, "h2"), ("gasifier", 2000, "h2"), ("table", 40, "y"), ("table", 2000, "y")]
_FURTHER += [("gasifier", 500, None)]


def simulated(process: str, rows: int, seed: int) -> pd.DataFrame:
    if process != "table":
        return stoker.example(process, rows, seed)
    x, y = make_friedman1(rows, noise=1.0, random_state=seed)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def questions(model: stoker.Model) -> Iterator[tuple[str, np.ndarray]]:
    """Rows between two training rows, with each kind of composition, in no order."""
    random, x = np.random.default_rng(0), model.evidence.x
    first, second, third = x[random.integers(len(x), size=(3, ROWS))]
    share = random.uniform(0.25, 0.75, (ROWS, 1))
    rows = share * first + (1 - share) * second
    if not model.feedstocks:
        yield "no feedstocks", rows
        return
    composition = np.isin(np.arange(x.shape[1]), model.feedstocks.columns)
    unseen = rows[~model.recognise(rows)][random.integers(50, size=ROWS)]
    yield "known feedstocks", np.where(composition, third, rows)
    yield "50 unseen feedstocks", np.where(composition, unseen, rows)
    yield "mixtures of two feedstocks", rows


def accuracy(model: stoker.Model, forest: RegressorMixin, runs: pd.DataFrame) -> str:
    x, y = (runs[[column.header for column in columns]] for columns in (model.inputs, model.targets))
    predicted, truth = model.predict(x), y.to_numpy()
    ours, low, high = (predicted[[c.name + end for c in model.targets]].to_numpy() for end in ("", "_low", "_high"))
    theirs = forest.predict(x.to_numpy()).reshape(truth.shape)
    errors = [np.mean(np.sqrt(np.mean((each - truth) ** 2, axis=0)) / truth.std(axis=0)) for each in (ours, theirs)]
    return f"error {errors[0]:.3f} against {errors[1]:.3f}; coverage {np.mean((low <= truth) & (truth <= high)):.0%}"


def compare(process: str, rows: int, target: str | None) -> Iterator[Comparison]:
    model = stoker.train(process, simulated(process, rows, 11), targets=target and [target], register=False).model
    x, y, forest = model.evidence.x, model.evidence.y, RandomForestRegressor(300, random_state=0)
    peers = {"a forest": forest.fit(x, y.squeeze())}
    if not target:
        peers = {"one forest for all targets": forest, "a forest a target": MultiOutputRegressor(forest).fit(x, y)}
    trained = f"{process}, {'one target' if target else 'six targets'}, {rows:,} training rows"
    remarks = {name: accuracy(model, peer, simulated(process, _SCORED_ROWS, 12)) for name, peer in peers.items()}
    for k, (kind, asked) in enumerate(questions(model)):
        frame = pd.DataFrame(asked, columns=[column.header for column in model.inputs])
        ours = best_time(lambda f=frame: model.predict(f), 2, time.process_time)
        for name, peer in peers.items():
            theirs = best_time(lambda p=peer, a=asked: p.predict(a), 1, time.process_time)
            yield Comparison(f"Predict {ROWS:,} rows: {trained}, {kind}", ours, name, theirs, remarks[name] * (k == 0))


def run(large: bool = False) -> list[Comparison]:
    return [row for case in _USUAL + _FURTHER * large for row in compare(*case)]


if __name__ == "__main__":
    show(run("all" in sys.argv[1:]))

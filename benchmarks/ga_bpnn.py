"""GA-BPNN beside the textbook version, and beside plain restarts that are given the same time."""

import json
import os
import random
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from deap import algorithms, base, creator, tools
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import STOKER, Comparison, command, show

from stoker.runtime.parts import Array
from stoker_torrefaction.estimators import Bpnn, GaBpnn
from stoker_torrefaction.evolution import BLEND, MUTATION_SIZE, TOURNAMENT
from stoker_torrefaction.simulator import example

TASK = Path(__file__).resolve().parents[2] / "shared" / "data" / "tasks" / "torrefaction-su.csv"
SEEDS = 4

creator.create("LeastError", base.Fitness, weights=(-1.0,))
creator.create("Weights", list, fitness=creator.LeastError)


class StartedMlp(MLPRegressor):
    """scikit-learn has no public way to give a network its starting weights."""

    layers: list[Array]

    def _init_coef(self, fan_in: int, fan_out: int, dtype: type) -> tuple[Array, Array]:
        layer = self.layers[len(self.coefs_)]
        return layer[:-1], layer[-1]


class Textbook(GaBpnn):
    """The same settings, by DEAP's `eaSimple` scoring one individual at a time, and then `MLPRegressor`."""

    def fit(self, x: Array, y: Array) -> "Textbook":
        self.inputs_, self.targets_ = StandardScaler().fit(x), StandardScaler().fit(y)
        x, y = self.inputs_.transform(x), self.targets_.transform(y)
        cut = (x.shape[1] + 1) * self.hidden
        spread = (x.shape[1] + 1) ** -0.5

        def layers(individual: list[float]) -> list[Array]:
            genes = np.array(individual)
            return [genes[:cut].reshape(-1, self.hidden), genes[cut:].reshape(self.hidden + 1, -1)]

        def error(individual: list[float]) -> tuple[float]:
            first, second = layers(individual)
            return (np.mean((np.tanh(x @ first[:-1] + first[-1]) @ second[:-1] + second[-1] - y) ** 2),)

        random.seed(self.random_state)
        toolbox = base.Toolbox()
        toolbox.register("evaluate", error)
        toolbox.register("select", tools.selTournament, tournsize=TOURNAMENT)
        toolbox.register("mate", tools.cxBlend, alpha=BLEND)
        toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=MUTATION_SIZE * spread, indpb=self.mutation)
        size = cut + (self.hidden + 1) * y.shape[1]
        first = [creator.Weights(random.gauss(0, spread) for _ in range(size)) for _ in range(self.population)]
        best = tools.HallOfFame(1)
        algorithms.eaSimple(first, toolbox, self.crossover, 1.0, self.generations, halloffame=best, verbose=False)

        self.network_ = StartedMlp(
            hidden_layer_sizes=[self.hidden],
            activation="tanh",
            solver="lbfgs",
            alpha=self.decay,
            max_iter=self.iterations,
        )
        self.network_.layers = layers(best[0])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.network_.fit(x, y)
        return self

    def predict(self, x: Array) -> Array:
        return self.targets_.inverse_transform(self.network_.predict(self.inputs_.transform(x)))


def cross_validate(
    estimator: BaseEstimator, x: Array, y: Array, folds: Array, seeds: int = SEEDS
) -> tuple[float, Array]:
    """CPU seconds a fit, and for each seed the held-out RMSE over the standard deviation, averaged over the targets."""
    predicted = np.empty((seeds, *y.shape))
    start = time.process_time()
    with threadpool_limits(1):
        for seed in range(seeds):
            for fold in np.unique(folds):
                test = folds == fold
                filled = np.where(np.isnan(x), np.nanmedian(x[~test], axis=0), x)
                fitted = clone(estimator).set_params(random_state=seed).fit(filled[~test], y[~test])
                predicted[seed, test] = fitted.predict(filled[test])
    seconds = (time.process_time() - start) / seeds / len(np.unique(folds))
    return seconds, (np.sqrt(np.nanmean((predicted - y) ** 2, axis=1)) / np.nanstd(y, axis=0)).mean(axis=1)


def summarise(errors: Array) -> str:
    """The mean ± the standard deviation over the seeds."""
    return f"{errors.mean():.3f} ± {errors.std(ddof=1):.3f}"


def against_textbook(data: str, x: Array, y: Array, folds: Array) -> Comparison:
    seconds, errors = cross_validate(GaBpnn(), x, y, folds)
    peer_seconds, peer_errors = cross_validate(Textbook(), x, y, folds)
    remark = f"held-out RMSE / SD {summarise(errors)} against {summarise(peer_errors)}"
    return Comparison(f"GA-BPNN fit, {data}", seconds, "DEAP eaSimple, MLPRegressor", peer_seconds, remark)


def against_restarts(scheme: str, x: Array, y: Array, folds: Array, population: int, generations: int) -> Comparison:
    seconds, errors = cross_validate(GaBpnn(population=population, generations=generations), x, y, folds)
    descent, single_errors = cross_validate(Bpnn(), x, y, folds)
    restarts = max(2, round(seconds / descent))
    peer_seconds, peer_errors = cross_validate(Bpnn(restarts=restarts), x, y, folds)
    ours, theirs, single = map(summarise, (errors, peer_errors, single_errors))
    return Comparison(
        f"GA of {population} × {generations} generations, Su et al.'s runs, {scheme}",
        seconds,
        f"best of {restarts} random starts",
        peer_seconds,
        f"about equal time by design; held-out RMSE / SD {ours} against {theirs}, and {single} for one start",
    )


def plain_script(data: Path) -> None:
    """What `stoker train` does, on the textbook version: score two settings in both schemes, refit and register."""
    import mlflow

    os.chdir(data.parent)
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    runs = pd.read_csv(data)
    x, y = runs.iloc[:, 1:11].to_numpy(), runs.iloc[:, 11:].to_numpy()
    schemes = {"rows": np.arange(len(x)) * 5 // len(x), "groups": runs["feedstock"].factorize()[0] % 5}
    scored = []
    for network in (Textbook(hidden=14, decay=0.5), Textbook(hidden=10, decay=8.0)):
        errors = {name: cross_validate(network, x, y, folds, seeds=1)[1].item() for name, folds in schemes.items()}
        scored.append((errors, network))
    errors, network = min(scored, key=lambda each: sum(each[0].values()))
    with mlflow.start_run():
        mlflow.log_metrics(errors)
        stored = {"pip_requirements": [], "serialization_format": "cloudpickle"}
        mlflow.sklearn.log_model(network.fit(x, y), name="network", registered_model_name="network", **stored)


def from_the_command_line(rows: int) -> Comparison:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, MLFLOW_DISABLE_TELEMETRY="true"):
        data = Path(folder, "runs.csv")
        example(rows, seed=0).to_csv(data, index=False)
        os.environ.update(STOKER_HOME=str(Path(folder, "workspace")), MLFLOW_TRACKING_URI="")
        options = "--family", "ga_bpnn", "--workers", 1
        seconds, megabytes = command(STOKER, "train", "torrefaction", data, *options, repeats=1)
        peer_seconds, _ = command(sys.executable, __file__, data, repeats=1)
    job = f"stoker train, ga_bpnn, {rows} simulated rows, 6 targets"
    return Comparison(job, seconds, "the textbook version and MLflow", peer_seconds, "a new workspace each", megabytes)


def run() -> list[Comparison]:
    comparisons = []
    for rows in (40, 400, 4000):
        runs = example(rows * 5 // 4, seed=0).drop(columns="feedstock").to_numpy()
        folds = np.arange(len(runs)) // (rows // 4)
        comparisons.append(against_textbook(f"{rows} simulated runs", runs[:, :10], runs[:, 10:], folds))
    if TASK.exists():
        table, task = pd.read_csv(TASK), json.loads(TASK.with_suffix(".json").read_text(encoding="utf-8"))
        x, y, folds = (table[columns].to_numpy() for columns in (task["inputs"], task["targets"], "fold_random"))
        whole = ~np.isnan(y).any(axis=1)  # MLPRegressor takes no gaps
        comparisons += [
            against_textbook("Su et al.'s complete runs", x[whole], y[whole], folds[whole]),
            against_restarts("random folds", x, y, folds, population=40, generations=30),
            against_restarts("random folds", x, y, folds, population=80, generations=60),
            against_restarts("unseen studies", x, y, table["fold_grouped"].to_numpy(), population=40, generations=30),
        ]
    return [*comparisons, from_the_command_line(400)]


if __name__ == "__main__":
    plain_script(Path(sys.argv[1])) if sys.argv[1:] else show(run())

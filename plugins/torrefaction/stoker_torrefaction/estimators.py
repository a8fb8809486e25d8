"""The paper's two models: a back-propagation network, and one whose starting weights are evolved."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from deap import base, tools
from sklearn.utils import check_random_state, check_scalar

from stoker import Context, FormRegressor
from stoker.runtime import Array
from stoker.runtime.forms import Chain, Network
from stoker.runtime.steps import Clip, Scale, Select, Step

from .data_filters import uncorrelated_columns, without_outliers
from .evolution import MUTATION_SIZE, TOURNAMENT, Evolution
from .feedstock_inputs import FeedstockInputs
from .network import TrainingProblem

MARGIN = 0.1
"""How far past its training range the network follows an input, as a share of that range."""
FITNESS_ROWS = 1000
"""The most training rows that the genetic algorithm scores; more would rank its networks no better."""


class Bpnn(FormRegressor):
    """Tanh networks for all targets, which may have gaps. `fit` raises ValueError for a parameter out of range.

    After `fit`, `training_error_` is the networks' mean squared error on the training rows, in z-scores.

    Args:
        hidden: The number of hidden units in a network.
        decay: The penalty on the squared weights, against the sum of squared errors in z-scores.
        iterations: The steps of back-propagation.
        restarts: The number of random starts; never fewer than `networks`.
        max_correlation: Drop the later of two inputs whose |r| is above this. The paper uses 0.7.
        outlier_fence: Do not train on values this many interquartile ranges outside the quartiles; 1.5 is usual.
        random_state: The seed of the starting weights.
        networks: How many networks are averaged: those with the least training loss.
        feedstock_inputs: Give each training feedstock an input, if the context has columns of composition.
        composition_decay: With feedstock inputs, `decay` is this many times greater on the feedstock's analyses.
    """

    multi_target = True

    def __init__(
        self,
        hidden: int = 10,
        decay: float = 1.0,
        iterations: int = 200,
        restarts: int = 1,
        max_correlation: float | None = None,
        outlier_fence: float | None = None,
        random_state: int | None = 0,
        *,
        networks: int = 1,
        feedstock_inputs: bool = True,
        composition_decay: float = 10.0,
    ) -> None:
        self.hidden = hidden
        self.decay = decay
        self.iterations = iterations
        self.restarts = restarts
        self.max_correlation = max_correlation
        self.outlier_fence = outlier_fence
        self.random_state = random_state
        self.networks = networks
        self.feedstock_inputs = feedstock_inputs
        self.composition_decay = composition_decay

    def fit_form(self, x: Array, y: Array, context: Context) -> Chain:
        self._check()
        columns = uncorrelated_columns(x, self.max_correlation)
        self.dropped_inputs_ = [name for j, name in enumerate(context.names) if j not in columns]
        kept = y if self.outlier_fence is None else without_outliers(x[:, columns], y, self.outlier_fence)
        self.dropped_values_ = int(np.isnan(kept).sum() - np.isnan(y).sum())
        rows = np.flatnonzero(~np.isnan(kept).all(axis=1))
        x, y = x[rows][:, columns], kept[rows]
        context = replace(context.take(rows), roles=[role for j, role in enumerate(context.roles) if j in columns])

        scale, clip = _input_steps(x)
        centre, spread = np.nanmean(y, axis=0), np.nanstd(y, axis=0)
        x, y = scale.apply(x), (y - centre) / np.where(spread > 0, spread, 1.0)
        feedstocks = FeedstockInputs.find(x, context) if self.feedstock_inputs else None
        network = self._train(x, y, feedstocks, centre, spread)
        if feedstocks:
            return Chain([Select(columns), clip, scale, feedstocks.likeness], feedstocks.unmixed(network))
        return Chain([Select(columns), clip, scale], network)

    def describe(self) -> dict[str, Any]:
        return {
            "training_error": self.training_error_,
            "dropped_inputs": self.dropped_inputs_,
            "dropped_values": self.dropped_values_,
        }

    def _train(self, x: Array, y: Array, feedstocks: FeedstockInputs | None, centre: Array, spread: Array) -> Network:
        """The mean of the best networks, for standardised rows."""
        inputs = feedstocks.appended(x) if feedstocks else x
        decays = np.full(inputs.shape[1] + 1, float(self.decay))
        if feedstocks:
            decays[np.flatnonzero(feedstocks.describing)] *= self.composition_decay
        problem = TrainingProblem(inputs, y, self.hidden, decays)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        starts, live = self._starts(x, y, np.append(decays[: x.shape[1]], self.decay), rng)
        added = inputs.shape[1] - x.shape[1]
        live = None if live is None else problem.widened(live, added, 1.0)
        genes = problem.back_propagate(problem.widened(starts, added, 0.0), self.iterations, live)
        losses = problem.losses(genes)
        genes, self.loss_ = genes[np.argsort(losses)[: self.networks]], float(losses.min())
        self.training_error_ = float(problem.errors(genes).mean())
        return problem.to_form(genes, centre, spread)

    def _starts(self, x: Array, y: Array, decays: Array, rng: np.random.Generator) -> tuple[Array, Array | None]:
        """(starts, genes) on the ordinary inputs, and which of the genes are in use, or None for all."""
        return TrainingProblem(x, y, self.hidden, decays).random_genes(max(self.restarts, self.networks), rng), None

    def _check(self) -> None:
        for name in ("hidden", "iterations", "restarts", "networks"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        for name in ("decay", "composition_decay"):
            check_scalar(getattr(self, name), name, Real, min_val=0)
        check_scalar(self.feedstock_inputs, "feedstock_inputs", (bool, np.bool_))
        if self.max_correlation is not None:
            check_scalar(self.max_correlation, "max_correlation", Real, min_val=0, max_val=1)
        if self.outlier_fence is not None:
            check_scalar(self.outlier_fence, "outlier_fence", Real, min_val=0)


class GaBpnn(Bpnn):
    """A `Bpnn` that starts from the hall of fame of a genetic algorithm, whose fitness is the training error.

    After `fit`, `logbook_` is DEAP's logbook, and `convergence_` holds the `best` error so far and the `mean` error
    of each generation.

    Args:
        hidden, decay, iterations, max_correlation, outlier_fence, random_state: As in `Bpnn`.
        population: The number of networks in a generation.
        generations: The number of generations after the first.
        crossover: The chance that two children exchange genes.
        mutation: The chance that each gene of a mutant changes. A fifth of the children are mutants.
        networks: The size of the hall of fame. Its networks are all trained, and averaged.
        feedstock_inputs, composition_decay: As in `Bpnn`.
        fitness_steps: The steps of back-propagation that each child takes before it is scored.
        prune: Whether the algorithm also picks the inputs and hidden units.
    """

    def __init__(
        self,
        hidden: int = 10,
        decay: float = 1.0,
        iterations: int = 200,
        population: int = 40,
        generations: int = 30,
        crossover: float = 0.8,
        mutation: float = 0.05,
        max_correlation: float | None = None,
        outlier_fence: float | None = None,
        random_state: int | None = 0,
        *,
        networks: int = 1,
        feedstock_inputs: bool = True,
        composition_decay: float = 10.0,
        fitness_steps: int = 0,
        prune: bool = False,
    ) -> None:
        super().__init__(hidden, decay, iterations, 1, max_correlation, outlier_fence, random_state)
        self.population = population
        self.generations = generations
        self.crossover = crossover
        self.mutation = mutation
        self.networks = networks
        self.feedstock_inputs = feedstock_inputs
        self.composition_decay = composition_decay
        self.fitness_steps = fitness_steps
        self.prune = prune

    def register_operators(self, toolbox: base.Toolbox) -> None:
        """Register `select`, `mate` and `mutate` in DEAP's `toolbox`. A subclass may register others after these.

        An operator may use Python's `random` and DEAP's tools: it gets a generator that is private to the fit, so
        `random_state` decides the result. That does not reach `numpy.random`, or a function in a third module.
        """
        toolbox.register("select", tools.selTournament, tournsize=TOURNAMENT)
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", tools.mutGaussian, mu=0.0, sigma=MUTATION_SIZE, indpb=self.mutation)

    def describe(self) -> dict[str, Any]:
        note = f"evolved its starting weights on {FITNESS_ROWS:,} random rows, then trained on all"
        return super().describe() | {"convergence": self.convergence_, "note": note if self.sampled_ else ""}

    def _starts(self, x: Array, y: Array, decays: Array, rng: np.random.Generator) -> tuple[Array, Array | None]:
        self.sampled_ = len(x) > FITNESS_ROWS
        rows = np.sort(rng.permutation(len(x))[:FITNESS_ROWS])
        evolution = Evolution(TrainingProblem(x[rows], y[rows], self.hidden, decays), self.fitness_steps, self.prune)
        hall_of_fame, self.logbook_ = evolution.run(
            self.register_operators,
            rng,
            population=self.population,
            generations=self.generations,
            crossover=self.crossover,
            winners=self.networks,
        )
        best, mean = self.logbook_.select("best", "mean")
        self.convergence_ = {"best": np.minimum.accumulate(best), "mean": np.array(mean)}
        return evolution.networks(list(hall_of_fame))

    def _check(self) -> None:
        super()._check()
        check_scalar(self.population, "population", Integral, min_val=2)
        for name in ("generations", "fitness_steps"):
            check_scalar(getattr(self, name), name, Integral, min_val=0)
        for name in ("crossover", "mutation"):
            check_scalar(getattr(self, name), name, Real, min_val=0, max_val=1)
        check_scalar(self.prune, "prune", (bool, np.bool_))


def _input_steps(x: Array) -> tuple[Step, Step]:
    """Z-scores, and limits that clip the inputs, because the network has learned nothing beyond them."""
    low, high, spread = x.min(axis=0), x.max(axis=0), x.std(axis=0)
    margin = MARGIN * (high - low)
    return Scale(x.mean(axis=0), 1 / np.where(high > low, spread, np.inf)), Clip(low - margin, high + margin)

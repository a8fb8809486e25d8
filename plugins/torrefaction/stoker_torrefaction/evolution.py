"""The real-coded genetic algorithm that gives back-propagation its starts: DEAP's `eaSimple` on a toolbox.

It uses tournaments of three, two-point crossover and Gaussian mutation. The genes are a network's weights and
thresholds: 13X + 6 of them with six inputs, X hidden units and six targets.
"""

from collections.abc import Callable
from statistics import fmean

import numpy as np
from deap import algorithms, base, tools

from stoker.families.genetic import Individual, gene_matrix, generation_toolbox, seed_toolbox
from stoker.runtime import Array

from .network import TrainingProblem

TOURNAMENT = 3
MUTANTS = 0.2
"""The share of children that mutate."""
MUTATION_SIZE = 0.2
"""The standard deviation of a gene's mutation."""


class Evolution:
    """Evolves the networks of one `problem`. An individual's fitness is its mean squared error on the problem's rows.

    Args:
        problem: The rows, and the networks' size.
        steps: The steps of back-propagation that an individual takes before it is scored. It keeps what it learns.
        prune: Whether an individual ends with a gene for each input and hidden unit, which is in use if that gene is
            positive. The error is then raised for each weight in use, as in Akaike's criterion.
    """

    def __init__(self, problem: TrainingProblem, steps: int, prune: bool) -> None:
        self.problem, self.steps, self.prune = problem, steps, prune

    def run(
        self,
        register_operators: Callable[[base.Toolbox], None],
        rng: np.random.Generator,
        *,
        population: int,
        generations: int,
        crossover: float,
        winners: int,
    ) -> tuple[tools.HallOfFame, tools.Logbook]:
        """The `winners` best individuals of all, and each generation's `best` and `mean` error."""
        toolbox = generation_toolbox(self.errors)
        toolbox.register("evolve", algorithms.eaSimple, cxpb=crossover, mutpb=MUTANTS, ngen=generations, verbose=False)
        register_operators(toolbox)
        seed_toolbox(toolbox, int(rng.integers(2**63)))

        statistics = tools.Statistics(lambda individual: -individual.fitness.wvalues[0])
        statistics.register("best", min)
        statistics.register("mean", fmean)
        hall_of_fame = tools.HallOfFame(winners)
        first = self._first_generation(population, rng)
        return hall_of_fame, toolbox.evolve(first, toolbox, stats=statistics, halloffame=hall_of_fame)[1]

    def errors(self, individuals: list[Individual]) -> Array:
        """The fitness of a whole generation, from one array of its genes."""
        problem, (genes, live) = self.problem, self.networks(individuals)
        if self.steps:
            genes = problem.back_propagate(genes, self.steps, live)
            for individual, learned in zip(individuals, genes, strict=True):
                np.frombuffer(individual, np.float32)[: problem.size] = learned
        errors = problem.errors(genes)
        return errors if live is None else errors * np.exp(2 * live.sum(axis=1, dtype=float) / problem.count)

    def networks(self, individuals: list[Individual]) -> tuple[Array, Array | None]:
        """The individuals' weights and thresholds; and, when pruning, 1 for each that is in use and 0 for the rest."""
        problem, genes = self.problem, gene_matrix(individuals)
        if not self.prune:
            return genes, None
        inputs, units = np.split(genes[:, problem.size :] > 0, [problem.inputs], axis=1)
        live = np.ones((len(genes), problem.size), np.float32)
        first, second, _ = problem.layers(live)
        first[..., :-1] *= inputs[:, None, :]
        first *= units[..., None]
        second *= units[..., None]
        return genes[:, : problem.size] * live, live

    def _first_generation(self, population: int, rng: np.random.Generator) -> list[Individual]:
        genes = self.problem.random_genes(population, rng)
        if self.prune:  # Five in six start in use, and a mutation can switch any.
            switches = rng.normal(MUTATION_SIZE, MUTATION_SIZE, (population, self.problem.inputs + self.problem.hidden))
            genes = np.hstack([genes, switches], dtype=np.float32)
        return [Individual("f", row.tobytes()) for row in genes]

"""A genetic algorithm over intervals, on a DEAP toolbox. An individual has one bit for each interval.

Parents win tournaments of three, and are crossed uniformly. One mutation then adds, drops or shifts an interval, and
the best of parents and children survive. No choice is scored twice.
"""

import random
from collections.abc import Callable
from statistics import fmean

import numpy as np
from deap import algorithms, base, tools

from stoker.families.genetic import Individual, gene_matrix, generation_toolbox, seed_toolbox
from stoker.runtime import Array

from .intervals import Choice, Intervals

TOURNAMENT = 3


def choice_of(individual: Individual) -> Choice:
    """The intervals whose bits are on."""
    return frozenset(np.flatnonzero(individual).tolist())


def draw_weights(intervals: Intervals) -> Array:
    """How readily each interval is added. Those that predict well alone are drawn more often, and every one can be."""
    return 1 / np.sqrt(1 + np.argsort(intervals.ranked()))


def add_drop_or_shift(individual: Individual, weights: Array) -> tuple[Individual]:
    """A mutation of one interval. DEAP's `mutFlipBit` would nearly always add some, since few bits are on."""
    chosen, move = sorted(choice_of(individual)), random.randrange(4)
    if move == 0 and len(chosen) > 1:
        individual[random.choice(chosen)] = 0
    elif move == 1 and chosen:
        place = random.choice(chosen)
        individual[place] = 0
        individual[min(max(place + random.choice([-1, 1]), 0), len(individual) - 1)] = 1
    elif len(chosen) < len(individual):
        individual[random.choices(range(len(individual)), (weights * np.equal(individual, 0)).tolist())[0]] = 1
    return (individual,)


def evolve(
    intervals: Intervals,
    register_operators: Callable[[base.Toolbox, Intervals], None],
    population: int,
    generations: int,
    rng: np.random.Generator,
) -> tuple[Choice, tools.Logbook]:
    """The best choice, and a logbook of each generation's survivors.

    The survivors are the hall of fame: the best distinct individuals so far. The logbook has their `best` and `mean`
    RMSECV, and as `frequency` the share of them that have each interval.
    """
    toolbox = generation_toolbox(lambda individuals: intervals.errors(list(map(choice_of, individuals))))
    toolbox.register("vary", algorithms.varAnd, cxpb=1.0, mutpb=1.0)
    register_operators(toolbox, intervals)
    seed_toolbox(toolbox, int(rng.integers(2**63)))

    statistics = tools.Statistics(lambda individual: individual.fitness.values[0])
    statistics.register("best", min)
    statistics.register("mean", fmean)
    survivors, logbook = tools.HallOfFame(population), tools.Logbook()
    for generation in range(generations + 1):
        if generation:
            children = toolbox.vary(toolbox.select(list(survivors), population), toolbox)
            children = [_within_budget(child, intervals, rng) for child in children]
        else:
            children = _first_generation(intervals, population, rng)
        for child, error in zip(children, toolbox.map(toolbox.evaluate, children), strict=True):
            child.fitness.values = error
        survivors.update(children)
        frequency = gene_matrix(list(survivors)).mean(axis=0)
        logbook.record(gen=generation, frequency=frequency, **statistics.compile(survivors))
    return choice_of(survivors[0]), logbook


def _first_generation(intervals: Intervals, population: int, rng: np.random.Generator) -> list[Individual]:
    orders = np.argsort(rng.exponential(size=(population, intervals.count)) / draw_weights(intervals), axis=1)
    sizes = rng.integers((intervals.most + 1) // 2, intervals.most + 1, population)
    return [_individual(order[:size], intervals) for order, size in zip(orders, sizes, strict=True)]


def _within_budget(child: Individual, intervals: Intervals, rng: np.random.Generator) -> Individual:
    """Whatever the operators did, a child has at least one interval, and loses random ones if it has too many."""
    chosen = np.flatnonzero(child)
    return _individual(rng.permutation(chosen) if len(chosen) else rng.integers(len(child), size=1), intervals)


def _individual(order: Array, intervals: Intervals) -> Individual:
    bits = np.zeros(intervals.count, np.int8)
    bits[intervals.within_budget(order.tolist())] = 1
    return Individual("b", bits.tobytes())

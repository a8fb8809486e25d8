"""An evolutionary search over settings. It needs no gradient, since trees have none and settings may be labels.

It keeps a generation as arrays, and predicts it in one call, where DEAP would handle one individual at a time.

It starts from a Latin hypercube of 400 runs, with some of the training rows' settings, and varies the best with
shrinking steps. Settings are rounded to a power of ten no larger than 1/200 of their range, and the rounded run is
predicted.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from stoker.decisions.settings import Setting, latin_hypercube
from stoker.runtime import Array

_FIRST_GENERATION = 400
_CHILDREN = 64
_PARENTS = 12
_WIDEST_STEP, _FINEST_STEP = 0.25, 0.004


class Population(NamedTuple):
    shares: Array
    """(runs, settings), each from 0 to 1."""
    fitnesses: Array
    """(runs, goals); more is better."""
    violations: Array
    """Zero for a feasible run."""

    def take(self, rows: Array) -> "Population":
        return Population(self.shares[rows], self.fitnesses[rows], self.violations[rows])

    def ranking(self, goal: int = 0) -> Array:
        return np.lexsort((-self.fitnesses[:, goal], self.violations))

    def best(self, count: int) -> Array:
        """Up to `count` feasible runs that no other beats in every goal, spread out; else the one nearest feasible."""
        feasible = np.flatnonzero(self.violations == 0)
        if not len(feasible) or self.fitnesses.shape[1] == 1:
            return self.ranking()[:1]
        front = feasible[pareto_front(self.fitnesses[feasible])]
        return front[spread_out(self.fitnesses[front], count)]


def pareto_front(fitnesses: Array) -> Array:
    """The positions of the Pareto front; of equal rows, one."""
    left, front = np.lexsort(-fitnesses.T[::-1]), []
    while len(left):
        front.append(left[0])
        left = left[(fitnesses[left] > fitnesses[left[0]]).any(axis=1)]
    return np.array(front)


def spread_out(fitnesses: Array, count: int) -> Array:
    """The best row for each goal, then each time the row farthest from those already chosen. Sorted."""
    points = fitnesses / np.where(np.ptp(fitnesses, axis=0) > 0, np.ptp(fitnesses, axis=0), 1.0)
    extremes = list(dict.fromkeys(points.argmax(axis=0)))
    distances, chosen = np.full(len(points), np.inf), []
    for step in range(min(count, len(points))):
        chosen.append(extremes[step] if step < len(extremes) else distances.argmax())
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return np.sort(chosen)


def search(
    evaluate: Callable[[Array], Population], settings: Sequence[Setting], starts: Array, random: np.random.Generator
) -> Population:
    """Every run that was tried. `starts` join the first generation."""
    tried = evaluate(np.vstack([latin_hypercube(_FIRST_GENERATION, len(settings), random), starts]))
    goals = tried.fitnesses.shape[1]
    for step in np.geomspace(_WIDEST_STEP, _FINEST_STEP, 4 + 3 * min(len(settings), 12)):
        children = evaluate(_children(_parents(tried, settings), settings, _CHILDREN * min(goals, 3), step, random))
        tried = Population(*map(np.concatenate, zip(tried, children, strict=True)))
    return tried


def _parents(tried: Population, settings: Sequence[Setting]) -> Array:
    goals = tried.fitnesses.shape[1]
    chosen = [tried.ranking(goal)[: _PARENTS // goals + 1] for goal in range(goals)]
    chosen.append(tried.best(3 * _PARENTS))
    # Each level keeps its own best run, so that one which starts badly can still win.
    ranking = tried.ranking()
    for k, setting in enumerate(settings):
        if setting.levels:
            firsts = np.unique(setting.at(tried.shares[ranking, k]), return_index=True)[1]
            chosen.append(ranking[np.sort(firsts)[: _PARENTS // 2]])
    return tried.shares[np.concatenate(chosen)]


def _children(
    parents: Array, settings: Sequence[Setting], count: int, step: float, random: np.random.Generator
) -> Array:
    own, a, b = parents[random.integers(len(parents), size=(3, count))]
    # Good runs line up along an active constraint, so the difference between two of them points along it.
    along = random.uniform(0, 1, (count, 1)) * (random.random((count, 1)) < 0.6) * (a - b)
    moved = random.random(own.shape) < max(0.5, 1 / len(settings))
    jitter = step * 4 ** random.uniform(-1, 0.5, (count, 1)) * random.normal(size=own.shape) * moved
    redrawn = random.random(own.shape) < 0.2
    discrete = np.array([bool(setting.levels) for setting in settings])
    return np.where(discrete, np.where(redrawn, random.random(own.shape), own), own + along + jitter).clip(0, 1)

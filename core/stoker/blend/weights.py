"""Choosing candidates, and their weights, from held-out errors."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from stoker.blend.pool import Pool
from stoker.runtime.parts import Array
from stoker.search.plan import Fold

_RESAMPLES = 32
_PULL = 3.0
_LEAST_WEIGHT = 0.03


def choose(pools: Sequence[Pool], route: str, fold: Fold | None, one_sensor: bool) -> list[Array]:
    """For each target, a weight on each of its candidates."""
    if one_sensor:
        return _within_one_sensor(pools, fold)
    return [_blend(pool, route, fold) if pool.blended else _only(pool, np.argmin(pool.losses(fold))) for pool in pools]


def blend_weights(errors: Array, units: Array) -> Array:
    """Weights that sum to one and keep the blend's error low, for errors of shape (rows, members).

    The best weights on a few studies are mostly noise, so they are pulled towards equal, and averaged over
    resamples of the units (samples or groups) whose errors are independent.
    """
    members = errors.shape[1]
    if not len(errors):
        return np.full(members, 1 / members)
    units = np.unique(units, return_inverse=True)[1]
    count = units.max() + 1
    errors = errors / (np.sqrt(np.mean(errors**2, axis=0)).min() + 1e-150)
    weights = np.zeros(members)
    for draw in np.random.default_rng(0).dirichlet(np.ones(count), _RESAMPLES):
        share = draw[units] / draw[units].sum()
        weights += _simplex_minimum((errors.T * share) @ errors + _PULL / count * np.eye(members))
    weights[weights < _LEAST_WEIGHT * weights.max() / max(weights.max() / weights.sum(), _LEAST_WEIGHT)] = 0.0
    return weights / weights.sum()


def _simplex_minimum(gram: Array) -> Array:
    """The w >= 0 with sum 1 that minimises w' gram w. Least squares with one more row has the same direction."""
    values, vectors = np.linalg.eigh(gram)
    root = np.vstack([(vectors * np.sqrt(values.clip(0.0))).T, np.ones(len(gram))])
    weights = nnls(root, np.append(np.zeros(len(gram)), 1.0), maxiter=100 * len(gram))[0]
    return weights / weights.sum()


def _blend(pool: Pool, route: str, fold: Fold | None) -> Array:
    slots = pool.evidence(route, fold)
    errors = pool.errors(slots)
    losses = (errors**2).sum(axis=0)
    of_family = [np.flatnonzero(pool.families == family) for family in dict.fromkeys(pool.families)]
    members = [own[np.argmin(losses[own])] for own in of_family]
    units = pool.groups if pool.route_scheme[route] == "groups" else pool.samples
    weights = np.zeros(len(pool.trials))
    weights[members] = blend_weights(errors[:, members], units[slots])
    return weights


def _within_one_sensor(pools: Sequence[Pool], fold: Fold | None) -> list[Array]:
    """One candidate that fits all targets on the same bands, or each target's best on its share of them."""
    losses = [pool.losses(fold) for pool in pools]
    shared = [[len(trial.candidate.targets) > 1 for trial in pool.trials] for pool in pools]
    options = [[pool.trials.index(trial) for pool in pools] for trial in np.compress(shared[0], pools[0].trials)]
    if not any(all(each) for each in shared):
        options.append([int(np.argmin(np.where(s, np.inf, loss))) for s, loss in zip(shared, losses, strict=True)])
    best = min(options, key=lambda picks: sum(loss[pick] for loss, pick in zip(losses, picks, strict=True)))
    return [_only(pool, pick) for pool, pick in zip(pools, best, strict=True)]


def _only(pool: Pool, pick: int | np.integer) -> Array:
    return (np.arange(len(pool.trials)) == pick).astype(float)

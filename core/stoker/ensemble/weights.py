"""Choosing candidates, and their weights, from held-out errors.

The best two of a family's default trials may join a blend. A tuned family joins as a weighted mean of its best five, so
that one lucky trial cannot take over, and its default trials stay in that mean unless they are clearly worse. The
errors that chose those trials flatter them, so the default blend keeps about half of the weight on the same condition.

Weights start from each family's `trust`, divided by its relative held-out MSE to the power 0.4 √n, for n samples or
groups. They move towards the least-squares weights as n grows past a few hundred. Weights under 3% are dropped.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy.optimize import nnls

from stoker.ensemble.candidates import Candidates
from stoker.evaluation.splits import Fold
from stoker.runtime.parts import Array

_PULL = 300.0
_DISCOUNT = 0.4
_POOL_PULL, _POOL_DISCOUNT = 100.0, 0.2
_USUAL_OF_A_FAMILY, _POOLED_OF_A_FAMILY = 2, 5
_USUAL_SHARE, _DOUBTFUL_UNITS = 0.2, 30
_LEAST_WEIGHT = 0.03


def choose(by_target: Sequence[Candidates], blend: str, fold: Fold | None) -> list[Array]:
    """For each target, a weight on each of its candidates."""
    if by_target[0].band_limited:
        return _within_band_limit(by_target, fold)
    return [_weights(candidates, blend, fold) for candidates in by_target]


def trial_weights(errors: Array, units: Array, families: Array, usual: Array, trust: Array) -> Array:
    """As `blend_weights`, for trials of these `families`. After tuning, the blend of the `usual` ones keeps a share."""
    tuned = _by_family(errors, units, families, usual, trust)
    if usual.all() or not usual.any():
        return tuned
    both = np.column_stack([tuned, np.zeros(len(usual))])
    both[usual, 1] = _by_family(errors[:, usual], units, families[usual], usual[usual], trust[usual])
    return both @ blend_weights(errors @ both, units, np.ones(2), _POOL_DISCOUNT, _POOL_PULL)


def _by_family(errors: Array, units: Array, families: Array, usual: Array, trust: Array) -> Array:
    """A family gains no weight by having many trials."""
    blocks, priors = [], []
    for family in dict.fromkeys(families):
        own = np.flatnonzero(families == family)
        contenders = _contenders(errors[:, own], units, usual[own])
        blocks.append((np.arange(len(families))[:, None] == own) @ contenders)
        priors += [trust[own[0]] / contenders.shape[1]] * contenders.shape[1]
    shares = np.hstack(blocks)
    return _without_slight(shares @ blend_weights(errors @ shares, units, np.array(priors)))


def blend_weights(errors: Array, units: Array, trust: Array, discount: float = _DISCOUNT, pull: float = _PULL) -> Array:
    """Weights that sum to one and keep the blend's error low, for errors of shape (rows, members).

    The best weights on a few studies are mostly noise. So they start from each member's `trust`, discounted by its
    own error, and stay near that. More units (samples or groups) make the discount steeper and the pull weaker.
    """
    if not len(errors):
        return trust / trust.sum()
    units = np.unique(units, return_inverse=True)[1]
    # A unit that every member misses, such as a mistyped study, would otherwise decide the weights alone.
    misses = np.sqrt(np.bincount(units, np.median(errors**2, axis=1)) / np.bincount(units)) + 1e-150
    shares = np.minimum(np.median(misses) / misses, 1.0)[units]
    gram = (errors.T * shares) @ errors + 1e-300 * np.eye(len(trust))
    gram /= gram.diagonal().min()
    prior = trust * gram.diagonal() ** (-discount * np.sqrt(len(misses)))
    return _without_slight(_simplex_minimum(gram, prior / prior.sum(), pull / len(misses)))


def _without_slight(weights: Array) -> Array:
    """Each member costs time in every prediction."""
    weights = np.where(weights < min(_LEAST_WEIGHT, weights.max()), 0.0, weights)
    return weights / weights.sum()


def _simplex_minimum(gram: Array, prior: Array, pull: float) -> Array:
    """The w >= 0 with sum 1 that minimises w' gram w + pull × |w - prior|²."""
    # On the simplex w - prior is linear in w, and least squares with one more row has the minimum's direction.
    scale = 1 / np.sqrt(gram.diagonal())
    values, vectors = np.linalg.eigh(gram * np.outer(scale, scale))
    apart = np.sqrt(pull) * (np.eye(len(prior)) - prior[:, None])
    root = np.vstack([(vectors * np.sqrt(values.clip(0.0))).T, apart * scale, scale])
    weights = scale * nnls(root, np.append(np.zeros(len(root) - 1), 1.0), maxiter=100 * len(prior))[0]
    return weights / weights.sum()


def _weights(candidates: Candidates, blend: str, fold: Fold | None) -> Array:
    if not candidates.blended:
        return _only(candidates, np.argmin(candidates.losses(fold)))
    slots, unseen = candidates.selection_slots(blend, fold), candidates.blend_scheme[blend] == "groups"
    units = (candidates.groups if unseen else candidates.samples)[slots]
    usual = np.array([trial.usual for trial in candidates.trials])
    return trial_weights(candidates.errors(slots), units, candidates.families, usual, candidates.trust[:, int(unseen)])


def _contenders(errors: Array, units: Array, usual: Array) -> Array:
    """(trials, contenders) of one family: its best `usual` trials, or with further trials one mean of the better ones.

    The best of many trials is partly the luckiest. So the mean is a broad one, and the usual trials stay in it: the
    fewer the units that chose, the more so.
    """
    order = np.argsort((errors**2).sum(axis=0), kind="stable")
    own = (np.arange(len(order))[:, None] == order[usual[order]][:_USUAL_OF_A_FAMILY]).astype(float)
    if usual.all():
        return own
    better, trust = order[:_POOLED_OF_A_FAMILY], np.zeros(len(order))
    kept = max(_USUAL_SHARE, _DOUBTFUL_UNITS / (_DOUBTFUL_UNITS + len(np.unique(units))))
    trust[better] = (1 - kept) / len(better)
    trust += kept * own.sum(axis=1) / max(own.shape[1], 1)
    pool = np.flatnonzero(trust)
    trust[pool] = blend_weights(errors[:, pool], units, trust[pool], _POOL_DISCOUNT, _POOL_PULL)
    return trust[:, None]


def _within_band_limit(by_target: Sequence[Candidates], fold: Fold | None) -> list[Array]:
    """One candidate that fits all targets on the same bands, or each target's best on its share of them."""
    losses = [candidates.losses(fold) for candidates in by_target]
    shared = [[len(trial.candidate.targets) > 1 for trial in candidates.trials] for candidates in by_target]
    options = [
        [candidates.trials.index(trial) for candidates in by_target]
        for trial in compress(by_target[0].trials, shared[0])
    ]
    if not any(all(each) for each in shared):
        options.append([int(np.argmin(np.where(s, np.inf, loss))) for s, loss in zip(shared, losses, strict=True)])
    best = min(options, key=lambda picks: sum(loss[pick] for loss, pick in zip(losses, picks, strict=True)))
    return list(map(_only, by_target, best))


def _only(candidates: Candidates, pick: int | np.integer) -> Array:
    return (np.arange(len(candidates.trials)) == pick).astype(float)

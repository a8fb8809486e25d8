"""Replacing an average of many members by a few that predict nearly the same, since each costs time for every pixel."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from stoker.runtime import Array

# The few aim this share of the way from the average to the laboratory's values. So of two members that stand in for
# the average equally well, the more accurate is taken.
_LEAN = 0.15
_TOLERANCE = 0.04
_LEAST_MEMBERS, _MOST_MEMBERS = 4, 12


def pruned(residuals: Sequence[Array], weights: Array) -> Array:
    """Weights of the same shape, (members, targets), on a few members that the targets share.

    `residuals` has each target's held-out ones, (members, rows). Members are added one by one, the most useful first.
    From 4 to 12 are kept: enough to bring each target's mean squared distance from its aim under 4% of the average's
    mean squared error.
    """
    roots = [_root(own, shares @ own) for own, shares in zip(residuals, weights.T, strict=True)]
    kept: list[int] = []
    while True:
        trials = {m: [_nearest(root[:, [*kept, m]]) for root in roots] for m in range(len(weights)) if m not in kept}
        kept.append(min(trials, key=lambda m: sum(distance for _, distance in trials[m])))
        shares, distances = zip(*trials[kept[-1]], strict=True)
        if len(kept) >= min(_LEAST_MEMBERS if max(distances) < _TOLERANCE else _MOST_MEMBERS, len(weights)):
            few = np.zeros(weights.shape)
            few[kept] = np.transpose(shares)
            return few


def _root(residuals: Array, average: Array) -> Array:
    """A matrix for which |matrix @ weights| is the distance from the aim, over the average's error."""
    size = np.linalg.norm(average)
    return np.linalg.qr((residuals - (1 - _LEAN) * average).T / (size or np.inf)).R


def _nearest(root: Array) -> tuple[Array, float]:
    """The weights >= 0 with sum 1 that minimise |root @ weights|², and that minimum."""
    # Least squares with a row of ones under the matrix has the minimum's direction.
    ones = np.ones(root.shape[1])
    weights = nnls(np.vstack([root, ones]), np.append(np.zeros(len(root)), 1.0), maxiter=100 * len(ones))[0]
    weights /= weights.sum()
    return weights, float(np.square(root @ weights).sum())

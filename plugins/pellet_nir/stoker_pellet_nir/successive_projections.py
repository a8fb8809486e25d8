"""The successive projections algorithm (SPA), and its use on intervals.

iSPA scores each interval alone, and represents it by its longest centred column. From each of the five best it runs SPA
twice: plainly, and with each column's length set by its interval's score, since plain SPA never looks at the target. Up
to six prefixes of each chain are scored by the inner RMSECV of PLS, and the best is kept.
"""

import numpy as np

from stoker.runtime import Array

from .intervals import Choice, Intervals

_STARTS = 5
_PREFIXES = 6
_RELEVANCE_POWER = 4


def projection_chains(x: Array, starts: Array, length: int) -> Array:
    """(starts, length): from each start, again and again, the column with the longest remainder after projecting
    out those already taken.

    The remainders' lengths follow from a pivoted Cholesky factor of x'x, so x itself is never deflated.
    """
    each = np.arange(len(starts))
    chains = np.empty((len(starts), length), dtype=int)
    factors = np.zeros((len(starts), length, x.shape[1]))
    squares = np.tile(np.einsum("ij,ij->j", x, x), (len(starts), 1))
    rounding = 1e-14 * squares[0]
    for k in range(length):
        taken = chains[:, k] = squares.argmax(axis=1) if k else starts
        overlap = x[:, taken].T @ x - (factors[each, None, :k, taken] @ factors[:, :k])[:, 0]
        pivot = squares[each, taken]
        factors[:, k] = overlap / np.sqrt(np.where(pivot > rounding[taken], pivot, np.inf))[:, None]
        squares -= factors[:, k] ** 2
        squares[each, taken] = -np.inf
    return chains


def choose_by_projections(intervals: Intervals) -> Choice:
    """The best prefix of any SPA chain over the intervals' longest columns."""
    z = intervals.treated - intervals.treated.mean(axis=0)
    lengths = np.linalg.norm(z, axis=0)
    longest = np.lexsort([-lengths, intervals.of_band])[np.arange(intervals.count) * intervals.width]
    alone = intervals.errors([frozenset([k]) for k in range(intervals.count)])
    starts = intervals.ranked()[:_STARTS]
    # Plain SPA never looks at y, so a second set of chains scales columns by how well their intervals predict.
    relevance = (alone.min() / alone) ** _RELEVANCE_POWER / np.maximum(lengths[longest], 1e-150)
    choices = []
    for scale in (1.0, relevance):
        for chain in projection_chains(z[:, longest] * scale, starts, intervals.most):
            order = intervals.within_budget(chain.tolist())
            sizes = np.unique(np.geomspace(1, len(order), _PREFIXES).round().astype(int))
            choices += [frozenset(order[:size]) for size in sizes]
    return choices[int(np.argmin(intervals.errors(choices)))]

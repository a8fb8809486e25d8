"""Forward selection of the few terms of a sum that give nearly its values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from stoker.runtime.parts import Array

_CHECK_EVERY = 4
_RIDGE = 1e-10


@dataclass(frozen=True)
class Probes:
    """Rows `x` on which a form may change by `slack`, as a root mean square."""

    x: Array
    slack: Array
    checks: Sequence[Array]
    """Sets of rows that choose nothing. The change must be small enough in each."""

    @property
    def fitted(self) -> Array:
        """The rows that are in no check."""
        return np.delete(np.arange(len(self.x)), np.concatenate(self.checks))

    @classmethod
    def of(cls, sets: Sequence[tuple[Array, Array]]) -> "Probes":
        """From sets of rows with their slack. Every fourth row of each is a check."""
        x, slack = map(np.concatenate, zip(*sets, strict=True))
        ends = np.cumsum([0, *(len(rows) for rows, _ in sets)])
        return cls(x, slack, [np.arange(start, stop, _CHECK_EVERY) for start, stop in pairwise(ends)])

    def within(self, slopes: Array | float) -> "Probes":
        """For an inner form, which moves the outer one by these `slopes`."""
        return replace(self, slack=self.slack / np.abs(slopes))

    def miss(self, changes: Iterable[Array]) -> float:
        """The largest root mean square, in slacks, of the `changes` on each of the `checks`, for any output."""
        pairs = zip(changes, self.checks, strict=True)
        return float(np.sqrt(np.max([np.mean((change.T / self.slack[rows]) ** 2, axis=-1) for change, rows in pairs])))


def few_terms(
    terms: Array, values: Array, probes: Probes, costly: int, most: int, *, positive: bool = False
) -> Array | None:
    """Weights, most of them zero, with which the `terms` sum to the `values` within the probes' slack.

    Each step adds the term that lowers the squared error most, and so a row to the Cholesky factor of those chosen.

    Args:
        terms: (probes, terms)
        values: (probes,), or (probes, outputs) for outputs that share their terms and their slack.
        probes: The rows' slack, and those that only check the result.
        costly: Fewer terms than this take little time, so they must come closer: the squared slack falls with them.
        most: The most terms to choose.
        positive: Whether no weight may be negative. For one output only.

    Returns:
        The weights, (terms,) or (terms, outputs), or None if so many are not enough.
    """
    fitted, outputs = probes.fitted, values.shape[1:]
    rows, wanted = terms[fitted] / probes.slack[fitted, None], values[fitted].T / probes.slack[fitted]
    gram, moments, error = rows.T @ rows, wanted @ rows, np.vecdot(wanted, wanted)
    gram[np.diag_indices_from(gram)] *= 1 + _RIDGE
    checks = [(terms[own], values[own]) for own in probes.checks]
    left, factor, gains, chosen = gram.diagonal().copy(), np.zeros((most, len(gram))), np.zeros((most, *outputs)), []
    for k in range(most):
        sizes = moments if positive else np.linalg.norm(np.atleast_2d(moments), axis=0)
        merits = np.where(left > 0, sizes, 0.0) / np.sqrt(left.clip(1e-300))
        if not 0 < merits[best := int(merits.argmax())] < np.inf:
            break
        chosen.append(best)
        factor[k] = (gram[best] - factor[:k, best] @ factor[:k]) / np.sqrt(left[best])
        factor[k, best] = np.sqrt(left[best])  # The same, but rounding cannot make it zero.
        gains[k] = moments[..., best] / factor[k, best]
        moments, left, error = moments - gains[k, ..., None] * factor[k], left - factor[k] ** 2, error - gains[k] ** 2
        left[best], allowed = 0.0, min((k + 1) / costly, 1.0)
        if error.max() <= allowed * len(fitted) and not k % (1 + k // 16):  # A long list is checked less often.
            upper, right = np.triu(factor[: k + 1, chosen]), gains[: k + 1]
            weights = np.zeros((len(gram), *outputs))
            weights[chosen] = nnls(upper, right, maxiter=100 * most)[0] if positive else solve_triangular(upper, right)
            if probes.miss(own @ weights - goal for own, goal in checks) ** 2 <= allowed:
                return weights
    return None

"""An average of kernel regressions, one for each range of each pretreatment.

Each takes its penalty from the marginal likelihood, and its residuals with a whole sample left out come in closed form.
Its weight is its mean absolute residual to the power −√samples / `temperature`. Every replicate scan is fitted, so the
kernels learn to ignore what differs between scans of one specimen. Only a few kernels are kept, usually four, with
weights that give nearly the same held-out predictions as the whole average.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from stoker import Context, FormRegressor, StokerError
from stoker.runtime import Array
from stoker.runtime.forms import Form, Kernel, similarity, squared_distances
from stoker.runtime.pretreatments import NormalVariate
from stoker.runtime.steps import Project, Scale, Select, Step, apply_steps

from .folding import added
from .kernel_ridge import KernelScorer, kernel_ridge
from .pretreatment_bank import kernel_chains, pretreat_and_thin, ranges
from .pruning import pruned
from .replicates import SCORING_ROWS, scoring_rows, subset_note
from .selection import IGAPLS

_DIVISIONS = (1, 2)
# The kernel, whether bands are scaled to like variance, and the squared length scale over the spectra's variance.
_SHAPES = (("rbf", True, 60.0), ("matern32", True, 4.0), ("rbf", False, 60.0), ("matern32", False, 4.0))
_COMPONENTS_ON_MANY_ROWS = 48


@dataclass(frozen=True)
class Member:
    """A kernel of this `shape`, on the training rows after the `steps`."""

    steps: list[Step]
    support: Array
    shape: str

    def kernel(self, rows: Array) -> Array:
        points = self.support[rows]
        return similarity(squared_distances(points, points), self.shape)

    def compressed(self) -> "Member":
        """The member on its leading principal components, which keeps the saved model small."""
        if self.support.shape[1] <= _COMPONENTS_ON_MANY_ROWS:
            return self
        some = self.support[:: -(-len(self.support) // SCORING_ROWS)]
        project = Project(randomized_svd(some, _COMPONENTS_ON_MANY_ROWS, n_iter=1, random_state=0)[2].T)
        return Member([*self.steps, project], project.apply(self.support), self.shape)


class SpectralKernels(FormRegressor):
    """An average of kernel regressions on a bank of pretreatments, weighted by their held-out errors.

    Args:
        temperature: Above zero. A higher value spreads the weight over more of them.
        selection: Under the context's `max_bands`, the pretreatment with which iGA-PLS first chooses the bands.
        random_state: The seed of that choice.
    """

    multi_target = True

    def __init__(self, temperature: float = 0.7, selection: str = "snv", random_state: int | None = 0) -> None:
        self.temperature = temperature
        self.selection = selection
        self.random_state = random_state

    def fit_form(self, x: Array, y: Array, context: Context) -> Form:
        if not self.temperature > 0:
            raise StokerError(f"temperature must be above zero, not {self.temperature!r}.")
        self.rows_, self.bands_, sensor = len(x), np.arange(x.shape[1]), []
        if context.max_bands and context.max_bands < x.shape[1]:
            chooser = IGAPLS(self.selection, context.max_bands, random_state=self.random_state)
            self.bands_ = chooser.fit(x, y, context).bands_
            sensor = [Select(self.bands_)]
        bank = kernel_bank(
            x[:, self.bands_], context.signal, None if context.axis is None else context.axis[self.bands_]
        )

        seen = ~np.isnan(y)
        penalties, self.weights_ = self._weigh(bank, y, context.samples)
        branches = []
        for m in np.flatnonzero(self.weights_.any(axis=1)):
            member, duals, intercepts = bank[m], np.zeros(y.shape), np.zeros(y.shape[1])
            kernel = member.kernel(np.arange(len(y)))
            for t in np.flatnonzero(self.weights_[m]):
                rows, values = seen[:, t], self.weights_[m, t] * y[seen[:, t], t]
                duals[rows, t], intercepts[t] = kernel_ridge(kernel[rows][:, rows], values, penalties[m, t])
            branches.append(([*sensor, *member.steps], Kernel(member.support, duals, intercepts, member.shape)))
        return added(branches)

    def describe(self) -> dict[str, Any]:
        facts = {"bands": len(self.bands_), "members": int(self.weights_.any(axis=1).sum())}
        return facts | subset_note("weighed its members", self.rows_)

    def _weigh(self, bank: list[Member], y: Array, samples: Array) -> tuple[Array, Array]:
        """The penalties and the weights, as (members, targets). Targets with the same gaps are scored together."""
        (penalties, weights), residuals = np.empty((2, len(bank), y.shape[1])), dict[int, Array]()
        patterns, pattern_of = np.unique(~np.isnan(y.T), axis=0, return_inverse=True)
        for pattern, seen in enumerate(patterns):
            rows, targets = np.flatnonzero(seen)[scoring_rows(samples[seen])], np.flatnonzero(pattern_of == pattern)
            scorer = KernelScorer(y[np.ix_(rows, targets)], samples[rows])
            scores = [scorer.score(member.kernel(rows)) for member in bank]
            penalties[:, targets], own = map(np.array, zip(*scores, strict=True))
            weights[:, targets] = member_weights(np.abs(own).mean(axis=1), scorer.samples, self.temperature)
            residuals |= zip(targets, np.moveaxis(own, 2, 0), strict=True)
        return penalties, pruned([residuals[t] for t in range(y.shape[1])], weights)


def member_weights(errors: Array, samples: int, temperature: float) -> Array:
    """They sum to one. The best of many held-out errors is partly luck, so the weights follow them softly."""
    errors = errors + 1e-150
    weights = (errors.min(axis=0) / errors) ** (np.sqrt(samples) / temperature)
    return weights / weights.sum(axis=0)


def kernel_bank(x: Array, signal: str, axis: Array | None) -> list[Member]:
    """Each range of each pretreatment takes one kernel shape in turn: as varied as all four, at a quarter the cost."""
    chains, bank = kernel_chains(x, signal), []
    for c, (chain, own_snv) in enumerate(chains):
        steps, z = pretreat_and_thin(chain, x, axis)
        for r, (part, _) in enumerate(ranges(z.shape[1], _DIVISIONS)):
            narrowed = [Select(np.arange(z.shape[1])[part]), *[NormalVariate()] * own_snv]
            treated = apply_steps(narrowed, z)
            shapes = [_SHAPES[(c + r) % len(_SHAPES)]] if len(chains) > len(_SHAPES) else _SHAPES
            for shape, equalise, length in shapes:
                scale = _scale(treated, equalise, length)
                member = Member([*steps, *narrowed, scale], scale.apply(treated), shape)
                bank.append(member.compressed() if len(x) > SCORING_ROWS else member)
    return bank


def _scale(z: Array, equalise: bool, length: float) -> Scale:
    centre, spread = z.mean(axis=0), z.std(axis=0)
    if spread.max() <= 1e-9 * np.abs(centre).max():
        return Scale(centre, np.zeros(len(centre)))
    # The floor keeps a band that barely varies from having its noise blown up.
    factor = 1 / (spread + 0.1 * np.sqrt(np.mean(spread**2))) if equalise else np.ones(len(spread))
    return Scale(centre, factor / np.sqrt(length * np.sum((spread * factor) ** 2)))

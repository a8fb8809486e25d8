"""How unsure a model should be about untried runs, and how much each experiment would change that.

A saved model keeps no posterior, so a Gaussian process is fitted again to its training rows. A posterior variance
does not depend on the measured values, so the effect of an experiment is known before it is made.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from stoker.evaluation.compositions import connect, feedstock_codes
from stoker.families.likelihood import NOISE, Likelihood, Rows
from stoker.families.scaling import tame
from stoker.model import Model
from stoker.model.plant_errors import Cells, covariances, variances
from stoker.runtime import Array, Predictor
from stoker.runtime.forms import Rescaled
from stoker.runtime.steps import apply_steps

TRAINING_ROWS = 1000
_TUNING_ROWS = 150
_TUNING_STEPS = 20
_COMPONENTS = 12
_BLOCK_ROWS = 50


def scaled_rows(model: Predictor, x: Array, groups: Array) -> tuple[Rows, Rows, Array]:
    """The training rows and the rows `x` on one scale, and a mask of the columns that vary within a feedstock.

    `groups` holds each new row's training group, or -1.
    """
    evidence, count = model.evidence, len(model.evidence.x)
    both = np.vstack([evidence.x, x])
    if model.design:
        z = model.design.apply(both)
        roles = ["category" if "=" in name else "" for name in model.design.names]
        analysis = [model.inputs[j].name for j in (model.feedstocks.columns if model.feedstocks else ())]
        local = ~np.isin(model.design.names, analysis)
    else:
        z = _spectral_scores(both)
        roles, local = [""] * z.shape[1], np.ones(z.shape[1], dtype=bool)
    z = apply_steps(tame(z, roles), z)

    feedstocks = feedstock_codes(model.feedstocks, both) if model.feedstocks else np.append(evidence.groups, groups)
    studies = np.full(len(z), -1)
    trained = connect(feedstocks[:count], evidence.groups)
    if model.feedstocks or 1 < trained.max() + 1 < 0.9 * count:
        of_feedstock = trained.max() + 1 + np.arange(feedstocks.max() + 1)
        of_feedstock[feedstocks[:count]] = trained
        studies = np.where(feedstocks < 0, -1, of_feedstock[feedstocks])
    rows = Rows(z, feedstocks, studies)
    return rows.take(np.arange(count)), rows.take(np.arange(count, len(z))), local


def _spectral_scores(spectra: Array) -> Array:
    """The leading principal components of the spectra's shapes, with each one's offset and gain taken out."""
    if spectra.shape[1] <= _COMPONENTS:
        return spectra
    shapes = spectra - spectra.mean(axis=1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-300
    shapes -= shapes.mean(axis=0)
    # A few faulty scans would each take a component, so no row may weigh more than a usual one.
    sizes = np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-300
    capped = shapes * np.minimum(1.0, np.quantile(sizes, 0.8) / sizes)
    basis = np.random.default_rng(0).normal(size=(shapes.shape[1], 2 * _COMPONENTS))
    for _ in range(3):
        basis = np.linalg.qr(capped.T @ (capped @ basis))[0]
    directions = np.linalg.svd(capped @ basis, full_matrices=False)[2][:_COMPONENTS]
    return shapes @ (basis @ directions.T)


class FittedScale:
    """How the model's families see a target: perhaps relative to a design column, perhaps as a logarithm."""

    def __init__(self, model: Predictor, target: str) -> None:
        self.design, self.baseline, self.log = model.design, -1, False
        for member in model.members:
            if target in member.targets and isinstance(member.form, Rescaled):
                k = list(member.targets).index(target)
                self.baseline, self.log = int(member.form.baseline[k]), bool(member.form.log[k])
                break

    def apply(self, x: Array, y: Array) -> Array:
        """NaN where that is undefined."""
        with np.errstate(all="ignore"):
            scaled = np.log(y / self._divisors(x)) if self.log else y / self._divisors(x)
        return np.where(np.isfinite(scaled), scaled, np.nan)

    def slopes(self, x: Array, y: Array) -> Array:
        """The change in the target for a unit change on this scale."""
        return y if self.log else self._divisors(x)

    def _divisors(self, x: Array) -> Array:
        return self.design.apply(x)[:, self.baseline] if self.design and self.baseline >= 0 else np.ones(len(x))


class Posterior:
    """One target's uncertainty over candidate rows, of which those at `reference` stand for the model's future use."""

    def __init__(self, trained: Rows, y: Array, candidates: Rows, local: Array, reference: Array) -> None:
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(y)))[:TRAINING_ROWS]
        self.scale = y[rows].std() or 1.0
        tuning = rows[:_TUNING_ROWS]
        likelihood = Likelihood(trained.take(tuning), (y[tuning] - y[rows].mean()) / self.scale, local, freedom=1.0)
        self.covariance = likelihood.covariance(likelihood.maximise(likelihood.prior, _TUNING_STEPS))
        self.noise = self.covariance.variances[NOISE]
        self.candidates, self.reference = candidates, reference

        between, trained = self.covariance.between, trained.take(rows)
        root = cholesky(between(trained, trained) + self.noise * np.eye(len(rows)), lower=True, check_finite=False)
        self.explained = solve_triangular(root, between(trained, candidates), lower=True, check_finite=False)
        blocks = map(
            candidates.take, np.array_split(np.arange(len(candidates.z)), len(candidates.z) // _BLOCK_ROWS + 1)
        )
        prior = np.concatenate([between(block, block).diagonal() for block in blocks])
        self.variances = np.maximum(prior - (self.explained**2).sum(axis=0), 0.0)
        self.shared = self._covariances(self.reference)
        self.total = self.variances[self.reference].sum() + 1e-300

    @property
    def deviations(self) -> Array:
        """On the scale of the values that were given."""
        return self.scale * np.sqrt(self.variances)

    def gains(self) -> Array:
        """For each candidate, the share of the reference rows' first variance that measuring it would remove."""
        return np.einsum("ij,ij->i", self.shared, self.shared) / (self.variances + self.noise) / self.total

    def observe(self, row: int) -> None:
        """As if this candidate had been measured."""
        update = self._covariances(np.array([row]))[:, 0] / np.sqrt(self.variances[row] + self.noise)
        self.explained = np.vstack([self.explained, update])
        self.variances = np.maximum(self.variances - update**2, 0.0)
        self.shared -= np.outer(update, update[self.reference])

    def _covariances(self, rows: Array) -> Array:
        prior = self.covariance.between(self.candidates, self.candidates.take(rows))
        return prior - self.explained.T @ self.explained[:, rows]


class StarterPosterior(Posterior):
    """As `Posterior`, by a starter's own model of how plants differ, after any runs that it was adjusted with."""

    def __init__(self, model: Model, target: str, x: Array, reference: Array) -> None:
        from stoker.model.plant_prior import Prior, unadjusted  # It imports scikit-learn, which is slow.

        prior = Prior.of(unadjusted(model) or model, new_plant=True)
        t, own = ([column.name for column in each.targets].index(target) for each in (prior.model, model))
        runs = model.evidence.x[~np.isnan(model.evidence.y[:, own])]
        rows = np.vstack([x, runs])
        cells = prior.cells(rows, *prior.physical(rows, np.zeros(len(prior.spreads["shifts"]))))
        cells, self.spreads = cells.take(cells.target == t), prior.spreads
        self.cells, made = cells.take(np.arange(len(x))), cells.take(np.arange(len(x), len(rows)))
        self.scale, self.noise, self.reference = (
            self.spreads["unit"][t],
            self.spreads["parts"]["noise"][t][t],
            reference,
        )
        root = np.linalg.cholesky(self._between(made, made) + self.noise * np.eye(len(runs)))
        self.explained = np.linalg.solve(root, self._between(made, self.cells))
        before = sum(each for name, each in variances(self.spreads, self.cells).items() if name != "noise")
        self.variances = np.maximum(before - (self.explained**2).sum(axis=0), 0.0)
        self.shared = self._covariances(reference)
        self.total = self.variances[reference].sum() + 1e-300

    def _between(self, a: Cells, b: Cells) -> Array:
        return np.asarray(sum(each for name, each in covariances(self.spreads, a, b).items() if name != "noise"))

    def _covariances(self, rows: Array) -> Array:
        return self._between(self.cells, self.cells.take(rows)) - self.explained.T @ self.explained[:, rows]

"""Ridge regression on many pretreatments at once, with penalties chosen by marginal likelihood.

Each pretreatment's whole axis, three halves and seven quarters have a penalty each. These start equal, and a few
fixed-point updates move them towards the greatest marginal likelihood. Running on to the maximum overfits.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg

from stoker import Context, FormRegressor
from stoker.runtime import Array
from stoker.runtime.forms import Form

from .folding import linear_form
from .parameters import check_whole
from .pretreatment_bank import pretreat_and_thin, ranges, ridge_chains
from .replicates import replicate_contrasts, scoring_rows, subset_note

_DIVISIONS = (1, 2, 4)
_START_SIGNAL, _START_NOISE, _LEAST_NOISE = 10.0, 0.05, 1e-7


class SpectralRidge(FormRegressor):
    """Ridge regression on a bank of pretreatments, with a penalty for each range of bands.

    Args:
        updates: How often the penalties are updated to raise the marginal likelihood. Few keep them nearly equal.
    """

    multi_target = True

    def __init__(self, updates: int = 6) -> None:
        self.updates = updates

    def fit_form(self, x: Array, y: Array, context: Context) -> Form:
        check_whole(updates=self.updates)
        chains = ridge_chains(x, context.signal)
        steps, treated = zip(*(pretreat_and_thin(chain, x, context.axis) for chain in chains), strict=True)
        z = np.hstack(treated)
        centre = z.mean(axis=0)
        z -= centre
        blocks, prior = _blocks([each.shape[1] for each in treated], z.var(axis=0), np.abs(centre))
        coefficients, intercept = np.zeros((z.shape[1], y.shape[1])), np.zeros(y.shape[1])
        for t, target in enumerate(y.T):
            rows = np.flatnonzero(~np.isnan(target))
            some = rows[scoring_rows(context.samples[rows])]
            variances = self._variances(z[some], target[some], context.samples[some], blocks, prior)
            coefficients[:, t], intercept[t] = _ridge(z[rows], target[rows], variances)
        self.rows_ = len(x)
        parts = np.split(coefficients, np.cumsum([each.shape[1] for each in treated])[:-1])
        return linear_form(list(zip(steps, parts, strict=True)), intercept - centre @ coefficients, x.shape[1])

    def describe(self) -> dict[str, Any]:
        return {"bands": self.n_features_in_} | subset_note("chose its penalties", self.rows_)

    def _variances(self, z: Array, y: Array, samples: Array, blocks: Array, prior: Array) -> Array:
        """Each coefficient's prior variance over the noise's, by MacKay's fixed-point updates."""
        if not np.ptp(y):
            return np.zeros(z.shape[1])
        contrasts = replicate_contrasts(samples, y)
        z, y = z - z.mean(axis=0), (y - y.mean()) / y.std()
        shares, noise = _START_SIGNAL * prior, _START_NOISE
        for _ in range(self.updates):
            scaled = z * np.sqrt(shares @ blocks)
            covariance = scaled @ scaled.T + _START_SIGNAL + noise * np.eye(len(y))
            precision = np.linalg.inv(covariance)
            dual = precision @ y
            precision -= contrasts @ np.linalg.solve(contrasts.T @ covariance @ contrasts, contrasts.T)
            found, expected = blocks @ (dual @ z) ** 2, blocks @ np.einsum("ij,ij->j", precision @ z, z)
            shares = shares * np.divide(found, expected, out=np.zeros_like(found), where=expected > 0)
            noise = max(noise * (dual @ dual) / np.trace(precision), _LEAST_NOISE * max(1.0, 1e-3 * shares.sum()))
        return shares @ blocks / noise


def _blocks(widths: Sequence[int], variance: Array, level: Array) -> tuple[Array, Array]:
    """(blocks, columns): weights that give each range of bands unit variance. Also each block's prior share."""
    variance = np.where(variance > (1e-9 * level) ** 2, variance, 0.0)
    blocks, prior = [], []
    for start, width in zip(np.cumsum([0, *widths]), widths, strict=False):
        for part, siblings in ranges(width, _DIVISIONS):
            columns = slice(start + part.start, start + part.stop)
            blocks.append(np.zeros(len(variance)))
            blocks[-1][columns] = 1 / total if (total := variance[columns].sum()) else 0.0
            prior.append(1 / siblings)
    return np.array(blocks), np.array(prior) / sum(prior)


def _ridge(z: Array, y: Array, variances: Array) -> tuple[Array, float]:
    centre, root = z.mean(axis=0), np.sqrt(variances)
    scaled, target = (z - centre) * root, y - y.mean()
    wide = scaled.shape[1] > len(y)
    gram = scaled @ scaled.T if wide else scaled.T @ scaled
    solved = linalg.cho_solve(linalg.cho_factor(gram + np.eye(len(gram))), target if wide else target @ scaled)
    coefficients = root * (solved @ scaled if wide else solved)
    return coefficients, float(y.mean() - centre @ coefficients)

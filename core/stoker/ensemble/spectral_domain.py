"""Fitting the limits on Hotelling's T² and Q.

They use up to 12 principal components of the raw spectra. Each limit is the 99.5% point of a log-normal tail of
held-out samples' distances, and that of Q is at least three times their median.
"""

from dataclasses import replace

import numpy as np
from scipy import stats
from sklearn.utils.extmath import randomized_svd

from stoker.runtime.parts import Array
from stoker.runtime.spectral_domain import SpectralDomain

_FOLDS = 8
_MOST_COMPONENTS = 12
_EXPLAINED = 0.9999
_CONFIDENCE = 0.995
# Where Q is only the detector's noise it barely varies, and a slightly noisier scan is not an outlier.
_LEAST_Q_RATIO = 3.0


def fit_spectral_domain(x: Array, axis: Array, samples: Array) -> SpectralDomain:
    """Principal components of the spectra, with limits that about one new spectrum in thirty exceeds.

    The textbook limits come from the training rows' own distances, which the components were chosen to make
    small: with more bands than rows, a large share of new spectra fails them. These come from held-out samples.
    """
    labels = np.unique(samples, return_inverse=True)[1]
    count = labels.max() + 1
    whole = _principal_components(x, max(1, min(_MOST_COMPONENTS, count // 5, len(axis) // 2)))
    total = x.var(axis=0, ddof=1).sum()
    components = min(int(np.searchsorted(whole.variances.cumsum(), _EXPLAINED * total)) + 1, len(whole.variances))
    whole = replace(whole, loadings=whole.loadings[:, :components].copy(), variances=whole.variances[:components])

    held_out = whole.distances(x)
    if count > 2:
        for fold in range(min(_FOLDS, count)):
            test = labels % _FOLDS == fold
            held_out[test] = _principal_components(x[~test], components).distances(x[test])
    floors = np.array(
        [
            stats.chi2.ppf(_CONFIDENCE, components),
            max(_LEAST_Q_RATIO * np.median(held_out[:, 1]), 1e-12 * max(total, 1e-12)),
        ]
    )
    limits = np.maximum([_upper_limit(distances, count) for distances in held_out.T], floors)
    return replace(whole, limits=limits, held_out=held_out)


def _principal_components(x: Array, components: int) -> SpectralDomain:
    centre = x.mean(axis=0)
    _, singular, directions = randomized_svd(x - centre, components, n_iter=2, random_state=0)
    variances = singular**2 / max(len(x) - 1, 1)
    variances = np.maximum(variances, 1e-12 * max(variances[0], 1e-12))
    return SpectralDomain(centre, directions.T, variances, np.full(2, np.inf), np.empty((0, 2)))


def _upper_limit(distances: Array, samples: int) -> float:
    """A log-normal tail through the median and the 90th percentile, so that a few outliers do not stretch it."""
    middle, high = np.log(np.maximum(np.quantile(distances, [0.5, 0.9]), 1e-300))
    spread = (high - middle) / stats.norm.ppf(0.9)
    return float(np.exp(min(middle + spread * stats.t.ppf(_CONFIDENCE, max(samples - 1, 4)), 700.0)))

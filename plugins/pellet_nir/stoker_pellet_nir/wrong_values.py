"""Finding laboratory values that the other samples' spectra contradict, as a mistyped one is.

A value is wrong if it misses by over 7 standard errors, or 4.5 if a slipped decimal point explains it. The check needs
15 samples, and finds up to three wrong values of a target in each 300 samples.
"""

import numpy as np

from stoker import Context
from stoker.evaluation.samples import row_codes
from stoker.runtime import Array

from .kernel_ridge import KernelScorer, kernel_ridge
from .kernels import kernel_bank, member_weights
from .replicates import SCORING_ROWS, scoring_rows

_LEAST_SAMPLES = 15
_MOST_SUSPECTS = 3
_LEAST_FOR_A_MEDIAN = 30
_EVERY_MEMBER = 3
# Limits in standard errors. A value is judged sooner when a slip of the decimal point explains it.
_SUSPECT, _SLIPPED, _WRONG, _EXPLAINED = 4.0, 4.5, 7.0, 3.0
_SLIPS = np.array([0.01, 0.1, 10.0, 100.0])
_FAMILIAR = 2.0
_LEAST_SHARE_OF_SPREAD, _LEAST_SHARE_OF_ERROR = 0.5, 0.7


def wrong_values(x: Array, y: Array, context: Context) -> Array:
    """For each value of `y`, (rows, targets), what the other samples suggest if it is wrong; otherwise NaN.

    The error must be far beyond those of other samples at that level, and beyond what the kernels' disagreement on
    that spectrum allows. So a sample that really is extreme, and has the spectrum to show it, is kept.
    """
    expected = np.full(y.shape, np.nan)
    patterns, pattern_of = np.unique(~np.isnan(y.T), axis=0, return_inverse=True)
    for pattern, seen in enumerate(patterns):
        for rows in _batches(np.flatnonzero(seen), context.samples, y):
            samples = context.samples[rows]
            if len(np.unique(samples)) < _LEAST_SAMPLES:
                continue
            bank = kernel_bank(x[rows], context.signal, context.axis)[::_EVERY_MEMBER]
            kernels = [member.kernel(np.arange(len(rows))) for member in bank]
            targets = np.flatnonzero(pattern_of == pattern)
            first = _held_out(kernels, y[np.ix_(rows, targets)], samples, np.ones(len(rows), dtype=bool))
            for t, held_out in zip(targets, first, strict=True):
                expected[rows, t] = _contradicted(kernels, y[rows, t], samples, held_out)
    # A row that no batch held shares the verdict on its sample's value.
    for row, t in np.argwhere(~np.isnan(expected)):
        expected[(context.samples == context.samples[row]) & (y[:, t] == y[row, t]), t] = expected[row, t]
    return expected


def _batches(rows: Array, samples: Array, y: Array) -> list[Array]:
    """Sets of whole samples, each small enough for a kernel, in which every value of a sample has a scan."""
    codes = np.unique(samples[rows], return_inverse=True)[1]
    count = -(-(codes.max() + 1) // SCORING_ROWS)
    batches = [rows[codes % count == k] for k in range(count)]
    return [batch[scoring_rows(row_codes(np.column_stack([samples[batch], y[batch]])))] for batch in batches]


def _contradicted(kernels: list[Array], y: Array, samples: Array, held_out: Array) -> Array:
    """The worst values are set aside one by one, so that they cannot hide each other, and judged from the last."""
    values = row_codes(np.column_stack([samples, y]))
    scans, train, suspects = np.bincount(values), np.ones(len(y), dtype=bool), list[int]()
    given, among_all = np.bincount(values, y) / scans, np.zeros(0)
    while True:
        predicted, doubt = (np.bincount(values, each) / scans for each in held_out)
        errors, fitted = np.abs(given - predicted), np.bincount(values, train) > 0
        among_all = among_all if suspects else errors
        if len(suspects) == _MOST_SUSPECTS or (worst := _suspect(errors, predicted, fitted)) is None:
            break
        suspects.append(worst)
        train &= samples != samples[values == worst][0]
        (held_out,) = _held_out(kernels, y[:, None], samples, train)

    expected = np.full(len(given), np.nan)
    for suspect in reversed(suspects):
        others = np.flatnonzero(fitted)
        near = _at_its_level(suspect, predicted, others)[: len(others) // 3]
        error = max(_root_mean_square(errors[others]), _root_mean_square(errors[near]))
        novelty = max(1.0, doubt[suspect] / (_root_mean_square(doubt[others]) or np.inf))
        limit = max(_WRONG * error * novelty, _LEAST_SHARE_OF_SPREAD * given[others].std())
        if novelty < _FAMILIAR and np.abs(given[suspect] * _SLIPS - predicted[suspect]).min() < _EXPLAINED * error:
            limit = _SLIPPED * error * novelty
        # A few samples of a rare kind predict each other, which wrong values do not.
        alone = among_all[suspect] > _LEAST_SHARE_OF_ERROR * errors[suspect]
        if errors[suspect] > limit and alone and np.ptp(given[others]):
            expected[suspect] = predicted[suspect]
        else:
            fitted[suspect] = True
    return expected[values]


def _suspect(errors: Array, predicted: Array, fitted: Array) -> int | None:
    """The worst fitted value that is far beyond the usual error, both overall and at its own level."""
    others, far = np.flatnonzero(fitted), errors / (_SUSPECT * 1.48)
    for worst in np.argsort(-errors * fitted, kind="stable"):
        if not fitted[worst] or far[worst] <= np.median(errors[others]):
            break
        near = _at_its_level(worst, predicted, others)[: max(len(others) // 3, _LEAST_FOR_A_MEDIAN)]
        if far[worst] > np.median(errors[near]):
            return int(worst)
    return None


def _at_its_level(value: int, predicted: Array, others: Array) -> Array:
    """The `others`, from the one whose prediction is nearest to this value's."""
    return others[np.argsort(np.abs(predicted[others] - predicted[value]))]


def _held_out(kernels: list[Array], y: Array, samples: Array, train: Array) -> Array:
    """(targets, 2, rows): the prediction from the other samples in `train`, and the kernels' deviation about it."""
    scorer, each = KernelScorer(y[train], samples[train]), np.empty((len(kernels), *y.shape))
    for predicted, kernel in zip(each, kernels, strict=True):
        own = kernel[np.ix_(train, train)]
        penalties, residuals = scorer.score(own)
        predicted[train] = y[train] - residuals
        for t, penalty in enumerate(() if train.all() else penalties):
            dual, intercept = kernel_ridge(own, y[train, t], penalty)
            predicted[~train, t] = kernel[np.ix_(~train, train)] @ dual + intercept
    weights = member_weights(np.abs(each - y)[:, train].mean(axis=1), scorer.samples, temperature=1.0)[:, None]
    mean = (weights * each).sum(axis=0)
    return np.transpose([mean, np.sqrt((weights * (each - mean) ** 2).sum(axis=0))], (2, 0, 1))


def _root_mean_square(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))

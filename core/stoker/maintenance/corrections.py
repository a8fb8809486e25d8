"""Fitting and validating an adjustment: a standardisation of the spectra, then a slope and a bias for each target.

The method `auto` takes the best standardisation if there are pairs. It then adds a bias where that exceeds √2 standard
errors, and a slope, drawn towards 1, where that exceeds 2. Without pairs, spectra that have left the domain are first
brought back to the training mean, by a gain or an offset for each band. Adjusting again starts from the trained model;
only an earlier standardisation stays, when there are no new pairs.

Each sample is predicted by an adjustment made without it, in up to 20 folds. These errors give the scores of the scheme
`adjusted` and Student intervals, which are never claimed to be smaller than in training. With pairs and no laboratory
values, the errors are against the first instrument's predictions, plus their own error in quadrature.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from stoker.evaluation.samples import sample_means
from stoker.maintenance.adjustment_samples import Samples
from stoker.maintenance.standardisation import Standardisation, shifts, standardisations
from stoker.model.training_rows import training_rows
from stoker.runtime import Array, Predictor

MOST_FOLDS = 20
# In standard errors. A bias over √2 lowers the expected error; a slope needs 2, because it extrapolates badly.
_CLEAR_BIAS, _CLEAR_SLOPE = math.sqrt(2), 2.0
_CLEAR_GAIN = 0.85
"""The share of the simplest standardisation's squared error that another must get under."""
_Candidates = list[Standardisation | None]


@dataclass(frozen=True)
class Fit:
    """An adjustment fitted to all samples, and its cross-validation."""

    standardisation: Standardisation | None
    correction: Array
    """(2, targets): slopes and biases."""
    fold: Array
    held_out: Array
    """(rows, targets): each row's prediction by an adjustment made without its sample."""
    held_out_x: Array


def fit_adjustment(model: Predictor, data: Samples, method: str, outside: bool) -> Fit:
    """Each fold's standardisation is chosen on the other folds' errors. `outside` says the data left the domain."""
    # A correction applies to the values before bounds and totals.
    heads = [replace(head, column=replace(head.column, bounds=(-math.inf, math.inf))) for head in model.heads]
    unbounded = replace(model, heads=heads, totals=(), correction=None)
    fold = data.codes % MOST_FOLDS
    folds = range(fold.max() + 1)
    # The last fit is to all rows.
    fitted = [_candidates(model, data, fold != k, method, outside) for k in (*folds, -1)]
    held_out = np.empty((len(fitted[0]), *data.y.shape))
    corrections = np.empty((len(fitted), len(fitted[0]), 2, data.y.shape[1]))
    for k, options in enumerate(fitted):
        for c, option in enumerate(options):
            values = unbounded.values(option.apply(data.x) if option else data.x, data.known)
            slope, bias = corrections[k, c] = _corrections(
                values[fold != k], data.y[fold != k], data.codes[fold != k], method
            )
            held_out[c, fold == k] = (values + data.optimism)[fold == k] * slope + bias

    squares = np.nan_to_num((held_out - data.y) ** 2)
    chosen = np.array([_choose(squares[:, fold != k].sum(axis=1)) for k in (*folds, -1)])
    x = data.x.copy()
    for k in folds:
        if option := fitted[k][chosen[k]]:
            x[fold == k] = option.apply(x[fold == k])
    values = replace(model, correction=None).finished(held_out[chosen[fold], np.arange(len(fold))], data.x.T)
    return Fit(fitted[-1][chosen[-1]], corrections[-1, chosen[-1]], fold, values, x)


def _candidates(model: Predictor, data: Samples, rows: Array, method: str, outside: bool) -> _Candidates:
    """Spectra with pairs are standardised. Without pairs, they can only be shifted to the training mean."""
    second = sample_means(data.x[rows], data.codes[rows])
    if data.primary is not None:
        offset, *windows = standardisations(second, sample_means(data.primary[rows], data.codes[rows]))
        return [*windows] if method == "pds" else [offset, *windows]
    if model.spectrum and outside:
        typical = model.evidence.x[: training_rows(model)].mean(axis=0)
        return [*shifts(second.mean(axis=0), typical, reflectance=model.spectrum.positive and bool((data.x > 0).all()))]
    return [None]


def _choose(squares: Array) -> int:
    """From (candidates, targets) of squared errors, by the geometric mean over the targets."""
    losses = np.log(np.maximum(squares, 1e-300)).mean(axis=1)
    return int(losses.argmin()) if losses.min() < losses[0] + math.log(_CLEAR_GAIN) else 0


def _corrections(values: Array, y: Array, samples: Array, method: str) -> Array:
    lines = []
    for predicted, measured in zip(values.T, y.T, strict=True):
        rows = np.isfinite(predicted + measured)
        means = sample_means(np.column_stack([predicted, measured])[rows], samples[rows])
        lines.append(fit_line(means[:, 0], means[:, 1], method))
    return np.transpose(lines)


def fit_line(predicted: Array, measured: Array, method: str) -> tuple[float, float]:
    """The slope and the bias, by least squares under the methods "bias" and "slope".

    Under "auto" each is used only if it is significant, and a barely significant slope is shrunk towards 1.
    """
    count, errors, spread = len(predicted), measured - predicted, predicted - predicted.mean()
    if method != "bias" and (size := spread @ spread) > 1e-18 * (predicted @ predicted):
        change = spread @ errors / size
        residuals = errors - errors.mean() - change * spread
        threshold = _CLEAR_SLOPE**2 * (residuals @ residuals) / (count - 2) / size
        if change > -1 and (method == "slope" or change**2 > threshold):
            change -= 0.0 if method == "slope" else threshold / change
            return 1 + change, errors.mean() - change * predicted.mean()
    clear = abs(errors.mean()) > _CLEAR_BIAS * errors.std(ddof=1) / np.sqrt(count)
    return 1.0, errors.mean() if clear or method in ("bias", "slope") else 0.0

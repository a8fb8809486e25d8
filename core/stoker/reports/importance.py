"""Permutation importance that gives no credit for what a model merely memorised.

A saved model has seen all its rows, so its error on them is too small, and any shuffle would raise it. Only the rise
beyond the error of the same rows' held-out predictions is counted, and only if it is greater than that error's own
uncertainty.

Inputs are shuffled among about 200 training rows. Changing one part of an analysis also hides which feedstock it is, so
that loss is taken off each part, and the whole analysis is also shuffled as one. A spectrum is shuffled in 20
overlapping windows, apart from its offset and gain.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stoker.evaluation.metrics import rmse
from stoker.model import Model
from stoker.model.columns import analysis_mask
from stoker.model.targets import chosen_targets, narrowed
from stoker.runtime import Array, Predictor

WHOLE_ANALYSIS = "whole analysis"
_SHUFFLED_ROWS = 200
_LEAST_ROWS_OF_TARGET = 50
_WINDOWS = 20


class Importance(NamedTuple):
    names: list[str]
    """The inputs in their order and then perhaps `WHOLE_ANALYSIS`, or the centres of windows of bands."""
    rise: Array
    """(names, targets): the RMSE with that part shuffled, less the held-out RMSE. Zero if within the error."""
    rows: int
    """How many training rows it was measured on."""


def unrecognised(model: Predictor, x: Array) -> Array:
    """The same rows, with their analyses moved just far enough to count as an unseen feedstock's."""
    x = x.copy()
    if model.feedstocks:
        x[:, model.feedstocks.columns] += 1.1 * model.feedstocks.tolerance
    return x


def measure_importance(model: Predictor) -> Importance:
    if plant := model.record.get("adjustment", {}).get("plant"):  # A few runs are too few to shuffle.
        first = Model.of(plant["model"])
        model = narrowed(first, chosen_targets(first, [column.name for column in model.targets]))
    evidence, random = model.evidence, np.random.default_rng(0)
    held = evidence.held_out.get("rows") or next(iter(evidence.held_out.values()))
    chosen = _choose_rows(~np.isnan(evidence.y[held["row"]] + held["value"]), random)
    rows = held["row"][chosen]
    x, y = evidence.x[rows], np.where(np.isnan(held["value"][chosen]), np.nan, evidence.y[rows])
    donors = evidence.x[random.permutation(rows)]
    known = None if model.feedstocks else held["known"][chosen].astype(bool)

    # A log's model has an offset to the level of the latest rows, which is no error of any input's.
    fitted = model.values(x, known)
    offset = np.ma.masked_invalid(fitted - y).mean(axis=0).filled(0.0)

    def error(values: Array) -> Array:
        return np.array([rmse(errors[~np.isnan(errors)]) for errors in (values - y).T])

    floor = np.maximum(error(held["value"][chosen]), error(fitted - offset))
    # Changing any part of an analysis also hides which feedstock it is. The input gets no credit for that.
    unseen = np.maximum(floor, error(model.values(unrecognised(model, x)) - offset)) if model.feedstocks else floor
    names, rises = [], []
    for name, shuffled, in_analysis in (_shuffled_bands if model.spectrum else _shuffled_inputs)(model, x, donors):
        names.append(name)
        rises.append(error(model.values(shuffled, known) - offset) - (unseen if in_analysis else floor))
    counts = np.array([len(np.unique(rows[~np.isnan(values)])) for values in y.T])
    standard_error = floor / np.sqrt(2 * counts.clip(min=1))
    return Importance(names, np.where(np.array(rises) > standard_error, rises, 0.0), len(np.unique(rows)))


def _choose_rows(scored: Array, random: np.random.Generator) -> Array:
    """A random subset with enough rows of each target; a small table is repeated."""
    order = random.permutation(len(scored))
    scarce = (scored[order] & (scored[order].cumsum(axis=0) <= _LEAST_ROWS_OF_TARGET)).any(axis=1)
    needed = scarce | (np.arange(len(order)) < _SHUFFLED_ROWS)
    return np.tile(order[needed], max(1, _SHUFFLED_ROWS // needed.sum()))


def _shuffled_inputs(model: Predictor, x: Array, donors: Array) -> Iterator[tuple[str, Array, bool]]:
    positions = np.arange(x.shape[1])
    analysis = analysis_mask(model)
    for j, column in enumerate(model.inputs):
        yield column.name, np.where(positions == j, donors, x), bool(analysis[j])
    if analysis.sum() > 1:
        yield WHOLE_ANALYSIS, np.where(analysis, donors, x), False


def _shuffled_bands(model: Predictor, x: Array, donors: Array) -> Iterator[tuple[str, Array, bool]]:
    """Swap each window's shape, but not the offset and gain. The change fades in, as real spectra have no steps."""
    assert model.spectrum
    bands = x.shape[1]
    change = donors - x
    if bands > _WINDOWS:
        scatter = np.linalg.qr(np.column_stack([np.ones(bands), x.mean(axis=0)]))[0]
        change -= change @ scatter @ scatter.T
    centres = np.linspace(0, bands - 1, min(bands, _WINDOWS)).round().astype(int)
    for centre in centres:
        fade = np.interp(np.arange(bands), centres, centres == centre)
        yield f"{model.spectrum.axis[centre]:g}", x + fade * change, False

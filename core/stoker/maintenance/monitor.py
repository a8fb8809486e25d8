"""`stoker.monitor`: whether a model still suits the rows that it is given.

Bias, RMSE and coverage raise an alarm when a t-test, an F-test or a binomial test shows that they are no chance, and
they are also large: a bias over half the validated RMSE, an RMSE over 1.3 times it, or a coverage under 80%. The tests
share a 1% chance of a false alarm. A sample's replicates count once, as do all rows of one unseen feedstock, and rows
that the model learned from are left out.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from stoker.evaluation.compositions import connect, feedstock_codes
from stoker.evaluation.metrics import rmse
from stoker.evaluation.samples import sample_codes, sample_means
from stoker.maintenance.comparison import LEAST_BIAS, LEAST_SPREAD, Comparison, compare
from stoker.maintenance.drift import input_drift
from stoker.model import Model, ModelLike, as_model
from stoker.model.training_rows import refuse_starter
from stoker.runtime import Array, StokerError
from stoker.schema.prediction import Data, Reading

_COLUMNS = ["target", "unit", "basis", "n", "bias", "rmse", "claimed_rmse", "coverage", "claimed_coverage", "alarm"]
_COVERAGE, _MOST_REASONS = 0.9, 8
_FALSE_ALARMS, _TESTS = 0.01, 3
"""The chance that a sound model raises any alarm about its accuracy in one run, and the tests for each target."""
_MOST_COVERAGE = 0.8
_OWN_VALUE = re.compile(r" -?[\d.]+(e[-+]?\d+)?(?= is )|(?<= is) [\d.e+]+ times(?= its limit)")


@dataclass(frozen=True)
class Monitoring:
    """The result of `monitor`. It is `ok` when there are no alarms."""

    model: str
    rows: int
    outside: float
    """The share of rows that are out of the domain, those with no prediction included."""
    unpredicted: int
    reasons: dict[str, int]
    """The commonest notes on those rows, with their counts."""
    inputs: pd.DataFrame
    """For each input or spectral region: `training_mean`, `mean`, their `shift` in training standard deviations, the
    shares of rows `outside` the training range and `missing`, and whether it `moved`. Those that moved come first."""
    targets: pd.DataFrame
    """For each measured target: `n`, `bias`, `rmse` and `coverage` as in `validate`, the claimed figures, `alarm`."""
    alarms: list[str]
    notes: list[str]

    @property
    def ok(self) -> bool:
        return not self.alarms


def monitor(
    model: ModelLike,
    data: Data,
    *,
    sheet: str | None = None,
    reference: str | os.PathLike[str] | None = None,
    max_outside: float = 0.2,
) -> Monitoring:
    """Check new rows against a model's domain and, where they have laboratory values, against its scores.

    Args:
        model: A model, a training's result, or anything that `load` takes.
        data: The new rows, as a DataFrame or a file.
        sheet: The sheet of a workbook.
        reference: A second file with the laboratory values.
        max_outside: The share of rows that may be out of the domain without an alarm.

    Returns:
        The figures and the alarms. An alarm is not raised as an error.

    Raises:
        StokerError: The model or the data cannot be read, or `max_outside` is not from 0 to 1.
    """
    if not 0 <= max_outside <= 1:
        raise StokerError(f"--max-outside is a share from 0 to 1, such as 0.2, and not {max_outside:g}.")
    model = as_model(model)
    refuse_starter(model, "monitoring")
    reading = model.read(data, sheet=sheet, reference=reference)
    if not len(reading.x):
        raise StokerError("The data has no rows to monitor. Check the file.")
    predicted = model.predict_matrix(reading.x, reading.notes, reading.known)
    outside = ~predicted["in_domain"]
    inputs = input_drift(model, reading.x)

    alarms, notes = [], list(reading.remarks)
    if outside.mean() > max_outside:
        moved = ", ".join(inputs["input"][inputs["moved"]])
        alarms.append(
            f"{outside.sum()} of {len(outside)} rows are out of the domain, over the limit of {max_outside:.0%}."
            + (f" Moved: {moved}." if moved else "")
        )
    targets = _check_targets(model, reading, predicted, alarms, notes)
    blank, reasons = int(reading.notes.blank.sum()), _reasons(predicted["note"][outside])
    share = float(outside.mean())
    return Monitoring(model.reference, len(outside), share, blank, reasons, inputs, targets, alarms, notes)


def _check_targets(
    model: Model, reading: Reading, predicted: dict[str, Array], alarms: list[str], notes: list[str]
) -> pd.DataFrame:
    """`Monitoring.targets`. It adds to `alarms` and `notes`."""
    if np.isnan(reading.y[~reading.notes.blank]).all():
        notes.append("No predicted row has a laboratory value, so accuracy was not checked.")
    table = []
    for each in compare(model, reading, predicted, notes):
        raised = list(_alarms(model, each, _independent_units(model, reading, each)))
        table.append(each.figures() | {"claimed_coverage": _COVERAGE, "alarm": bool(raised)})
        alarms += raised
    return pd.DataFrame(table, columns=_COLUMNS)


def _independent_units(model: Model, reading: Reading, compared: Comparison) -> Array:
    """A code for each compared row. An alarm must be rare, so rows that may share an error count as one."""
    x, units = reading.x[compared.rows], compared.samples
    if model.spectrum:
        labels = [reading.labels[row] for row in compared.rows]
        return connect(units, sample_codes(x, labels, reading.y[compared.rows]))
    if model.feedstocks:  # An unseen feedstock's rows share most of their error.
        return np.where(reading.known[compared.rows], units, -1 - feedstock_codes(model.feedstocks, x))
    return units


def _alarms(model: Model, compared: Comparison, units: Array) -> Iterator[str]:
    """An alarm for each departure that is too large to be chance, and large enough to matter.

    Rows with one code in `units` count as one observation.
    """
    column, level, figures = compared.column, _FALSE_ALARMS / (_TESTS * len(model.heads)), compared.figures()
    z = (compared.predicted - compared.measured) / compared.claimed_rmse.clip(1e-12)
    means, squares, shares = (sample_means(values, units) for values in (z, z**2, compared.covered))
    # The validated RMSE is itself an estimate, from a limited number of rows with correlated errors.
    count, freedom = len(means), max(compared.claimed_samples // 2, 2)
    if 2 * special.stdtr(freedom, -abs(means.mean()) * np.sqrt(count)) < level and abs(means.mean()) > LEAST_BIAS:
        side = "high" if figures["bias"] > 0 else "low"
        yield f"{column.name} is predicted too {side}, by {abs(figures['bias']):.3g} {column.unit}".rstrip() + "."
    if special.fdtrc(count, freedom, squares.mean()) < level and squares.mean() > LEAST_SPREAD**2:
        against = f"against {figures['claimed_rmse']:.3g} in validation"
        yield f"{column.name} has an RMSE of {rmse(compared.predicted - compared.measured):.3g}, {against}."
    if special.bdtr(round(shares.sum()), count, _COVERAGE) < level and shares.mean() < _MOST_COVERAGE:
        yield f"{column.name}'s 90% intervals hold only {figures['coverage']:.0%} of the laboratory values."


def _reasons(notes: Array) -> dict[str, int]:
    """The commonest reasons in the rows' notes, without each row's own value."""
    counts: Counter[str] = Counter()
    for note, rows in Counter(notes).items():
        for reason in note.split("; "):
            counts[_OWN_VALUE.sub(lambda found: " over" * found[0].endswith("times"), reason)] += rows
    return dict(counts.most_common(_MOST_REASONS))

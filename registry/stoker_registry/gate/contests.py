"""Several models' predictions for the same rows, none of which comes from a fit that saw the row.

Where a model trained on a row, its held-out prediction is used. A row counts as trained on if it has the same inputs,
or is a near-copy of a training row. A fresh scan of an old sample is a new row.

The rows are those of `--data`. Otherwise each model's training rows are a set, kept apart so that a candidate's wrong
values cannot count against the holder. Held-out feedstocks are a further set, if both models have the same grouping. An
adjusted version is judged on the samples that it was adjusted with. A set needs 5 samples.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from stoker.evaluation.copies import find_copies
from stoker.evaluation.samples import find_rows, row_codes
from stoker.model import Model
from stoker.runtime import Array, Column, Notes, StokerError


@dataclass(frozen=True)
class Contest:
    """One target on one set of rows."""

    target: str
    rows: str
    """Which rows, in words."""
    truth: dict[int, Array]
    """By the position of each model that has the target, in that model's unit; as is `predicted`."""
    predicted: dict[int, Array]
    clusters: Array
    """Rows with one number here are not independent of each other."""
    even: bool
    """False where the models had different training rows, which puts the one with fewer at a disadvantage."""


@dataclass(frozen=True)
class Measurements:
    """A user's rows with measured targets, which may stand in a second file, `reference`."""

    data: pd.DataFrame | str | os.PathLike[str]
    sheet: str | None
    reference: str | os.PathLike[str] | None
    tell: Callable[[str], None]


@dataclass(frozen=True)
class Rows:
    """Rows in one model's inputs and targets. `given` is a mask of the inputs that their source has at all."""

    x: Array
    y: Array
    notes: Notes
    known: Array
    given: Array


def contests_on_file(models: Sequence[Model], given: Measurements) -> list[Contest]:
    """A contest for each target that the file measures."""
    label = Path(given.data).name if isinstance(given.data, str | os.PathLike) else "the DataFrame"
    readings = [model.read(given.data, sheet=given.sheet, reference=given.reference) for model in models]
    for remark in dict.fromkeys(remark for each in readings for remark in each.remarks):
        given.tell(remark)
    if blank := int(np.any([each.notes.blank for each in readings], axis=0).sum()):
        given.tell(f"Rows of {label} that cannot be predicted are left out: {blank}. `stoker predict` says why.")
    rows = [Rows(each.x, each.y, each.notes, each.known, np.ones(each.x.shape[1], dtype=bool)) for each in readings]
    measured = np.hstack([each.y for each in rows])
    if np.isnan(measured).all():
        names = ", ".join(dict.fromkeys(column.name for model in models for column in model.targets))
        raise StokerError(
            f"There are no measured values in {label} to score against. Add a column for one of: {names}."
        )
    clusters = row_codes(measured)
    twins = [training_positions(model, each) for model, each in zip(models, rows, strict=True)]
    return list(_contests(label, models, rows, _predictions(models, rows, twins), clusters, True))


def contests_on_training_rows(models: Sequence[Model]) -> list[Contest]:
    """On each model's rows apart, so that one trained on wrong values cannot make the others look as bad as itself."""
    contests: list[Contest] = []
    hashes = [(model.record["provenance"]["data_sha256"], len(model.evidence.x)) for model in models]
    same_data = len(set(hashes)) == 1
    for k, owner in enumerate(models):
        if hashes[k] in hashes[:k]:
            continue
        label = "held-out rows" if same_data else f"the rows of {owner.reference}"
        rows = [rows_of(owner, model) for model in models]
        twins = [training_positions(model, each) for model, each in zip(models, rows, strict=True)]
        twins[k] = np.arange(len(owner.evidence.x))
        predictions = _predictions(models, rows, twins)
        contests += _contests(label, models, rows, predictions, owner.evidence.samples, same_data)
        if not k and all("groups" in m.evidence.held_out and m.group_header == owner.group_header for m in models):
            predictions = [_held_out(model, "groups", twin) for model, twin in zip(models, twins, strict=True)]
            contests += _contests("held-out feedstocks", models, rows, predictions, owner.evidence.groups, same_data)
    return contests


def _predictions(models: Sequence[Model], rows: Sequence[Rows], twins: Sequence[Array]) -> list[Array]:
    """A held-out prediction where a model trained on the row, and a fresh one where it did not."""
    # If a row's feedstock is new to one model, the others answer as they did with that feedstock held out.
    new_to_one = np.any([(twin < 0) & ~each.known for each, twin in zip(rows, twins, strict=True)], axis=0)
    schemes = [list(model.evidence.held_out) for model in models]
    common = [scheme for scheme in schemes[0] if scheme != "groups" and all(scheme in each for each in schemes)]
    predictions = []
    for model, each, twin, own in zip(models, rows, twins, schemes, strict=True):
        values = _held_out(model, next(iter(common + own), ""), twin)
        if "groups" in own:
            values[new_to_one] = _held_out(model, "groups", twin)[new_to_one]
        fresh = (twin < 0) & ~each.notes.blank & each.given.all()
        if fresh.any():
            columns = model.predict_matrix(each.x[fresh], known=each.known[fresh])
            values[fresh] = np.column_stack([columns[column.name] for column in model.targets])
        predictions.append(values)
    return predictions


def rows_of(owner: Model, model: Model) -> Rows:
    """The training rows of `owner`, as `model` would read them."""
    evidence = owner.evidence
    notes = Notes(len(evidence.x))
    y, _ = _rearranged(evidence.y, owner.targets, model.targets)
    if model.spectrum is None:
        x, given = _rearranged(evidence.x, list(owner.inputs), list(model.inputs))
    else:
        x = np.full((len(y), len(model.spectrum.axis)), np.nan)
        given = np.zeros(x.shape[1], dtype=bool)
        try:
            if owner.spectrum:
                x, given = model.spectrum.take_matrix(evidence.x, owner.spectrum.axis, notes), ~given
        except StokerError:  # Another range or signal.
            pass
    labels = [evidence.group_names[g] if 0 <= g < len(evidence.group_names) else "" for g in evidence.groups]
    known = model.may_be_known({owner.group_header: labels}) if owner.group_header else None
    return Rows(x, y, notes, model.recognise(x, known), given)


def training_positions(model: Model, rows: Rows) -> Array:
    """For each row, its position among the model's training rows, or -1 if the model did not train on it."""
    if not rows.given.any():
        return np.full(len(rows.x), -1)
    measured = ~np.isnan(rows.y).all(axis=0)
    own_x, own_y = model.evidence.x[:, rows.given], model.evidence.y[:, measured]
    inputs = list(compress(model.inputs, rows.given))
    found = find_copies(rows.x[:, rows.given], rows.y[:, measured], own_x, own_y, inputs)
    if rows.given.all():  # The same inputs with other measurements are a replicate, or a corrected row.
        same_inputs = find_rows(rows.x, own_x[::-1])
        found = np.where((found < 0) & (same_inputs >= 0), len(own_x) - 1 - same_inputs, found)
    return found


def _rearranged(values: Array, columns: list[Column], wanted: list[Column]) -> tuple[Array, Array]:
    """`values` under the wanted columns, and a mask of those found with the same name, unit and basis."""
    result, found = np.full((len(values), len(wanted)), np.nan), np.zeros(len(wanted), dtype=bool)
    positions = {(column.label, column.categories is None): j for j, column in enumerate(columns)}
    for k, column in enumerate(wanted):
        j = positions.get((column.label, column.categories is None))
        if j is None:
            continue
        result[:, k], found[k] = values[:, j], True
        if column.categories is not None:
            codes = {label: code for code, label in enumerate(column.categories)}
            recoded = np.array([*(codes.get(label, -1) for label in columns[j].categories or ()), -1])
            filled = ~np.isnan(values[:, j])
            result[filled, k] = recoded[values[filled, j].astype(int)]
    return result, found


def _held_out(model: Model, scheme: str, twins: Array) -> Array:
    values = np.full((len(model.evidence.x) + 1, len(model.targets)), np.nan)  # The last is for a twin of -1.
    if held := model.evidence.held_out.get(scheme):
        values[held["row"]] = held["value"]
    return values[twins]


def _contests(
    label: str, models: Sequence[Model], rows: Sequence[Rows], predictions: Sequence[Array], clusters: Array, even: bool
) -> Iterator[Contest]:
    for name in dict.fromkeys(column.name for model in models for column in model.targets):
        truth, predicted = {}, {}
        for k, model in enumerate(models):
            for t, column in enumerate(model.targets):
                if column.name == name and not np.isnan(rows[k].y[:, t]).all():
                    truth[k], predicted[k] = rows[k].y[:, t], predictions[k][:, t]
        scored = ~np.isnan([*truth.values(), *predicted.values()]).any(axis=0)
        if truth and scored.any():
            truth, predicted = ({k: values[scored] for k, values in each.items()} for each in (truth, predicted))
            yield Contest(name, label, truth, predicted, clusters[scored], even)

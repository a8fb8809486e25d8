"""The runs that a plant's model learns from: the new ones, after those of its earlier adjustments."""

import os
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from stoker.declare.catalog import installed
from stoker.evaluation.samples import find_rows
from stoker.model import Model
from stoker.model.starter import load_starter, starters
from stoker.read.findings import row_list
from stoker.runtime import Array, StokerError
from stoker.runtime.bases import diluent_of, mixture_bases, solid_and_mixture
from stoker.runtime.locating import locate
from stoker.schema.choices import Choices
from stoker.schema.joining import all_inputs
from stoker.schema.mixture import Mixture
from stoker.schema.prediction import Data, Reading
from stoker.schema.survey import survey

_MOST_VALUES = 900
"""The update's time grows with the cube of this."""


class Runs(NamedTuple):
    """Each field has an entry for each run."""

    x: Array
    y: Array
    known: Array
    """Whether the model was trained on its feedstock."""
    rows: Array
    labels: list[str]

    @property
    def names(self) -> list[str]:
        return [label or f"run {number}" for number, label in enumerate(self.labels, 1)]

    def followed_by(self, later: "Runs") -> "Runs":
        x, y, known, rows = map(np.concatenate, zip(self[:-1], later[:-1], strict=True))
        return Runs(x, y, known, rows, self.labels + later.labels)

    def take(self, rows: Array) -> "Runs":
        return Runs(self.x[rows], self.y[rows], self.known[rows], self.rows[rows], np.array(self.labels)[rows].tolist())


def on_basis_of(model: Model, data: Data, sheet: str | None, reference: str | os.PathLike[str] | None) -> Model:
    """The model itself or, for a starter of a mixture, the process's starter on the basis that the runs are on."""
    offered = {starter.basis: name for name, (process, starter) in starters().items() if process.name == model.process}
    mixed = {column.name: column for column in model.targets if diluent_of(column.basis)}
    if "starter" not in model.record or not mixed:
        return model
    first, process = next(iter(mixed.values())), installed().process(model.process)
    table, _ = survey(process, data, Choices.of(sheet=sheet, reference=reference))
    shown = [solid_and_mixture(column.basis)[1] for column in table.targets if column.name in mixed]
    brought = Mixture.of(process).brought(*all_inputs(table))
    if not shown or not brought.any():  # Runs that bring no diluent are on both bases.
        return model
    if not shown[0]:
        one, other = (f"'{first.name} [{first.unit}, {basis}]'" for basis in mixture_bases(diluent_of(first.basis)))
        raise StokerError(
            f"{table.source} does not show whether its fractions count {diluent_of(first.basis)}. "
            f"Say so in the headers, as in {one} or {other}."
        )
    return load_starter(offered[shown[0]]) if shown[0] != first.basis and shown[0] in offered else model


def gather_runs(base: Model, parent: Model, reading: Reading) -> tuple[Runs, list[str]]:
    """The usable runs of the `reading` after those that `parent` has already learned from, and notes on the others."""
    runs, notes = Runs(reading.x, reading.y, reading.known, reading.rows, reading.labels), list(reading.remarks)
    blank = np.isnan(base.predict_matrix(runs.x, reading.notes, runs.known)[base.targets[0].name])
    unmeasured, names = np.isnan(runs.y).all(axis=1), ", ".join(column.name for column in base.targets)
    earlier = Runs(**parent.record["adjustment"]["plant"]["runs"]) if "adjustment" in parent.record else None
    faults = {
        f"no prediction ({reading.notes.text[blank.argmax()]})": blank,
        f"no measured value of {names}": unmeasured & ~blank,
        "the model was trained on that run": _holds(runs, base.evidence.x, base.evidence.y),
    }
    left_out = [f"{row_list(runs.rows[rows])}: {why}" for why, rows in faults.items() if rows.any()]
    runs = runs.take(~np.any(list(faults.values()), axis=0))
    if not len(runs.x):
        raise StokerError(f"{reading.table.source} has no run to learn from. In {'; in '.join(left_out)}.")
    notes += [f"Left out {text}." for text in left_out]

    notes += _shared_headers(base, reading) if "starter" in base.record else []

    if earlier:
        # A file that has grown holds the earlier runs again, perhaps with corrected or further values.
        again = np.flatnonzero((twin := find_rows(earlier.x, runs.x)) >= 0)
        superseded = np.full(len(earlier.x), len(again) == len(earlier.x) and len(runs.x) > len(earlier.x))
        firsts = find_rows(runs.x, runs.x)
        for i in again:
            same = runs.y[firsts == twin[i]]
            superseded[i] |= (np.isclose(same, earlier.y[i]) | np.isnan(earlier.y[i])).all(axis=1).any()
        kept = earlier.take(~superseded)
        again_said = f"; {superseded.sum()} of them stand in this file again, and count once" * bool(superseded.any())
        notes.append(
            f"The earlier runs ({len(earlier.x)}) are used too{again_said}. If the plant has changed since, adjust "
            f"{base.reference or 'the first model'} instead."
        )
        runs = kept.followed_by(runs)
    recent = np.cumsum(np.isfinite(runs.y).sum(axis=1)[::-1])[::-1] <= max(_MOST_VALUES, runs.y.shape[1])
    if not recent.all():
        notes.append(f"Only the last {recent.sum()} of {len(recent)} runs are used. With so many, train on them.")
    return runs.take(recent), notes


def _shared_headers(starter: Model, reading: Reading) -> list[str]:
    """A starter has no training file to tell whether a header means the product's value or the feedstock's."""
    declared = {each.name: each for each in installed().process(starter.process).inputs}
    places = locate([*starter.inputs, *starter.targets], list(reading.table.frame.columns))
    lacking = [column for column, place in zip(starter.inputs, places, strict=False) if not place]
    notes = []
    for column, (t, place) in product(lacking, enumerate(places[len(starter.inputs) :])):
        if place and any(locate([replace(column, spellings=declared[column.name].spellings)], [place.header])):
            remedy = f"If it is the feedstock's, head it {column.name}."
            others = [header for header in reading.table.frame.columns if header != place.header]
            if rival := locate([*starter.inputs, *starter.targets], others)[len(starter.inputs) + t]:
                raise StokerError(f"{place.header!r} stands beside {rival.header!r}, which is the product's. {remedy}")
            values = reading.y[:, t][~np.isnan(reading.y[:, t])]
            if len(values) > 1 and not np.ptp(values):
                raise StokerError(f"{place.header!r} is the same in every run, unlike a product's value. {remedy}")
            notes.append(f"{place.header!r} is read as the product's {starter.targets[t].name}. {remedy}")
    return notes


def _holds(runs: Runs, x: Array, y: Array) -> Array:
    """Whether each run is among the rows `x` with the same measurements."""
    given = ~np.isnan(runs.y).all(axis=0)
    return (find_rows(np.hstack([runs.x, runs.y[:, given]]), np.hstack([x, y[:, given]])) >= 0) & given.any()

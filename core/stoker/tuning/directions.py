"""Making fitted forms keep to the directions that a process declares.

A fit that does not keep to them by itself is checked along those inputs, for the training feedstocks and some far-off
ones. If it turns back, its curves are held level there, and a new feedstock borrows their shape from the nearest
training ones. A corrected fit has no short equation, and is flat from a quarter of the training range beyond each end.
A process can have directions along four inputs at most.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stoker.evaluation.grouping import declared_composition
from stoker.runtime.design import Design
from stoker.runtime.forms import Form
from stoker.runtime.monotone import Monotone
from stoker.runtime.parts import Array
from stoker.schema.dataset import Dataset
from stoker.tuning.lattice import Lattice

_SLACK = 0.002
"""A form may go the wrong way by this share of its own range, and stay as it is."""


@dataclass(frozen=True)
class Directions:
    """The declared directions that apply to a table."""

    signs: Array
    """(inputs, targets): 1 where the target rises with the input, -1 where it falls, else 0."""
    reach: Array
    """(inputs, 2): how far along each input a form is checked: its usual range, and at least the data's."""
    composition: Array
    """The positions of the inputs by which a feedstock is recognised."""

    @classmethod
    def of(cls, data: Dataset) -> "Directions":
        signs, reach = np.zeros((len(data.inputs), len(data.targets)), dtype=int), np.zeros((len(data.inputs), 2))
        targets = {target.name: target for target in data.process.targets}
        usual = {each.name: each.usual for each in data.process.inputs}
        for j, column in enumerate(data.inputs):
            for t, target in enumerate(targets.get(each.name) for each in data.targets):
                if target and column.categories is None:
                    signs[j, t] = (column.name in target.rises_with) - (column.name in target.falls_with)
            if signs[j].any():
                (low, high), (scale, zero) = column.span, column.to_declared
                ends = usual.get(column.name)
                wide = (np.array(ends) - zero) / scale if ends else (2 * low - high, 2 * high - low)
                reach[j] = max(min(low, wide[0]), column.bounds[0]), min(max(high, wide[1]), column.bounds[1])
        return cls(signs, reach, declared_composition(data))

    def of_columns(self, design: Design, x: Array) -> Array:
        """(columns of the design matrix `x`, targets): the sign that each inherits; NaN where no sign would do."""
        movement = np.zeros((x.shape[1], len(self.signs)))
        lattice = Lattice(design, x, np.flatnonzero(self.signs.any(axis=1)), self.composition)
        values = lattice.values(lambda rows: rows, *lattice.far(self.reach))
        for axis, j in enumerate(lattice.inputs, 2):
            steps = np.diff(values, axis=axis).reshape(len(values), -1)
            up, down = (steps > 0).any(axis=1), (steps < 0).any(axis=1)
            movement[:, j] = np.where(up & down, np.nan, 1.0 * up - down)
        asked = np.where(self.signs == 0, 0.0, movement[:, :, None] * self.signs)
        most, least = asked.max(axis=1), asked.min(axis=1)
        return np.where(most * least < 0, np.nan, np.sign(most + least))

    def obedient(self, form: Form, design: Design, x: Array, targets: Sequence[int]) -> Form:
        """The `form` of these `targets`, fitted on the design matrix `x`, and corrected if it goes the wrong way."""
        lattice = Lattice(design, x, np.flatnonzero(self.signs[:, targets].any(axis=1)), self.composition)
        signs, knots = self.signs[np.ix_(lattice.inputs, targets)].T, lattice.knots(form.predict)
        values = lattice.values(form.predict, knots, lattice.anchors)
        slack = _SLACK * np.ptp(values.reshape(len(values), -1), axis=1)
        wrong = _wrong_way(values, signs, slack)
        if (signs.any(axis=1) & ~wrong).any():
            with np.errstate(all="ignore"):
                wrong |= _wrong_way(lattice.values(form.predict, *lattice.far(self.reach)), signs, slack)
        if not wrong.any():
            return form
        levels, homes = lattice.values(form.predict, lattice.centre[:, None], lattice.anchors), lattice.homes(knots)
        return Monotone(
            form=form,
            design=design,
            inputs=lattice.inputs,
            columns=lattice.columns,
            centre=lattice.centre,
            knots=knots,
            factors=lattice.factors,
            anchors=lattice.anchors,
            curves=[_corrected(values[k], signs[k], homes) - levels[k] if bad else None for k, bad in enumerate(wrong)],
        )


def _wrong_way(values: Array, signs: Array, slack: Array) -> Array:
    """For each output, whether its curves turn back by more than its `slack`."""
    starts = np.zeros((signs.shape[1], 1), dtype=int)
    turns = (np.abs(_corrected(own, sign, starts) - own) for own, sign in zip(values, signs, strict=True))
    return np.array([(turn > most).any() for turn, most in zip(turns, slack, strict=True)])


def _corrected(curves: Array, signs: Array, homes: Array) -> Array:
    """Curves (anchors, *knots), held level wherever they turn back on the way out from their anchor's home.

    The data are thickest at home, so a wild end does not spoil the middle. A later axis keeps an earlier one's order.
    """
    for axis, (sign, home) in enumerate(zip(signs, homes, strict=True), 1):
        if sign:
            rising = np.moveaxis(curves * sign, (0, axis), (-1, -2))
            place = np.arange(rising.shape[-2])[:, None]
            after = np.maximum.accumulate(np.where(place >= home, rising, -np.inf), axis=-2)
            before = np.minimum.accumulate(np.where(place <= home, rising, np.inf)[..., ::-1, :], axis=-2)
            curves = np.moveaxis(np.where(place >= home, after, before[..., ::-1, :]), (-1, -2), (0, axis)) * sign
    return curves

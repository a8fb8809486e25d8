"""Runs that could exist. Every run that `optimize` or `suggest` considers is made here.

Inputs keep the sums that they have in training, and shares that never pass 100% together do not pass it. An input with
no unit that is always whole stays whole, unless it is named like a measure. Labels and settings keep to the
combinations and ranges in which they went together. A user's own values always stand.
"""

from collections.abc import Sequence

import numpy as np

from stoker.decisions.combinations import OFF, ON, UNKNOWN, States, Tie, find_label_ranges, find_states, find_ties
from stoker.decisions.settings import Setting, describe_value, is_count, of_feedstock, rounding_step
from stoker.decisions.sums import Sum, find_sums
from stoker.runtime import Array, Predictor

_HELD, _VARIED, _GIVEN = 1.0, 1e4, 1e8
"""The cost of changing an input's state, by where its value came from. A label costs twice as much as a number."""
_PASSES = 3
_NEAR_ENOUGH = 0.003
"""How far values that are not varied may miss a total, as a share of it, and stay as they are."""


class RunMaker:
    """Turns settings into runs that keep to the sums and the combinations of the model's training rows.

    A value that the user gave never changes. `assumed` masks the inputs that are only held at a typical value: they
    follow the others where they must. `fixed` has the positions of those that the user set.
    """

    def __init__(self, model: Predictor, settings: Sequence[Setting], fixed: Sequence[int], assumed: Array) -> None:
        self.inputs, self.settings = model.inputs, {setting.j: setting for setting in settings}
        positions, fuel = np.arange(len(model.inputs)), of_feedstock(model)
        self.varied, self.fixed = np.isin(positions, list(self.settings)), np.isin(positions, fixed)
        x = model.evidence.x
        # Replicates are no further evidence that something is missing.
        x = self.trained = x[np.unique(np.nan_to_num(x, nan=np.inf), axis=0, return_index=True)[1]]

        self.held = assumed & ~fuel
        self.sums = []
        for total in find_sums(model.inputs, x, [*self.settings, *fixed]):
            if self.varied[total.parts].any() or not fuel[total.parts].all():
                self.sums.append(total)
                self.held[total.parts] |= (fuel & ~self.varied & ~self.fixed)[total.parts]
        self.free = self.varied | self.held

        self.low, self.high = np.transpose([column.span for column in model.inputs]).astype(float)
        self.steps = np.array([rounding_step(*column.span) for column in model.inputs])
        counts = np.array([is_count(column, values) for column, values in zip(model.inputs, x.T, strict=True)])
        self.steps[counts], self.counts = 1.0, counts
        for j, setting in self.settings.items():
            self.low[j], self.high[j], self.steps[j] = setting.low, setting.high, setting.step

        operated = positions[~fuel].tolist()
        # The model knows a blank share only in the blends that had it blank.
        blends = [total.parts for total in self.sums if total.blanks]
        states = find_states(model.inputs, x, operated, [j for parts in blends for j in parts])
        self.ties = find_ties(states, x, blends)
        self.switched = np.isin(positions, [each.j for each in states if not each.labelled])
        numbers = [j for j in operated if model.inputs[j].categories is None]
        labels = [j for j in operated if j not in numbers or (counts[j] and len(np.unique(x[:, j])) == 2)]
        self.ranges = find_label_ranges(x, labels, numbers, self.switched & (x == 0))

    def make(self, shares: Array, bases: Array) -> tuple[Array, Array]:
        """The input matrix for (runs, settings) shares, and a mask of the runs that could exist.

        `bases` is one row of inputs, or one for each run.
        """
        x = np.array(np.broadcast_to(bases, (len(shares), bases.shape[-1])))
        for setting, share in zip(self.settings.values(), shares.T, strict=True):
            x[:, setting.j] = setting.at(share)
        low, high = np.where(self.free, self.low, x), np.where(self.free, self.high, x)
        for j, setting in self.settings.items():
            if setting.levels and not setting.whole:
                low[:, j] = high[:, j] = x[:, j]
        for tie in self.ties:
            self._combine(tie, x, low, high)
        possible = self._keep_ranges(x, low, high)
        sums = [total for total in self.sums if self.varied[total.parts].any() or _missed(total, x)]
        for total in sums * (_PASSES if len(sums) > 1 else 1):
            # One setting alone must not take back its own change. A setting at an end is often best left there.
            first = self.varied if self.varied[total.parts].sum() > 1 else self.held
            total.close(x, low, high, self.steps, self.counts, 2 * ~first + (self.varied & ((x <= low) | (x >= high))))
        for total in sums:
            possible &= (total.shortfall(x) == 0) | ~self.free[total.parts].any()
        return x, possible

    def notes(self, x: Array, moved: Array) -> list[str]:
        """What shaped the runs `x`, and where the user's own values break with training.

        `moved` masks the held inputs that had to follow.
        """
        changing = self.varied | moved
        notes = []
        for total in self.sums:
            if changing[total.parts].any():
                notes += [f"As in training, {total.describe(self.inputs)}."] * (not total.shortfall(x).any())
            elif self.fixed[total.parts].any() and _missed(total, x):
                notes.append(f"In training {total.describe(self.inputs)}, but not in the values that you gave.")
        for tie in self.ties:
            columns = [each.j for each in tie.inputs]
            states = np.column_stack([each.of(x[:, each.j]) for each in tie.inputs])[:, None]
            seen = ((states == tie.combinations) | (states == UNKNOWN) | (tie.combinations == UNKNOWN)).all(2).any(1)
            if not seen.all():
                values = " with ".join(describe_value(self.inputs[j], x[seen.argmin(), j]) for j in columns)
                notes.append(f"No training run is like {values}, which your values lead to. The prediction is a guess.")
            elif changing[columns].any():
                names = ", ".join(self.inputs[j].name for j in columns)
                notes.append(f"These go together only as they did in training: {names}.")
        for j, label, number, least, most in self.ranges:
            if self.varied[number] and (x[:, j] == label).any() and not self.settings[number].extrapolates:
                extent = f"{least:g}" if least == most else f"{least:g} to {most:g}"
                name = self.inputs[number].name
                notes.append(f"With {describe_value(self.inputs[j], label)}, {name} was {extent} in training.")
        return notes

    def obstacle(self, x: Array) -> str:
        """Why the run `x`, one row, could not exist."""
        if broken := [total for total in self.sums if total.shortfall(x[None])[0]]:
            return f"in training {broken[0].describe(self.inputs)}, and the set values and ranges do not allow that"
        return "the set values and ranges never went with these labels in training"

    def _combine(self, tie: Tie, x: Array, low: Array, high: Array) -> None:
        """Move each run to the nearest combination that training had."""
        options = [self._costs(each, x[:, each.j]) for each in tie.inputs]
        pairs = list(zip(options, tie.combinations.T, strict=True))
        nearest = sum(costs[:, states] for costs, states in pairs).argmin(axis=1)  # type: ignore[union-attr]
        for each, (costs, states) in zip(tie.inputs, pairs, strict=True):
            j, state = each.j, states[nearest]
            allowed = (costs[np.arange(len(x)), state] < _GIVEN) & (state != UNKNOWN)
            allowed &= self.free[j] | (each.of(x[:, j]) == state)
            exact = allowed & (each.labelled | (state == OFF))
            x[exact, j] = low[exact, j] = high[exact, j] = each.values[state[exact]]
            if (on := allowed & ~exact).any() and self.free[j]:
                least, setting = min(each.values[ON], self.high[j]), self.settings.get(j)
                turned = on & ~(x[:, j] > 0)
                if setting and setting.levels and not setting.whole:
                    x[turned, j] = low[turned, j] = high[turned, j] = min(filter(None, setting.levels))
                    continue
                if not setting:
                    used = np.sort(self.trained[self.trained[:, j] > 0, j])
                    x[turned, j] = used[len(used) // 2]
                low[on, j] = max(least, self.low[j])
                x[on, j] = np.fmax(x[on, j], low[on, j])

    def _costs(self, each: States, values: Array) -> Array:
        """(runs, states): the cost of bringing the input to each state. A last column of zeros is for `UNKNOWN`."""
        now, setting = each.of(values), self.settings.get(each.j)
        costs = np.full(len(each.values), _HELD if self.held[each.j] else _GIVEN)
        if setting and each.labelled:
            whole_list = len(setting.levels) == len(setting.column.categories or ())
            costs[np.isin(each.values, setting.levels) | whole_list] = _VARIED
        elif setting:
            can_stop = setting.low <= max(0, setting.column.span[0])
            costs[[can_stop, setting.high > 0]] = _VARIED
            now[can_stop & ((values <= setting.low) | (values < each.values[ON] / 2))] = OFF
        changes = (now[:, None] != np.arange(len(costs))) & (now[:, None] != UNKNOWN)
        return np.column_stack([changes * costs * (1 + each.labelled), np.zeros(len(now))])

    def _keep_ranges(self, x: Array, low: Array, high: Array) -> Array:
        """Hold numbers to the ranges of their labels. The result masks the runs whose varied labels allow that."""
        possible = np.ones(len(x), dtype=bool)
        for j, label, number, least, most in self.ranges:
            if number in self.settings and self.settings[number].extrapolates:
                continue
            rows = (x[:, j] == label) & ~np.isnan(x[:, number]) & ~(self.switched[number] & (x[:, number] == 0))
            fits = (low[:, number] <= most) & (least <= high[:, number])
            possible &= ~(rows & ~fits & self.varied[j])
            rows &= fits
            low[rows, number], high[rows, number] = low[rows, number].clip(min=least), high[rows, number].clip(max=most)
            x[rows, number] = x[rows, number].clip(low[rows, number], high[rows, number])
        return possible


def _missed(total: Sum, x: Array) -> bool:
    return bool((np.abs(total.shortfall(x)) > _NEAR_ENOUGH * abs(total.total)).any())

"""A whole model as traced operations, from raw inputs to finished values, for an export to translate.

The arithmetic is the runtime's own code, run on symbols. This module adds only how an export reads its inputs, with
these operations: input(name, is text), spectra(names), present(x), readable(x), whole(spectra), among(label, labels),
nearness(zones, *columns) to the nearest zone, and weight(zones, analyses, *columns), the sum of `zone_weights`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from stoker.runtime import Predictor
from stoker.runtime.bases import Sums
from stoker.runtime.blanks import explaining
from stoker.runtime.blends import Head
from stoker.runtime.design import Design
from stoker.runtime.feedstocks import TINY
from stoker.runtime.formula import defined
from stoker.runtime.operations import Symbol, named
from stoker.runtime.spectra import Spectrum
from stoker.runtime.steps import apply_steps
from stoker.runtime.zones import GAP


class Trace:
    """The symbols of a model's inputs and results.

    Args:
        model: Its forms must all be plain.
        targets: The names of the results.
        drying: Whether to convert an analysis whose sum proves another basis, and allow for gaps, as `predict` does.
    """

    def __init__(self, model: Predictor, targets: Sequence[str], *, drying: bool = True) -> None:
        self.model = model = _keeping(model, targets)
        self.inputs: list[Any] = [Symbol("input", c.name, c.categories is not None) for c in model.inputs]
        self._given = [self._is_given(j) for j in range(len(self.inputs))]
        self.present = [self._settled(j) for j in range(len(self.inputs))]
        """Whether each input is given, or its blank stands for a value."""
        self.filled: dict[int, Any] = {}
        """Each numeric input, by position, with its gaps filled."""
        self._dried: dict[int, Any] = {}
        if drying and self.inputs:
            self._dried = self._dry()
        matrix, checks = self._spectra(model.spectrum) if model.spectrum else self._table(model.design)  # type: ignore[arg-type]
        self.usable = named(every(checks), "usable")
        """Whether the model gives the row a prediction."""
        self.known = self._known()
        """The share of the blends for a known feedstock, from 0 to 1; None if no row has any."""
        used = {i for head in model.heads for i in (*head.known.members, *head.unseen.members)}
        self.outputs = {i: model.members[i].form.predict(matrix) for i in sorted(used)}
        given = [self.filled.get(j, 0.0) for j in range(len(self.inputs))]
        if drying:
            given = [np.where(has, value, math.nan) for has, value in zip(self.present, given, strict=True)]
        values = model.finished(np.column_stack([self._routed(head) for head in model.heads]), given)
        names = [column.name for column in model.targets]
        self.values = {name: named(values[:, t], name) for t, name in enumerate(names) if name in targets}

    def _is_given(self, j: int) -> Any:
        column, raw = self.model.inputs[j], self.inputs[j]
        if column.categories is not None:
            return raw != ""
        given = Symbol("present", raw, truth=True)
        return every([given, *(defined(raw, GAP) != code for code in column.missing)]) if column.missing else given

    def has(self, j: int, label: str) -> Any:
        """Whether a categorical input has this label, which a blank may stand for."""
        found = self.inputs[j] == label
        return found | (self.inputs[j] == "") if label == self.model.inputs[j].blank else found

    def _settled(self, j: int) -> Any:
        column = self.model.inputs[j]
        if column.blank is None:
            return self._given[j]
        if not column.blank_for:
            return self._given[j] | ~self._given[j]  # Always, and as a symbol.
        k, labels = explaining(self.model.inputs, column)
        return reduce(np.logical_or, (self.has(k, label) for label in labels), self._given[j])

    def _dry(self) -> dict[int, Any]:
        numeric = (column.categories is None for column in self.model.inputs)
        x = np.column_stack([self._number(j, GAP) if each else self.present[j] for j, each in enumerate(numeric)])
        sums = Sums(self.model.inputs, x)
        dried: dict[int, Any] = {}
        for basis, analyses, factor in sums.conversions() if sums.possible else ():
            for positions, rows in analyses:
                to_dry = named(np.where(named(rows, f"is {basis}"), factor, 1.0), "to dry")
                dried |= {j: dried.get(j, x[:, j]) * to_dry for j in positions}
        return dried

    def _number(self, j: int, gap: float) -> Any:
        column = self.model.inputs[j]
        if column.blank is None and not column.missing and j not in self._dried:
            return defined(self.inputs[j], gap)
        absent: Any = gap if column.blank is None else column.blank
        if column.blank_for:
            absent = np.where(self.present[j], absent, gap)
        return np.where(self._given[j], self._dried[j] if j in self._dried else defined(self.inputs[j], gap), absent)

    def _table(self, design: Design) -> tuple[Any, list[Any]]:
        columns, checks = [], []
        for j, (column, raw) in enumerate(zip(self.model.inputs, self.inputs, strict=True)):
            if column.categories is not None:
                columns += [named(1.0 * self.has(j, label), f"{column.name}={label}") for label in column.categories]
                continue
            value = self.filled[j] = named(self._number(j, float(design.fill[j])), f"{column.name} filled")
            columns.append(value)
            low, high = min(column.limits[0], column.span[0]), max(column.limits[1], column.span[1])
            checks += [Symbol("readable", raw, truth=True), within(value, low, high)]
        features = design.feature_values(self.filled.get(j, math.nan) for j in range(len(self.inputs)))
        fills = design.fill[len(self.inputs) :].tolist()
        columns += map(named, map(defined, features, fills), design.features)

        patterns = [tuple(pattern) for pattern in self.model.gap_patterns] or [(False,) * len(self.inputs)]
        widest = [p for p in patterns if not any(p != q and np.all(np.less_equal(p, q)) for q in patterns)]
        covered = (every(has for has, gap in zip(self.present, p, strict=True) if not gap) for p in widest)
        return np.column_stack(columns), [*checks, reduce(np.logical_or, covered)]

    def _spectra(self, spectrum: Spectrum) -> tuple[Any, list[Any]]:
        x: Any = Symbol("spectra", [column.name for column in self.model.layout.columns])
        checks, least, greatest = [Symbol("whole", x, truth=True)], x.min(axis=1), x.max(axis=1)
        checks += [least < greatest - 1e-9 * abs(greatest)] * (len(spectrum.axis) > 2)
        checks += [least > 0] * spectrum.positive
        return apply_steps(self.model.transfer, x), checks

    def _known(self) -> Any:
        model = self.model
        if model.feedstocks and model.feedstocks.compositions.size:
            columns = map(self._composition, model.feedstocks.columns)
            return named(Symbol("nearness", model.feedstocks.zones, *columns), "known_feedstock")
        if model.feedstocks is None and model.group_header:
            label = Symbol("input", model.group_header, True)
            return named(Symbol("among", label, tuple(model.evidence.group_names), truth=True), "known_group")
        return None

    @cached_property
    def explored(self) -> Any:
        """The share of the interval for a known feedstock."""
        if not (feedstocks := self.model.feedstocks) or not feedstocks.explored:
            return self.known
        within, anywhere = (
            named(Symbol("weight", zones, len(feedstocks.columns), *map(self._composition, zones.columns)), "weight")
            for zones in (feedstocks.zones.joined(feedstocks.explored), feedstocks.zones)
        )
        return named(self.known * within / (anywhere + TINY), "known_settings")

    def _composition(self, j: int) -> Any:
        if (labels := self.model.inputs[j].categories) is None:
            return self._number(j, GAP)
        code = sum(self.has(j, label) * (k + 1) for k, label in enumerate(labels)) - 1
        return np.where(self.present[j], code, GAP)

    def _routed(self, head: Head) -> Any:
        blends = {"known": head.known, "unseen": head.unseen}
        if self.known is None or not head.has_two_blends:
            return self.model.blended(head, head.unseen, self.outputs)
        each = (named(self.model.blended(head, b, self.outputs), f"{head.column.name} {r}") for r, b in blends.items())
        return weighed(self.known, *each)


def weighed(share: Any, known: Any, unseen: Any) -> Any:
    """`share` of `known` plus the rest of `unseen`. The share may be a condition."""
    return np.where(share, known, unseen) if share.truth else share * known + (1 - share) * unseen


def every(conditions: Iterable[Any]) -> Any:
    """Whether all conditions hold."""
    return reduce(np.logical_and, conditions, True)


def within(value: Any, low: float, high: float) -> Any:
    """Whether a value lies between two ends, either of which may be infinite."""
    return every([value >= low] * math.isfinite(low) + [value <= high] * math.isfinite(high))


def _keeping(model: Predictor, targets: Sequence[str]) -> Predictor:
    """The model with only these targets, and those that a sum or a formula ties to them."""
    wanted = {t for t, column in enumerate(model.targets) if column.name in targets}
    totals: list[Any] = []
    for total in reversed(model.totals):
        if wanted & set(total.moved(model.targets)):
            totals.insert(0, total)
            wanted.update(total.targets.tolist())
    kept = sorted(wanted)
    return replace(
        model,
        heads=[model.heads[t] for t in kept],
        totals=[replace(total, targets=np.searchsorted(kept, total.targets)) for total in totals],
        correction=None if model.correction is None else model.correction[:, kept],
    )
